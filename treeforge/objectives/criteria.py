"""Scores of how well a split parts the classes; the best split scores most. They take NumPy and JAX arrays alike."""

from collections.abc import Callable
from typing import Any, Literal

Counts = Any  # [*batch, classes]
Scores = Any  # [*batch]
Criterion = Callable[[Counts, Counts], Scores]
CriterionName = Literal["twoing", "gini", "information-gain", "max-minority", "sum-minority", "sum-of-impurities"]

TINY = 1e-20


def _shares(counts: Counts) -> Counts:
    return counts / (counts.sum(-1, keepdims=True) + TINY)


def _minority(counts: Counts) -> Scores:
    return counts.sum(-1) - counts.max(-1)


def _gain(impurity: Callable[[Counts], Scores], left: Counts, right: Counts) -> Scores:
    return (impurity(left + right) - impurity(left) - impurity(right)) / (left + right).sum(-1)


def total_entropy(counts: Counts) -> Scores:
    """The entropy of a node in nats, times its weight."""
    return -(counts * counts.__array_namespace__().log(abs(_shares(counts)) + TINY)).sum(-1)


def twoing(left: Counts, right: Counts) -> Scores:
    """Breiman's twoing value."""
    n_left, n_right = left.sum(-1), right.sum(-1)
    distance = abs(_shares(left) - _shares(right)).sum(-1)
    return n_left * n_right / (4 * (n_left + n_right) ** 2) * distance**2


def gini(left: Counts, right: Counts) -> Scores:
    return _gain(lambda counts: (counts * (1 - _shares(counts))).sum(-1), left, right)


def information_gain(left: Counts, right: Counts) -> Scores:
    return _gain(total_entropy, left, right)


def max_minority(left: Counts, right: Counts) -> Scores:
    return -left.__array_namespace__().maximum(_minority(left), _minority(right))


def sum_minority(left: Counts, right: Counts) -> Scores:
    return -(_minority(left) + _minority(right))


def sum_of_impurities(left: Counts, right: Counts) -> Scores:
    """Heath's measure: the squared deviations of the class numbers on each side."""
    numbers = left.__array_namespace__().arange(left.shape[-1])

    def deviations(counts: Counts) -> Scores:
        mean = (_shares(counts) * numbers).sum(-1, keepdims=True)
        return (counts * (numbers - mean) ** 2).sum(-1)

    return -(deviations(left) + deviations(right))


CRITERIA: dict[str, Criterion] = {
    "twoing": twoing,
    "gini": gini,
    "information-gain": information_gain,
    "max-minority": max_minority,
    "sum-minority": sum_minority,
    "sum-of-impurities": sum_of_impurities,
}


def score(criterion: Criterion, left: Counts, right: Counts) -> Scores:
    """The criterion, or minus infinity where a side is empty."""
    n_left, n_right = left.sum(-1), right.sum(-1)
    least = 1e-9 * (n_left + n_right)
    return left.__array_namespace__().where((n_left > least) & (n_right > least), criterion(left, right), -float("inf"))

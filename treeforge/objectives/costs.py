"""What each wrong decision costs, and the decision that costs least on average."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from treeforge.data.arrays import Floats
from treeforge_schemas import TreeforgeError, quoted

Costs = Mapping[Any, float]  # by (actual, predicted), or by the text actual:predicted
FARTHEST_CUT = 1_000.0  # log odds, for a decision that costs nothing and so is always made


def cost_matrix(classes: Sequence[Any], costs: Costs | None) -> Floats:
    """[actual, predicted]. What `costs` does not name costs 1 if it is an error, and otherwise nothing."""
    position = {key: i for i, label in enumerate(classes) for key in (str(label), label)}
    matrix = 1 - np.eye(len(classes))
    for key, cost in (costs or {}).items():
        pair = _parted(key, position) if isinstance(key, str) else key
        if unknown := [label for label in pair if label not in position]:
            raise TreeforgeError(f"There is no class {quoted(*unknown)} to give a cost. There are {quoted(*classes)}.")
        matrix[position[pair[0]], position[pair[1]]] = cost
    if not np.isfinite(matrix).all() or regrets(matrix).min() < 0 or (costs and not regrets(matrix).any()):
        raise TreeforgeError(
            "Costs must be finite, no error may cost less than the right answer, and some must cost more."
        )
    return matrix


def _parted(text: str, classes: Container[str]) -> tuple[str, str]:
    """At the colon that leaves a class on each side, if there is one."""
    pairs = [(text[:i].strip(), text[i + 1 :].strip()) for i, character in enumerate(text) if character == ":"]
    if not pairs:
        raise TreeforgeError(f"A cost is for a pair of classes, ACTUAL:PREDICTED, and {quoted(text)} is not one.")
    return max(pairs, key=lambda pair: sum(label in classes for label in pair))


def regrets(matrix: Floats) -> Floats:
    """What each decision costs beyond the right one. Only this moves a decision."""
    return matrix - matrix.diagonal()[:, None]


def cheapest(probabilities: Floats, matrix: Floats) -> int:
    """The first class of least expected cost, at the precision in which a model stores probabilities."""
    savings = matrix.max(axis=1, keepdims=True) - matrix  # without costs, this picks out the probabilities exactly
    return int((probabilities.astype(np.float32) @ savings).argmax())


def cut_of(matrix: Floats) -> float:
    """The log odds of the second class, above which deciding for it costs less."""
    (_, false_alarm), (miss, _) = regrets(matrix).tolist()
    if not (false_alarm and miss):
        return FARTHEST_CUT if false_alarm else -FARTHEST_CUT
    return round(math.log(false_alarm / miss), 3)

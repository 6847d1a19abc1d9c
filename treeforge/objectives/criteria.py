"""Other ways to compare splits of classes. Each is the `Classes` objective with another impurity or gain."""

from typing import Literal

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.objectives.classes import Classes, class_shares, one_hot_weights
from treeforge.objectives.objective import Scores, Totals

CriterionName = Literal["twoing", "gini", "information-gain", "max-minority", "sum-minority", "sum-of-impurities"]


class Twoing(Classes):
    def gain(self, left: Totals, right: Totals) -> Scores:
        """Breiman's twoing value."""
        n_left, n_right = self.weight(left), self.weight(right)
        distance = abs(class_shares(left) - class_shares(right)).sum(-1)
        return n_left * n_right / (4 * (n_left + n_right) ** 2) * distance**2


class Gini(Classes):
    def impurity(self, totals: Totals) -> Scores:
        return (totals * (1 - class_shares(totals))).sum(-1)


class MaxMinority(Classes):
    is_concave = False

    def gain(self, left: Totals, right: Totals) -> Scores:
        return -left.__array_namespace__().maximum(self.loss(left), self.loss(right))


class SumMinority(Classes):
    def gain(self, left: Totals, right: Totals) -> Scores:
        return -(self.loss(left) + self.loss(right))


class SumOfImpurities(Classes):
    """Heath's measure: the squared deviations of the class numbers on each side."""

    def row_statistics(self, sample: Sample, rows: Ints) -> Floats:
        """Every class, since a class's position is its number."""
        return one_hot_weights(sample, rows)

    def impurity(self, totals: Totals) -> Scores:
        numbers = totals.__array_namespace__().arange(totals.shape[-1])
        mean = (class_shares(totals) * numbers).sum(-1, keepdims=True)
        return (totals * (numbers - mean) ** 2).sum(-1)

    def gain(self, left: Totals, right: Totals) -> Scores:
        return -(self.impurity(left) + self.impurity(right))


CRITERIA: dict[str, Classes] = {
    "twoing": Twoing(),
    "gini": Gini(),
    "information-gain": Classes(),
    "max-minority": MaxMinority(),
    "sum-minority": SumMinority(),
    "sum-of-impurities": SumOfImpurities(),
}

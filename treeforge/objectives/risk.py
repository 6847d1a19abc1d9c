"""Two classes under log loss. A score is the log odds of the second, and a target is a label or a probability."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.objectives.classes import Classes
from treeforge.objectives.loss import Loss
from treeforge.objectives.objective import Objective, Scores, Totals

LEAST_CURVATURE = 1e-5  # keeps a row that is all but certain in the least-squares problems
LEAF_PRIOR_ROWS = 0.1  # keep a leaf's risk off 0 and 1; a teacher's probabilities need no more
LEAST_GAIN = 2e-4  # nats a row, by which a term must lower the loss
LEAST_SHARE = 1e-3  # or this share of all there is to gain, which is less where under 5% of the rows have one class


@dataclass(frozen=True)
class LogLoss(Loss):
    """log(1 + exp(score)) - target * score"""

    least_gain: float = LEAST_GAIN

    @classmethod
    def at(cls, base_rate: float) -> Self:
        entropy = float(Classes().impurity(np.array([1 - base_rate, base_rate])))
        return cls(least_gain=min(LEAST_GAIN, LEAST_SHARE * entropy) or LEAST_GAIN)

    def of_rows(self, scores: Floats, targets: Floats) -> Floats:
        return np.asarray(np.maximum(scores, 0) + np.log1p(np.exp(-abs(scores))) - targets * scores)

    def derivatives(self, scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
        risks = self.expected(scores)
        return targets - risks, np.maximum(risks * (1 - risks), LEAST_CURVATURE)

    def expected(self, scores: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(scores / 2)

    def for_leaves(self, targets: Floats) -> Objective:
        return SoftLabels(targets)

    @property
    def row_penalty(self) -> float:
        return self.least_gain


class SoftLabels(Classes):
    """Each row is shared between the two classes by its target. Pruning, like splitting, goes by log loss."""

    def __init__(self, targets: Floats) -> None:
        self.targets = targets

    def row_statistics(self, sample: Sample, rows: Ints) -> Floats:
        return np.asarray(sample.multiplicity[rows] * np.array([1 - self.targets[rows], self.targets[rows]]))

    def totals(self, sample: Sample, rows: Ints) -> Floats:
        return np.asarray(self.row_statistics(sample, rows).sum(axis=1))

    def loss(self, totals: Totals) -> Scores:
        return self.impurity(totals)

    def leaf_value(self, totals: Floats, prior: Floats | None) -> Floats:
        return (totals + LEAF_PRIOR_ROWS / 2) / (float(totals.sum()) + LEAF_PRIOR_ROWS)

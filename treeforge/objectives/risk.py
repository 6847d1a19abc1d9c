"""Two classes under log loss. A score is the log odds of the second, and a target is a label or a probability."""

from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.objectives.classes import Classes
from treeforge.objectives.objective import Scores, Totals

MOST_STEPS = 25
MOST_HALVINGS = 12  # of a step that raises the loss, as a full one can with a rare class
CONVERGED = 0.02  # nats: twice what one more step could still gain
LEAST_CURVATURE = 1e-5  # keeps a row that is all but certain in the least-squares problems
LEAF_PRIOR_ROWS = 0.1  # keep a leaf's risk off 0 and 1; a teacher's probabilities need no more


class Solution(NamedTuple):
    weights: Floats
    scores: Floats
    loss: float  # with the ridge
    residuals: Floats  # minus the loss's slope in each row's score
    curvatures: Floats
    hessian: Floats

    @classmethod
    def empty(cls) -> Self:
        nothing = np.zeros(0)
        return cls(weights=nothing, scores=nothing, loss=0, residuals=nothing, curvatures=nothing, hessian=nothing)


def newton(matrix: Floats, targets: Floats, row_weights: Floats, ridges: Floats, weights: Floats) -> Solution:
    """Minimise `row_weights @ (log(1 + exp(s)) - targets * s) + ridges @ weights**2 / 2`; `s = weights @ matrix`."""

    def loss_at(weights: Floats) -> tuple[float, Floats]:
        scores = weights.astype(np.float32) @ matrix
        log_loss = np.maximum(scores, 0) + np.log1p(np.exp(-abs(scores))) - targets * scores
        return float(row_weights @ log_loss + ridges @ weights**2 / 2), scores

    loss, scores = loss_at(weights)
    for _ in range(MOST_STEPS):
        risks = 0.5 + 0.5 * np.tanh(scores / 2)
        residuals = (row_weights * (targets - risks)).astype(np.float32)
        curvatures = (row_weights * np.maximum(risks * (1 - risks), LEAST_CURVATURE)).astype(np.float32)
        hessian = _gram(matrix * np.sqrt(curvatures)) + np.diag(ridges)
        solution = Solution(weights, scores, loss, residuals, curvatures, hessian)
        slope = matrix @ residuals - ridges * weights
        if (step := np.linalg.solve(hessian, slope)) @ slope < CONVERGED:
            break
        for _ in range(MOST_HALVINGS):
            if (trial := loss_at(weights + step))[0] < loss:
                break
            step /= 2
        else:
            break
        weights, (loss, scores) = weights + step, trial
    return solution


def _gram(matrix: Floats) -> Floats:
    """In float32, with the diagonal raised by more than its rounding could lower an eigenvalue."""
    gram: Floats = (matrix @ matrix.T).astype(float)
    return np.asarray(gram + np.diag(1e-5 * gram.diagonal()))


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

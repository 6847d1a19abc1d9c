"""The few figures that head a report, each beside a constant answer's.

They are worked out here, since scikit-learn takes longer to load than a small fit. The tests hold them to its metrics.
"""

import numpy as np

from treeforge.data.arrays import Floats, tally
from treeforge.runtime.evaluator import Evaluation

DIGITS = 6  # significant; further ones could differ between machines


def headline(found: Evaluation, actual: Floats, weights: Floats) -> dict[str, float]:
    """`actual` is each row's number, or the position of its class. A figure that is undefined is left out."""
    shares = weights / weights.sum()
    if found.model.classes:
        return _rounded(_of_classes(found, actual, shares))
    mean = actual[0] + shares @ (actual - actual[0])
    return error_figures(*(float(shares @ (actual - predicted) ** 2) for predicted in (found.scores, mean)))


def error_figures(mean_squared_error: float, variance: float) -> dict[str, float]:
    r2 = {"r2": 1 - mean_squared_error / variance} if variance else {}
    return _rounded({"rmse": mean_squared_error**0.5, "baseline_rmse": variance**0.5} | r2)


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {key: float(f"{value:.{DIGITS}g}") for key, value in figures.items() if np.isfinite(value)}


def _of_classes(found: Evaluation, actual: Floats, shares: Floats) -> dict[str, float]:
    totals = tally(actual.astype(np.intp), shares)
    figures = {"accuracy": float(shares @ (found.labels == actual)), "baseline_accuracy": float(totals.max())}
    if len(found.model.classes) == len(totals) == 2 and totals.all():
        ranks = np.unique(found.totals if found.model.scored else found.probabilities[:, 1], return_inverse=True)[1]
        first, second = (tally(ranks, shares * (actual == label)) for label in (0, 1))
        figures["auc"] = float(second @ (first.cumsum() - first / 2) / totals.prod())
    return figures

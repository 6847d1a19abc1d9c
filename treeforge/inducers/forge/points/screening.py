"""Of a wide table, the columns that say most about the target by themselves."""

import math

import numpy as np

from treeforge.data.arrays import Floats, tally
from treeforge.data.sample import Sample

MOST_COLUMNS = 200  # that are searched
FARTHEST = 2.0  # spreads from the median, at which a number's line and its outer bins end
BINS_A_SPREAD = 2
TINY = 1e-12  # keeps an empty bin, and a constant target, at zero
LEAST_VARIATION = 1e-3  # of a column, which hides the rounding error of one that hardly varies


def strongest_columns(sample: Sample, targets: Floats) -> list[int]:
    if len(sample.usable) <= MOST_COLUMNS:
        return sample.usable
    weights = sample.multiplicity / sample.multiplicity.mean()
    deviations = targets - np.average(targets, weights=weights)
    residuals = weights * deviations / math.sqrt(np.mean(weights * deviations**2) + TINY)
    strengths = np.array([_strength(sample, index, weights, residuals) for index in sample.usable])
    return sorted(sample.usable[k] for k in np.argsort(-strengths, kind="stable")[:MOST_COLUMNS])


def _strength(sample: Sample, index: int, weights: Floats, residuals: Floats) -> float:
    """The larger of two chi-squared statistics, each scaled to one degree of freedom: of a line, and of bins' means."""
    feature, x, of_line = sample.features[index], sample.columns[index], 0.0
    is_missing = np.isnan(x)
    if feature.kind == "numeric":
        with np.errstate(over="ignore"):
            x = np.where(is_missing, 0, (x - feature.fill) / feature.spread).clip(-FARTHEST, FARTHEST)
        of_line = (x @ residuals) ** 2 / (weights @ x**2 - (weights @ x) ** 2 / len(x) + LEAST_VARIATION)
        x = BINS_A_SPREAD * (x + FARTHEST) + 0.5
    bins = np.where(is_missing, 0, x + 1).astype(np.intp)
    sizes = tally(bins, weights)
    freedom = max(int(np.count_nonzero(sizes)) - 1, 1)
    of_bins = (tally(bins, residuals) ** 2 / (sizes + TINY)).sum()
    return float(max(of_line, 1 + (of_bins - freedom) / math.sqrt(freedom)))

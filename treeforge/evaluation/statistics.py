"""Ranks, and tests of whether methods differ (Demšar, 2006; García and Herrera, 2008)."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from treeforge.data.arrays import Floats

MOST_FOR_BERGMANN_HOMMEL = 9  # methods
TIE = 12  # decimals; means that differ only by rounding share a rank


def partitions(size: int) -> Iterator[list[int]]:
    """Every way to put `size` things into groups, as each thing's group number."""
    if size == 0:
        yield []
        return
    for rest in partitions(size - 1):
        for group in range(max(rest, default=-1) + 2):
            yield [*rest, group]


def bergmann_hommel(p: Floats, methods: int) -> Floats:
    """Adjust the p-values of all pairs, given in the order of `combinations`.

    The hypotheses that can be true together are those within the groups of a partition of the methods.
    """
    groups, (first, second) = np.array(list(partitions(methods))), np.triu_indices(methods, 1)
    together = groups[:, first] == groups[:, second]
    bounds = together.sum(axis=1) * np.where(together, p, 1).min(axis=1)
    return _monotone(p, (together * bounds[:, None]).max(axis=0))


def holm(p: Floats) -> Floats:
    return _monotone(p, p * (len(p) + 1 - stats.rankdata(p, "min")))


def _monotone(p: Floats, adjusted: Floats) -> Floats:
    return np.array([min(1, adjusted[p <= value].max()) for value in p], float)


def across_sets(scores: Floats, methods: Sequence[str]) -> dict[str, Any]:
    """From scores [data sets, methods], higher being better: mean ranks, Friedman's test, and z tests of all pairs."""
    ranks = stats.rankdata(-scores.round(TIE), axis=1)
    (n, k), means = ranks.shape, ranks.mean(axis=0)
    result: dict[str, Any] = {"data_sets": n, "ranks": dict(zip(methods, means.tolist(), strict=True))}
    if n < 2 or k < 2:
        return result
    centred = ranks - (k + 1) / 2
    statistic = float((k - 1) * (centred.sum(axis=0) ** 2).sum() / ((centred**2).sum() or 1))
    z = np.array([a - b for a, b in combinations(means, 2)]) / (k * (k + 1) / (6 * n)) ** 0.5
    p, exhaustive = 2 * stats.norm.sf(abs(z)), k <= MOST_FOR_BERGMANN_HOMMEL
    adjusted = bergmann_hommel(p, k) if exhaustive else holm(p)
    pairs = zip(combinations(methods, 2), z.tolist(), p.tolist(), adjusted.tolist(), strict=True)
    return result | {
        "friedman": {"statistic": statistic, "p": float(stats.chi2.sf(statistic, k - 1))},
        "adjustment": "Bergmann-Hommel" if exhaustive else "Holm",
        "pairs": [
            dict(zip(("first", "second", "z", "p", "adjusted_p"), (*ab, *rest), strict=True)) for ab, *rest in pairs
        ],
    }


def mann_whitney(first: Sequence[float], second: Sequence[float]) -> dict[str, float]:
    test = stats.mannwhitneyu(np.round(first, TIE), np.round(second, TIE))
    return {"u": float(test.statistic), "p": float(np.nan_to_num(test.pvalue, nan=1))}

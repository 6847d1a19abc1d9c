"""Orders of a category's levels. Cutting an order gives a subset without trying them all (Breiman et al., 1984)."""

import numpy as np

from treeforge.data.arrays import Floats, Ints


def level_totals(codes: Ints, statistics: Floats, n_levels: int) -> Floats:
    """[statistics, levels], from each row's level and its statistics [statistics, rows]."""
    return np.array([np.bincount(codes, statistic, n_levels) for statistic in statistics], float)


def level_means(totals: Floats, level_weights: Floats, most: int) -> Floats:
    """[most, levels]: the keys to order by, which are each level's means of the largest statistics.

    For two classes, or for squared error, the best subset is a cut of one of these orders.
    """
    largest = np.argsort(-totals.sum(axis=1), kind="stable")[:most]
    return totals[largest] / (level_weights + 1e-20)

"""The best split on a single column."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.data.sample import Sample
from treeforge.objectives.objective import Objective
from treeforge.trees.draft import Node
from treeforge.trees.levels import level_means, level_totals
from treeforge_schemas import CategoricalFeature, Category, Threshold

AxisSplit = Threshold | Category

BLOCK_CELLS = 1 << 20  # running totals held at once
MOST_CELLS = 1 << 22  # and for one column, which only very many rows or classes exceed
LEVEL_ORDERS = 16  # tried for a category, which bounds the work when there are many classes
STRAY_ROWS = 2  # a level with so few could identify them
STRAY_SHARE = 0.02  # of a side's rows, that such levels may take to the other side so as to stay unnamed
FULL = 1 - 1e-9  # of a leaf; the rest is a sum's rounding error


class ScoredSplit(NamedTuple):
    score: float
    split: AxisSplit


class Cuts(NamedTuple):
    """The best cut of each of some projections: the values on either side, and where NaN goes."""

    score: Floats
    below: Floats
    above: Floats
    missing_above: Floats


def best_split(
    node: Node, features: Sequence[int] | None = None, out_of_time: Callable[[], bool] = lambda: False
) -> ScoredSplit | None:
    """The best under the node's objective, or None when no column parts its rows into two leaves.

    Once time is up, no further block of numeric columns is scanned.
    """
    if len(node.rows) < 2 or not node.weight:
        return None
    if len(node.rows) > (most := MOST_CELLS // np.count_nonzero(node.totals)):
        node = node.scaled_down(node.rows[:most])  # the first rows are a random choice
    found = _finalists(node, node.sample.usable if features is None else features, out_of_time)
    return max(found, key=lambda one: one.score, default=None)


def best_cuts(projections: Floats, statistics: Floats, objective: Objective, fills: Floats | None = None) -> Cuts:
    """The best cut of each projection [count, rows], with missing values on either side.

    `fills` are the rows' `leaf_fills`, where leaves have a least size.
    """
    order = np.argsort(projections, axis=1)
    ordered = np.take_along_axis(projections, order, axis=1)
    below, above = ordered[:, :-1], ordered[:, 1:]
    is_cut = ~(above <= below) & ~np.isnan(below)
    if fills is None and objective.is_concave:
        is_cut[:, 1:-1] &= ~_inside_runs(above > below, _sole_statistics(statistics)[order])
    projection, position = cuts = np.nonzero(is_cut)
    # Statistics come last in the shape but first in memory, which makes sums over them fast.
    running = statistics.take(order, axis=1).cumsum(axis=2)
    low = running.reshape(len(statistics), -1).take(projection * order.shape[1] + position, axis=1).T
    high = running[:, :, -1].take(projection, axis=1).T - low
    filled = None if fills is None else fills[order].cumsum(axis=1)[cuts]

    def scores_with(moved: Mask) -> Floats:
        """With these rows of each projection moved to the low side."""
        scores, shift = np.full(below.shape, -np.inf), (moved @ statistics.T)[projection] if moved.any() else 0
        scores[cuts] = objective.split_score(low + shift, high - shift)
        if fills is not None and filled is not None:
            scores[cuts] = np.where(_both_full(filled + (moved @ fills)[projection], fills), scores[cuts], -np.inf)
        return scores

    scores, missing_above = scores_with(np.zeros(order.shape, bool)), np.ones(below.shape, bool)
    if np.isnan(ordered[:, -1]).any():
        other = np.where(above > below, scores_with(np.isnan(projections)), -np.inf)
        scores, missing_above = np.maximum(scores, other), scores >= other
    best = np.arange(len(scores)), scores.argmax(axis=1)
    return Cuts(score=scores[best], below=below[best], above=above[best], missing_above=missing_above[best])


def _sole_statistics(statistics: Floats) -> Floats:
    """For each row, its class if it has weight in only one; otherwise NaN."""
    return np.where(np.count_nonzero(statistics, axis=0) == 1, statistics.argmax(axis=0), np.nan).astype(np.float32)


def _inside_runs(rises: Mask, classes: Floats) -> Mask:
    """The inner cuts between two untied rows of one class. A neighbour is as good (Fayyad and Irani, 1992)."""
    return np.asarray(rises[:, :-2] & rises[:, 2:] & (classes[:, 1:-2] == classes[:, 2:-1]))


def leaf_fills(sample: Sample, sizes: Floats) -> Floats | None:
    """Multiplicities as shares of the least that a leaf may have; None if it may have any."""
    return sizes / sample.min_leaf_rows if sample.min_leaf_rows else None


def _both_full(one_side: Floats, fills: Floats) -> Mask:
    return np.asarray(np.minimum(one_side, fills.sum() - one_side) >= FULL)


def midpoint(below: float, above: float) -> float:
    """A float32 in [below, above). `above` is NaN when only missing values lie beyond."""
    middle = float(np.float32(below / 2 + above / 2))
    return middle if middle < above else below


def _finalists(node: Node, features: Sequence[int], out_of_time: Callable[[], bool]) -> Iterator[ScoredSplit]:
    """The best split of each category, and of each block of numeric columns."""
    statistics = node.objective.row_statistics(node.sample, node.rows)
    numeric = []
    for i in features:
        if isinstance(feature := node.sample.features[i], CategoricalFeature):
            yield from _best_subset(node, i, feature, statistics)
        else:
            numeric.append(i)
    step = max(1, BLOCK_CELLS // statistics.size)
    for start in range(0, len(numeric), step):
        yield from _best_threshold(node, numeric[start : start + step], statistics)
        if out_of_time():
            return


def _best_threshold(node: Node, features: list[int], statistics: Floats) -> Iterator[ScoredSplit]:
    fills = leaf_fills(node.sample, node.sample.multiplicity[node.rows])
    cuts = best_cuts(node.sample.columns[np.ix_(np.array(features), node.rows)], statistics, node.objective, fills)
    k = int(cuts.score.argmax())
    if np.isfinite(cuts.score[k]):
        threshold = midpoint(float(cuts.below[k]), float(cuts.above[k]))
        split = Threshold(feature=features[k], threshold=threshold, missing="yes" if cuts.missing_above[k] else "no")
        yield ScoredSplit(score=float(cuts.score[k]), split=split)


def _best_subset(node: Node, index: int, feature: CategoricalFeature, statistics: Floats) -> Iterator[ScoredSplit]:
    missing = len(feature.levels)  # counts as one more level
    codes = np.fmin(node.sample.columns[index][node.rows], missing).astype(np.intp)
    levels, positions = np.unique(codes, return_inverse=True)
    if len(levels) < 2:
        return
    totals = level_totals(positions, statistics, len(levels))
    weights = node.objective.weight(totals.T)
    ranks = level_means(totals, weights, LEVEL_ORDERS).argsort(axis=1, kind="stable").argsort(axis=1).astype(float)
    fills = leaf_fills(node.sample, np.bincount(positions, node.sample.multiplicity[node.rows]).astype(float))
    cuts = best_cuts(ranks, totals, node.objective, fills)
    k = int(cuts.score.argmax())
    if np.isfinite(cuts.score[k]):
        chosen = ranks[k] > cuts.below[k]
        # Missing and unseen values answer no, so that side is theirs or else the larger one.
        if chosen[-1] if levels[-1] == missing else weights[chosen].sum() > weights.sum() / 2:
            chosen = ~chosen
        chosen = _without_strays(node, chosen, positions)
        split = Category(feature=index, levels=[feature.levels[code] for code in levels[chosen]], missing="no")
        yield ScoredSplit(score=float(cuts.score[k]), split=split)


def _without_strays(node: Node, chosen: Mask, positions: Ints) -> Mask:
    """The levels to name. `positions` gives each row's level."""
    sizes = np.bincount(positions, node.sample.multiplicity[node.rows])
    kept: Mask = chosen & (np.bincount(positions) > STRAY_ROWS)
    spared = sizes @ kept >= (1 - STRAY_SHARE) * (sizes @ chosen) and node.sample.fills_leaf(sizes @ kept)
    return kept if spared else chosen

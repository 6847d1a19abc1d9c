"""Interval splits on residuals: relabel, within one leaf, a range of one column where the soft tree is plainly wrong.

Growth compares a split with a constant leaf, so it favours the trends that the gates above already follow. Here an
interval is judged by what it adds to the whole fit, which finds abrupt exceptions such as a tax bracket or error code.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.penalties import FLOOR
from treeforge.inducers.forge.problem import Problem
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.trees.axis import midpoint
from treeforge_schemas import Threshold

BINS = 255  # of a column's distinct values; one more holds the missing ones
MOST_ROWS, MOST_CELLS = 40_000, 1 << 21  # that are binned, which bound the time
LEAST_REACH = 0.05  # a row that is less likely to arrive at a leaf hardly feels a change there
RIVAL_SHARE = 0.5  # of the best interval's gain; weaker ones wait for the refit, which may explain them


class Bins(NamedTuple):
    """The numeric columns of a sample's first rows."""

    features: list[int]
    edges: list[list[float]]  # the threshold above each bin but the last
    codes: Ints  # [features, rows]: each value's bin, numbered on from one feature to the next


class Bound(NamedTuple):
    split: Threshold
    inside: bool  # the answer of the values in the interval


class Interval(NamedTuple):
    gain: float  # for each leaf that it adds, less that leaf's penalty
    bounds: list[Bound]


class Relabelling(NamedTuple):
    leaf: int
    interval: Interval
    label: int


def bin_columns(sample: Sample) -> Bins:
    features = [i for i in sample.usable if sample.features[i].kind == "numeric"]
    n_rows = min(len(sample), MOST_ROWS, MOST_CELLS // max(1, len(features)))
    edges, codes = [], np.zeros((len(features), n_rows), np.intp)
    for k, column in enumerate(sample.columns[features, :n_rows]):
        values, ranks = np.unique(column, return_inverse=True)
        n_known = int(np.count_nonzero(~np.isnan(values)))
        values_a_bin = -(-n_known // BINS) or 1
        edges.append([midpoint(*values[i - 1 : i + 1].tolist()) for i in range(values_a_bin, n_known, values_a_bin)])
        codes[k] = np.where(ranks < n_known, ranks // values_a_bin, BINS) + k * (BINS + 1)
    return Bins(features=features, edges=edges, codes=codes)


def add_intervals(problem: Problem, bins: Bins, tree: SoftTree) -> SoftTree | None:
    """The tree with its most rewarding intervals split off; None if none pays for its leaves."""
    found = sorted(_relabellings(problem, bins, tree), key=lambda one: -one.interval.gain)
    grown = tree
    for relabelling in found:
        gain, bounds = relabelling.interval
        if gain >= RIVAL_SHARE * found[0].interval.gain and len(bounds) <= problem.room(grown):
            larger = _split_off(problem, grown, relabelling)
            grown = problem.widened(grown) if problem.starved(larger).any() else larger
    return grown if grown.n_leaves > tree.n_leaves else None


def _split_off(problem: Problem, tree: SoftTree, relabelling: Relabelling) -> SoftTree:
    """One frozen split for each bound, each under the inner side of the last."""
    leaf, interval, new_label = relabelling
    old_label = int(tree.labels[leaf])
    problem.reserve(len(interval.bounds))
    tree = problem.widened(tree)
    for split, inside in interval.bounds:
        plane = problem.freeze(split)
        assert plane is not None
        labels = (new_label, old_label) if inside else (old_label, new_label)
        tree = tree.divided(leaf, plane, np.zeros_like(plane), labels)
        leaf = leaf if inside else tree.n_leaves - 1
    return tree


def _relabellings(problem: Problem, bins: Bins, tree: SoftTree) -> Iterator[Relabelling]:
    """For each leaf, the best interval to give to the class that the leaf most often gets wrong."""
    if not bins.features:
        return
    sample, n_rows = problem.sample, bins.codes.shape[1]
    labels, weights = sample.labels[:n_rows], sample.weights[:n_rows]
    weights = weights * sample.weights.sum() / weights.sum()
    reach = tree.reach(problem.matrix[:n_rows])
    likelihood = (reach * (tree.labels[:, None] == labels)).sum(0) + FLOOR
    penalty = problem.penalties.leaf + np.log(BINS * len(bins.features))  # the second part is for choosing the edge
    for leaf, own in enumerate(tree.labels.tolist()):
        rows = np.flatnonzero(reach[leaf] > LEAST_REACH)
        errors = np.bincount(labels[rows], weights[rows] * (labels[rows] != own), sample.n_classes)
        most_bounds = min(problem.room(tree), problem.max_depth - tree.depth_of(leaf))
        if most_bounds < 1 or not errors.any():
            continue
        rival = int(errors.argmax())
        wins = (labels[rows] == rival).astype(float) - (labels[rows] == own)
        likelihood_ratios = 1 + wins * reach[leaf, rows] / likelihood[rows]
        gains = weights[rows] * np.log(np.maximum(likelihood_ratios, FLOOR))
        if interval := _best_interval(bins, _gains_by_bin(bins, rows, gains), penalty, most_bounds):
            yield Relabelling(leaf=leaf, interval=interval, label=rival)


def _gains_by_bin(bins: Bins, rows: Ints, gains: Floats) -> Floats:
    """[features, bins], without the missing values, which no interval holds."""
    count = len(bins.features)
    sums = np.bincount(bins.codes[:, rows].ravel(), np.tile(gains, count), count * (BINS + 1))
    return np.asarray(sums, float).reshape(count, -1)[:, :-1]


def _best_interval(bins: Bins, gains: Floats, penalty: float, most_bounds: int) -> Interval | None:
    """The run of bins that gains most for each leaf that it adds, if that is more than the penalty."""
    up_to_edge = gains.cumsum(1)
    beyond_edge = up_to_edge[:, -1:] - up_to_edge
    from_best_start = up_to_edge - np.minimum.accumulate(up_to_edge, 1)
    by_shape = {"up to": up_to_edge, "beyond": beyond_edge}
    if most_bounds > 1:
        by_shape["between"] = from_best_start / 2

    is_edge = np.arange(BINS) < np.array([len(edges) for edges in bins.edges])[:, None]
    net_gains = np.where(is_edge, np.array(list(by_shape.values())) - penalty, 0)
    if net_gains.max() <= 0:
        return None
    shape, k, edge = map(int, np.unravel_index(net_gains.argmax(), net_gains.shape))

    def lower(edge: int) -> Bound:
        return Bound(
            split=Threshold(feature=bins.features[k], threshold=bins.edges[k][edge], missing="no"), inside=True
        )

    def upper(edge: int) -> Bound:
        split = Threshold(feature=bins.features[k], threshold=bins.edges[k][edge], missing="yes")
        return Bound(split=split, inside=False)

    best_start = int(up_to_edge[k, : edge + 1].argmin())
    bounds = {"up to": [upper(edge)], "beyond": [lower(edge)], "between": [lower(best_start), upper(edge)]}
    return Interval(gain=float(net_gains.max()), bounds=bounds[list(by_shape)[shape]])

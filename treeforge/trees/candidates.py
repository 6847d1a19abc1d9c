"""Candidate splits: a finite list of the single-column splits that are worth trying anywhere in a tree."""

from collections.abc import Iterable, Iterator

import numpy as np

from treeforge.data.sample import Sample
from treeforge.objectives.classes import one_hot_weights
from treeforge.trees.axis import AxisSplit, midpoint
from treeforge.trees.levels import level_means, level_totals
from treeforge_schemas import CategoricalFeature, Category, Threshold

MOST_CANDIDATES = 16_384  # about; every row's answer to each is held in memory
LEAST_CUTS, MOST_CUTS = 4, 128  # on one column
LEVEL_ORDERS = 4  # of a category, one for each of the largest classes
CUTS_AN_ORDER = 16


def candidate_splits(sample: Sample, also: Iterable[AxisSplit] = ()) -> list[AxisSplit]:
    """Grouped by column, with a numeric column's thresholds in order."""
    cuts = int(np.clip(MOST_CANDIDATES // len(sample.usable), LEAST_CUTS, MOST_CUTS))
    splits: list[AxisSplit] = []
    for i in sample.usable:
        feature = sample.features[i]
        if isinstance(feature, CategoricalFeature):
            splits += _subsets(sample, i, feature, cuts)
        else:
            splits += _thresholds(sample, i, cuts)
    return sorted([*splits, *also], key=lambda split: (split.feature, getattr(split, "threshold", 0)))


def _subsets(sample: Sample, index: int, feature: CategoricalFeature, cuts: int) -> Iterator[Category]:
    """The commonest levels alone, then the leading levels of some orders."""
    column = sample.columns[index]
    known = np.flatnonzero(~np.isnan(column))
    totals = level_totals(column[known].astype(np.intp), one_hot_weights(sample, known), len(feature.levels))
    weights = totals.sum(axis=0)
    subsets = [(code,) for code in np.argsort(-weights, kind="stable")[:cuts].tolist()]
    sizes = range(len(weights), 1, -(len(weights) // CUTS_AN_ORDER + 1))
    for order in np.argsort(-level_means(totals, weights, LEVEL_ORDERS), kind="stable").tolist():
        subsets += [tuple(sorted(order[:size])) for size in sizes]
    for subset in dict.fromkeys(subsets):
        levels = [feature.levels[code] for code in subset]
        yield Category(feature=index, levels=levels, missing="no")
        if len(known) < len(column):
            yield Category(feature=index, levels=levels, missing="yes")


def _thresholds(sample: Sample, index: int, cuts: int) -> Iterator[Threshold]:
    """Cuts spread evenly over the distinct values, then the split that asks only whether a value is missing."""
    column = sample.columns[index]
    known = ~np.isnan(column)
    values = np.unique(column[known]).tolist() or [0.0]
    gaps = np.linspace(0, len(values) - 2, min(cuts, len(values) - 1))
    for k in np.unique(gaps.round().astype(int)).tolist():
        threshold = midpoint(values[k], values[k + 1])
        yield Threshold(feature=index, threshold=threshold, missing="no")
        if not known.all():
            yield Threshold(feature=index, threshold=threshold, missing="yes")
    yield Threshold(feature=index, threshold=values[-1], missing="yes")

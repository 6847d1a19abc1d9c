"""The best split on a single column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.objectives.criteria import Criterion, score
from treeforge_schemas import CategoricalFeature, Category, Threshold

BLOCK_CELLS = 1 << 20


class Candidate(NamedTuple):
    score: float
    split: Threshold | Category


class Cuts(NamedTuple):
    """The best cut of each of some projections: the values on either side, and where NaN goes."""

    score: Floats
    below: Floats
    above: Floats
    missing_above: Floats


def class_weights(sample: Sample, rows: Ints) -> Floats:
    """[classes, rows]: each row's weight, under its class."""
    weights = np.zeros((sample.n_classes, len(rows)))
    weights[sample.labels[rows], np.arange(len(rows))] = sample.weights[rows]
    return weights


def best_cuts(projections: Floats, weights: Floats, criterion: Criterion) -> Cuts:
    """Scan every cut of each projection [count, rows], with missing values on either side."""
    order = np.argsort(projections, axis=1)
    ordered = np.take_along_axis(projections, order, axis=1)
    # Classes come last in the shape but first in memory, which makes sums over them fast.
    running = np.moveaxis(weights.take(order, axis=1).cumsum(axis=2), 0, 2)
    low, high = running[:, :-1], running[:, -1:] - running[:, :-1]
    below, above = ordered[:, :-1], ordered[:, 1:]
    scores = np.where(~(above <= below) & ~np.isnan(below), score(criterion, low, high), -np.inf)
    missing_above = np.ones(scores.shape, bool)
    if np.isnan(ordered[:, -1]).any():
        missing = (np.isnan(projections) @ weights.T)[:, None]
        other = np.where(above > below, score(criterion, low + missing, high - missing), -np.inf)
        scores, missing_above = np.maximum(scores, other), scores >= other
    best = np.arange(len(scores)), scores.argmax(axis=1)
    return Cuts(scores[best], below[best], above[best], missing_above[best])


def candidates(
    sample: Sample, rows: Ints, criterion: Criterion, features: Sequence[int] | None = None
) -> Iterator[Candidate]:
    """The best split of each category, and of each block of numeric columns."""
    weights = class_weights(sample, rows)
    if criterion.__name__ != "sum_of_impurities":  # the one criterion that reads class numbers
        weights = weights[weights.any(axis=1)]
    numeric = []
    for i in sample.usable if features is None else features:
        if isinstance(feature := sample.features[i], CategoricalFeature):
            yield from _category(i, feature, sample.columns[i][rows], weights, criterion)
        else:
            numeric.append(i)
    step = max(1, BLOCK_CELLS // weights.size)
    for start in range(0, len(numeric), step):
        block = numeric[start : start + step]
        x = sample.columns[np.ix_(np.array(block), rows)]
        cuts = best_cuts(x, weights, criterion)
        k = int(cuts.score.argmax())
        if np.isfinite(cuts.score[k]):
            threshold = midpoint(float(cuts.below[k]), float(cuts.above[k]))
            split = Threshold(feature=block[k], threshold=threshold, missing="yes" if cuts.missing_above[k] else "no")
            yield Candidate(float(cuts.score[k]), split)


def best_split(
    sample: Sample, rows: Ints, criterion: Criterion, features: Sequence[int] | None = None
) -> Candidate | None:
    """None when no column separates the rows."""
    if len(rows) < 2 or not sample.weights[rows].any():
        return None
    return max(candidates(sample, rows, criterion, features), key=lambda found: found.score, default=None)


def midpoint(below: float, above: float) -> float:
    """A float32 in [below, above). `above` is NaN when only missing values lie beyond."""
    middle = float(np.float32(below / 2 + above / 2))
    return middle if middle < above else below


def _category(
    index: int, feature: CategoricalFeature, codes: Floats, weights: Floats, criterion: Criterion
) -> Iterator[Candidate]:
    """Order the levels by their share of each large class and cut that order: the best subset, for two classes."""
    absent = len(feature.levels)
    levels, inverse = np.unique(np.fmin(codes, absent).astype(np.intp), return_inverse=True)
    if len(levels) < 2:
        return
    counts = np.array([np.bincount(inverse, row) for row in weights], float)
    sizes = counts.sum(axis=0)
    shares = counts[np.argsort(-counts.sum(axis=1), kind="stable")[:16]] / (sizes + 1e-20)
    ranks = shares.argsort(axis=1, kind="stable").argsort(axis=1).astype(float)
    cuts = best_cuts(ranks, counts, criterion)
    k = int(cuts.score.argmax())
    if np.isfinite(cuts.score[k]):
        chosen = ranks[k] > cuts.below[k]
        # Missing and unseen values answer no, so that side is theirs or else the larger one.
        if chosen[-1] if levels[-1] == absent else sizes[chosen].sum() > sizes.sum() / 2:
            chosen = ~chosen
        names = [feature.levels[code] for code in levels[chosen]]
        yield Candidate(float(cuts.score[k]), Category(feature=index, levels=names, missing="no"))

"""The rows that forge learns from. Small data is filled out with blends of neighbours, labelled by a forest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.teacher import Forest
from treeforge.trees.design import Design

SMALL = 2_048  # rows, up to which blends are added
FILLED = 3_072
MOST_ROWS = 131_072
MOST_CELLS = 1 << 25
BLENDED_SHARE = 0.7  # of the weight
NEIGHBOURS = 5
REACH = (-0.3, 0.8)  # how far each value moves towards its neighbour's


class Practice(NamedTuple):
    sample: Sample
    relevance: Floats  # of each feature; 1 for the most relevant


def practice_for(design: Design, rng: np.random.Generator, size: int) -> Practice:
    sample = design.sample
    if len(sample) > SMALL:
        return Practice(
            sample.thinned(max(FILLED, min(MOST_ROWS, MOST_CELLS // design.width))), np.ones(len(sample.features))
        )
    forest = Forest(sample, rng)
    relevance = (forest.importances + 1e-9) / (forest.importances.max() + 1e-9)
    own = np.arange(size - len(sample)) % len(sample)
    near = _neighbours(design, relevance)
    blends = _blend(sample, own, near[own, rng.integers(near.shape[1], size=len(own))], rng)
    labels = forest.predict(blends)
    share = min(BLENDED_SHARE, len(own) / size)
    weights = sample.multiplicity[own] * _class_weights(sample)[labels]
    weights = np.append((1 - share) * sample.weights, share * weights * sample.weights.sum() / weights.sum())
    order = rng.permutation(size)
    columns, labels = np.hstack([sample.columns, blends]).take(order, axis=1), np.append(sample.labels, labels)[order]
    filled = replace(sample, columns=columns, labels=labels, multiplicity=weights[order], weights=weights[order])
    return Practice(filled, relevance)


def _class_weights(sample: Sample) -> Floats:
    totals = (np.bincount(sample.labels, part, sample.n_classes) for part in (sample.weights, sample.multiplicity))
    return next(totals) / (next(totals) + 1e-9) + 1e-9


def _neighbours(design: Design, relevance: Floats) -> Ints:
    """[rows, few]: the nearest other rows, with columns counting by their relevance."""
    x = design.matrix(np.arange(len(design.sample)))[:, :-1].clip(-4, 4)
    x *= relevance[[axis.term.feature for axis in design.axes]] ** 0.5
    distances = (x * x).sum(1) - 2 * x @ x.T
    np.fill_diagonal(distances, np.inf)
    count = min(NEIGHBOURS, len(x) - 1)
    return np.sort(np.argpartition(distances, count - 1)[:, :count])


def _blend(sample: Sample, own: Ints, other: Ints, rng: np.random.Generator) -> Floats:
    """Numbers move some way towards the other row's. Categories and missing values come from either row."""
    a, b = sample.columns.take(own, axis=1), sample.columns.take(other, axis=1)
    share = np.zeros(a.shape)
    share[sample.usable] = rng.uniform(*REACH, (len(sample.usable), len(own)))
    moved = (a + share * (b.astype(float) - a)).clip(-3e38, 3e38)
    whole = np.isnan(moved) | np.array([[feature.kind == "categorical"] for feature in sample.features])
    return np.where(whole, np.where(share > 0.5, b, a), moved).astype(np.float32)

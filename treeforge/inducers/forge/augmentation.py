"""The rows that forge learns from.

A small sample is augmented with rows between near neighbours, which a forest labels. The tree then imitates the
forest's smooth boundary, where the few real rows would leave it free to fit noise. A large sample is thinned.
The forest is only the default teacher: a sample that comes with another's rows keeps those.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge.inducers.forge.teacher import Forest
from treeforge.trees.design import Design

SMALL = 2_048  # distinct rows, up to which a sample is augmented
AUGMENTED_SIZE = 3_072  # the same for every small sample, so that they share compiled kernels
MOST_ROWS, MOST_CELLS = 262_144, 1 << 25  # of a thinned sample, which bound time and memory
ROWS_A_CLASS = 65_536  # fewer classes need fewer leaves, and so fewer rows in all
ROWS_A_SECOND = 16_384  # of a time limit; more would leave no time to fit the gates
NEW_SHARE = 0.7  # the most of the weight that new rows take, so that the real ones still count
NEIGHBOURS = 5  # from which a new row's second parent is drawn
POOL = 4_096  # rows among which they are sought, which keeps the work linear
MOVE = (-0.3, 0.8)  # how far each value moves towards the neighbour's; some move away, to fill the edges too
DISTANCE_CLIP = 4  # spreads; keeps one extreme cell from deciding who the neighbours are
TINY = 1e-9


class Augmented(NamedTuple):
    sample: Sample
    relevance: Floats  # of each feature to the teacher; 1 for the most relevant


def augment(design: Design, size: int, rng: np.random.Generator, time_limit: float | None = None) -> Augmented:
    """A small sample filled out to `size` rows, of the same total weight."""
    sample = replace(design.sample.augmented or design.sample, usable=design.sample.usable)
    if len(sample) > SMALL or design.sample.augmented:
        in_time = ROWS_A_SECOND * (time_limit or math.inf)
        affordable = min(MOST_ROWS, MOST_CELLS / design.width, ROWS_A_CLASS * sample.n_classes, in_time)
        most = max(AUGMENTED_SIZE, int(affordable))
        return Augmented(sample=sample.thinned(most), relevance=np.ones(len(sample.features)))
    sample = design.clamped()  # the teacher draws its cuts between the extremes, and new rows would inherit them
    teacher = Forest(sample, rng)
    relevance = (teacher.importances + TINY) / (teacher.importances.max() + TINY)
    parents = np.arange(size - len(sample)) % len(sample)
    nearest = neighbours_of(design, relevance)
    neighbours = nearest[parents, rng.integers(nearest.shape[1], size=len(parents))]
    columns = _interpolate(sample, parents, neighbours, rng)
    labels = teacher.predict(columns)
    weights = sample.multiplicity[parents] * _class_weights(sample)[labels]
    return Augmented(sample=_joined(sample, columns, labels, weights, rng), relevance=relevance)


def neighbours_of(design: Design, relevance: Floats) -> Ints:
    """[rows, few]: the nearest others among the first rows, with columns counting by their relevance."""
    x = design.matrix(np.arange(len(design.sample)))[:, :-1].clip(-DISTANCE_CLIP, DISTANCE_CLIP)
    x *= relevance[[axis.term.feature for axis in design.axes]] ** 0.5
    pool, count, nearest = x[:POOL], min(NEIGHBOURS, len(x) - 1), []
    for start in range(0, len(x), SMALL):
        distances = (pool * pool).sum(1) - 2 * x[start : start + SMALL] @ pool.T  # squared, less a constant a row
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest.append(np.sort(np.argpartition(distances, count - 1)[:, :count]))
    return np.concatenate(nearest)


def _interpolate(sample: Sample, parents: Ints, neighbours: Ints, rng: np.random.Generator) -> Floats:
    """Numbers move some way towards the neighbour's. Categories and missing values come from either row."""
    own, other = sample.columns.take(parents, axis=1), sample.columns.take(neighbours, axis=1)
    move = np.zeros(own.shape)
    move[sample.usable] = rng.uniform(*MOVE, (len(sample.usable), len(parents)))
    between = (own + move * (other.astype(float) - own)).clip(-3e38, 3e38)
    indivisible = np.isnan(between) | np.array([[feature.kind == "categorical"] for feature in sample.features])
    return np.where(indivisible, np.where(move > 0.5, other, own), between).astype(np.float32)


def _class_weights(sample: Sample) -> Floats:
    weighted = np.bincount(sample.labels, sample.weights, sample.n_classes)
    plain = np.bincount(sample.labels, sample.multiplicity, sample.n_classes)
    return weighted / (plain + TINY) + TINY


def _joined(sample: Sample, columns: Floats, labels: Ints, weights: Floats, rng: np.random.Generator) -> Sample:
    """The real rows and these new ones, shuffled together. The new ones have weight, but stand for no training row."""
    size = len(sample) + len(labels)
    share = min(NEW_SHARE, len(labels) / size)
    all_weights = np.append((1 - share) * sample.weights, share * weights * sample.weights.sum() / weights.sum())
    order = rng.permutation(size)
    return replace(
        sample,
        columns=np.hstack([sample.columns, columns]).take(order, axis=1),
        labels=np.append(sample.labels, labels)[order],
        multiplicity=np.pad(sample.multiplicity, (0, len(labels)))[order],
        weights=all_weights[order],
    )

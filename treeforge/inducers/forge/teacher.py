"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), all grown together a level at a time."""

import math
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample

TREES = 48
DEEPEST = 40
EVENNESS = 0.3  # below the top levels, a column is tried in proportion to its importance plus this share of the mean


class Tests(NamedTuple):
    """Random tests, in arrays of any one shape. `salt` scrambles a category's codes; its sign places missing values."""

    features: Ints
    salts: Floats


class Level(NamedTuple):
    tests: Tests
    thresholds: Floats
    children: Ints  # [nodes, 2]: a node of the next level or, at a leaf, -1 minus its class


class Forest:
    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.categorical = np.array([feature.kind == "categorical" for feature in sample.features])
        self.ends = np.nan_to_num([np.fmin.reduce(sample.columns, axis=1), np.fmax.reduce(sample.columns, axis=1)])
        self.importances = np.zeros(len(sample.features))
        self.levels: list[Level] = []
        rows: Ints = np.tile(np.argsort(sample.labels, kind="stable"), TREES)
        nodes: Ints = np.repeat(np.arange(TREES), len(sample))
        while len(rows):
            rows, nodes = self._divide(rows, nodes)

    def _values(self, columns: Floats, rows: Ints, tests: Tests, nodes: Ints) -> Floats:
        features = tests.features.take(nodes, axis=-1)
        x: Floats = columns.take(features * columns.shape[1] + rows)
        if self.categorical.any():
            x = np.where(self.categorical[features], (x + 1) * tests.salts.take(nodes, axis=-1) % 1, x)
        if (missing := np.isnan(x)).any():
            side, at = (tests.salts.take(nodes, axis=-1)[missing] > 0).astype(np.intp), features[missing]
            beyond = 1.5 * self.ends[side, at].astype(float) - 0.5 * self.ends[1 - side, at] + (side - 0.5) * 1e-6
            x[missing] = beyond.clip(-3e38, 3e38)
        return x

    def _divide(self, rows: Ints, nodes: Ints) -> tuple[Ints, Ints]:
        """Add a level. Rows come, and leave, sorted by node and then by class."""
        sample, count = self.sample, int(nodes[-1]) + 1
        shape = 1 + round(math.sqrt(len(sample.usable))), count
        leaning = self.importances[sample.usable] + 1e-9
        leaning = leaning + leaning.mean() * (EVENNESS if len(self.levels) > 1 else 1e3)
        features = self.rng.choice(sample.usable, shape, p=leaning / leaning.sum())
        tests = Tests(features, self.rng.uniform(-1, 1, shape).astype(np.float32))
        x, starts = self._values(sample.columns, rows, tests, nodes), _starts(nodes)
        share = self.rng.random(shape, np.float32)
        thresholds = np.minimum.reduceat(x, starts, 1) * share + np.maximum.reduceat(x, starts, 1) * (1 - share)
        above = x > thresholds.take(nodes, axis=1)

        labels, weights = sample.labels[rows], sample.weights[rows].astype(np.float32)
        cells = _starts(nodes * sample.n_classes + labels)
        whole, high = np.add.reduceat(weights, cells), np.add.reduceat(above * weights, cells, 1)
        firsts = _starts(nodes[cells])

        def purity(counts: Floats) -> Floats:
            return np.add.reduceat(counts**2, firsts, -1) / (np.add.reduceat(counts, firsts, -1) + 1e-9)

        gains = purity(high) + purity(np.maximum(whole - high, 0)) - purity(whole)
        best = gains.argmax(0), np.arange(count)
        self.importances += np.bincount(tests.features[best], gains[best].clip(0), len(self.importances))

        sides = 2 * nodes + above[best[0][nodes], np.arange(len(rows))]
        order = np.argsort(sides, kind="stable")
        rows, sides, labels = rows[order], sides[order], labels[order]
        mixed = np.zeros(2 * count, bool)
        mixed[sides[1:][(sides[1:] == sides[:-1]) & (labels[1:] != labels[:-1])]] = len(self.levels) < DEEPEST
        # A leaf that stays mixed or empty takes the class of one of its rows, or of its parent's, by weight.
        lottery = np.argsort(self.rng.random(len(rows)) ** (1 / (sample.weights[rows] + 1e-9)))
        winners = np.zeros((count, 2), np.intp)
        winners[sides[lottery] // 2] = labels[lottery, None]
        winners.ravel()[sides[lottery]] = labels[lottery]
        children = np.where(mixed, np.cumsum(mixed) - 1, -1 - winners.ravel())
        self.levels.append(Level(Tests(tests.features[best], tests.salts[best]), thresholds[best], children))
        return rows[mixed[sides]], children[sides[mixed[sides]]]

    def predict(self, columns: Floats) -> Ints:
        size, n_classes = columns.shape[1], self.sample.n_classes
        rows = np.tile(np.arange(size), TREES)
        nodes: Ints = np.repeat(np.arange(TREES), size)
        votes = []
        for tests, thresholds, children in self.levels:
            nodes = children[2 * nodes + (self._values(columns, rows, tests, nodes) > thresholds[nodes])]
            done, going = np.flatnonzero(nodes < 0), np.flatnonzero(nodes >= 0)
            votes.append(rows[done] * n_classes - 1 - nodes[done])
            rows, nodes = rows[going], nodes[going]
        tally = np.bincount(np.concatenate(votes), minlength=size * n_classes).reshape(size, n_classes)
        return np.argmax(tally + self.rng.random(tally.shape), axis=1)  # type: ignore[no-any-return]


def _starts(keys: Ints) -> Ints:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))

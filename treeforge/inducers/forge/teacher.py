"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), all grown together a level at a time.

docs/benchmarks.md says why this is not scikit-learn's forest.
"""

import math
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.data.sample import Sample

TREES = 48  # enough for a majority vote
DEEPEST = 40  # ends the search at rows that no column separates
EVEN_LEVELS = 2  # at the top, where too little is known about importance and all columns are tried about equally
# A column is tried in proportion to its importance plus this multiple of the mean, so that noise is tried less.
EVENNESS_AT_TOP, EVENNESS_BELOW = 1e3, 0.3
TINY = 1e-9


class Projections(NamedTuple):
    """Random ways to read a row as one number, in arrays whose last axis is the nodes of a level."""

    features: Ints
    salts: Floats  # in (-1, 1): it scrambles the order of a category's codes, and its sign places missing values


class Level(NamedTuple):
    projections: Projections
    thresholds: Floats
    children: Ints  # at 2 * node + side: a node of the next level or, at a leaf, -1 minus its class


class Forest:
    """The work passes around two long arrays: each row once for every tree, and the node that it has reached there."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.categorical = np.array([feature.kind == "categorical" for feature in sample.features])
        self.extremes = np.nan_to_num([np.fmin.reduce(sample.columns, axis=1), np.fmax.reduce(sample.columns, axis=1)])
        self.importances = np.zeros(len(sample.features))
        self.levels: list[Level] = []
        rows: Ints = np.tile(np.argsort(sample.labels, kind="stable"), TREES)
        nodes: Ints = np.repeat(np.arange(TREES), len(sample))
        while len(rows):
            rows, nodes = self._add_level(rows, nodes)

    def predict(self, columns: Floats) -> Ints:
        """The class with the most votes; ties are drawn by lot."""
        size, n_classes = columns.shape[1], self.sample.n_classes
        rows = np.tile(np.arange(size), TREES)
        nodes: Ints = np.repeat(np.arange(TREES), size)
        votes = []
        for projections, thresholds, children in self.levels:
            above = self._project(columns, rows, projections, nodes) > thresholds[nodes]
            nodes = children[2 * nodes + above]
            done, going = np.flatnonzero(nodes < 0), np.flatnonzero(nodes >= 0)
            votes.append(rows[done] * n_classes + (-1 - nodes[done]))
            rows, nodes = rows[going], nodes[going]
        tally = np.bincount(np.concatenate(votes), minlength=size * n_classes).reshape(size, n_classes)
        return np.asarray(np.argmax(tally + self.rng.random(tally.shape), axis=1))

    def _add_level(self, rows: Ints, nodes: Ints) -> tuple[Ints, Ints]:
        """Split each node by the best of a few random tries. Rows come, and leave, sorted by node and then by class."""
        n_nodes = int(nodes[-1]) + 1
        tries = self._random_projections(n_nodes)
        values = self._project(self.sample.columns, rows, tries, nodes)
        thresholds = self._random_thresholds(values, nodes)
        above = values > thresholds.take(nodes, axis=1)

        gains = self._gini_gains(above, rows, nodes)
        best_try = gains.argmax(0)
        best = best_try, np.arange(n_nodes)
        self.importances += np.bincount(tries.features[best], gains[best].clip(0), len(self.importances))

        sides = 2 * nodes + above[best_try[nodes], np.arange(len(rows))]
        order = np.argsort(sides, kind="stable")
        rows, sides = rows[order], sides[order]
        goes_on = self._mixed_sides(rows, sides, n_nodes) & (len(self.levels) < DEEPEST)
        children = np.where(goes_on, np.cumsum(goes_on) - 1, -1 - self._leaf_labels(rows, sides, n_nodes))

        chosen = Projections(features=tries.features[best], salts=tries.salts[best])
        self.levels.append(Level(projections=chosen, thresholds=thresholds[best], children=children))
        remaining = goes_on[sides]
        return rows[remaining], children[sides[remaining]]

    def _random_projections(self, n_nodes: int) -> Projections:
        """[tries, nodes], with about the square root of the features as tries."""
        usable = self.sample.usable
        shape = 1 + round(math.sqrt(len(usable))), n_nodes
        importances = self.importances[usable] + TINY
        odds = importances + importances.mean() * (
            EVENNESS_AT_TOP if len(self.levels) < EVEN_LEVELS else EVENNESS_BELOW
        )
        features = self.rng.choice(usable, shape, p=odds / odds.sum())
        return Projections(features=features, salts=self.rng.uniform(-1, 1, shape).astype(np.float32))

    def _project(self, columns: Floats, rows: Ints, projections: Projections, nodes: Ints) -> Floats:
        """Each row's value under its node's projections. A missing one lies half a range outside the column's."""
        features = projections.features.take(nodes, axis=-1)
        values: Floats = columns.take(features * columns.shape[1] + rows)
        if self.categorical.any():
            scrambled = (values + 1) * projections.salts.take(nodes, axis=-1) % 1
            values = np.where(self.categorical[features], scrambled, values)
        if (missing := np.isnan(values)).any():
            end = (projections.salts.take(nodes, axis=-1)[missing] > 0).astype(np.intp)
            near, far = self.extremes[end, features[missing]], self.extremes[1 - end, features[missing]]
            nudge = (end - 0.5) * 1e-6  # for a column with one value
            values[missing] = (1.5 * near.astype(float) - 0.5 * far + nudge).clip(-3e38, 3e38)
        return values

    def _random_thresholds(self, values: Floats, nodes: Ints) -> Floats:
        """[tries, nodes]: uniform between each node's least and greatest value."""
        starts = _run_starts(nodes)
        least, greatest = np.minimum.reduceat(values, starts, 1), np.maximum.reduceat(values, starts, 1)
        share = self.rng.random(least.shape, np.float32)
        return np.asarray(least * share + greatest * (1 - share))

    def _gini_gains(self, above: Mask, rows: Ints, nodes: Ints) -> Floats:
        """[tries, nodes]. Counts are held only for the classes present at a node."""
        weights = self.sample.weights[rows].astype(np.float32)
        class_starts = _run_starts(nodes * self.sample.n_classes + self.sample.labels[rows])
        node_starts = _run_starts(nodes[class_starts])

        def purity(counts: Floats) -> Floats:
            squares, sizes = np.add.reduceat(counts**2, node_starts, -1), np.add.reduceat(counts, node_starts, -1)
            return squares / (sizes + TINY)

        whole, high = np.add.reduceat(weights, class_starts), np.add.reduceat(above * weights, class_starts, 1)
        return purity(high) + purity(np.maximum(whole - high, 0)) - purity(whole)

    def _mixed_sides(self, rows: Ints, sides: Ints, n_nodes: int) -> Mask:
        """Whether each side holds more than one class."""
        labels = self.sample.labels[rows]
        class_changes = (sides[1:] == sides[:-1]) & (labels[1:] != labels[:-1])
        mixed = np.zeros(2 * n_nodes, bool)
        mixed[sides[1:][class_changes]] = True
        return mixed

    def _leaf_labels(self, rows: Ints, sides: Ints, n_nodes: int) -> Ints:
        """For each side, the class of one of its rows, drawn by weight. An empty side draws from its parent's."""
        tickets = self.rng.random(len(rows)) ** (1 / (self.sample.weights[rows] + TINY))
        order = np.argsort(tickets)  # the highest ticket is written last, and so wins
        sides, labels = sides[order], self.sample.labels[rows[order]]
        winners = np.zeros((n_nodes, 2), np.intp)
        winners[sides // 2] = labels[:, None]
        winners.ravel()[sides] = labels
        return winners.ravel()


def _run_starts(keys: Ints) -> Ints:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))

"""What one restart of forge works on: the practice rows as a matrix, and the prices of leaves, terms and weights."""

import math
from dataclasses import replace

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge.practice import SMALL, Practice
from treeforge.inducers.forge.sketch import Sketch
from treeforge.inducers.options import Options
from treeforge.runtime.contract import goes_yes
from treeforge.trees.design import MOST_INDICATORS, Design
from treeforge_schemas import CategoricalFeature, Category, Split, Threshold

DEEPEST = 24
PINS = 15
PIN_WEIGHT = 12.0
FLOOR = 0.005  # of a row's likelihood, which bounds what one wrong label can cost
FARTHEST = 100.0  # spreads; this bounds what an outlier can do to a mean or a gradient
SCALE_ROWS = 512
LEAST_VARIANCE = 0.01
RELEVANT = 0.12  # a column that matters less to the forest, as a share of the best one, costs more

# Prices are in nats, like the loss. Those of leaves and terms grow with the square root of the number of rows.
LEAF_PRICE = 0.15
FIRST_LEAF_PRICE = 3.0  # the most that a class's only leaf costs
CAPPED = 1.6  # times the price under a cap on terms, lest a tree make up for the cap with many weak leaves
TERM_PRICE = 0.3
SPARSITY = 0.5
BEND = 2.0
RIDGE = 0.02


def _widened(array: Floats, more: int) -> Floats:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(more, 0)])


class Bench:
    """The matrix starts with spare columns for pins: tests that no plane can express, because they are abrupt,
    give missing values a side of their own, or name rare levels. A pinned gate reads its own column and is never
    fitted. Pins take the spare columns from the last to the first."""

    def __init__(self, design: Design, practice: Practice, options: Options, rng: np.random.Generator) -> None:
        self.design, self.sample, self.rng = design, practice.sample, rng
        self.max_depth, self.max_terms = min(options.max_depth or DEEPEST, DEEPEST), options.max_terms or design.width
        features = self.sample.features
        self.awkward = [
            i
            for i in self.sample.usable
            if (isinstance(features[i], CategoricalFeature) or np.isnan(self.sample.columns[i]).any())
        ]
        self.pins: list[Split] = []
        spare = PINS if any(self._inexpressible(i) for i in self.awkward) else 0
        self.mixable = slice(spare, -1)
        self.matrix = np.zeros((len(self.sample), spare + design.width), np.float32)
        self.matrix[:, spare:] = design.matrix(np.arange(len(self.sample)), self.sample.columns).clip(
            -FARTHEST, FARTHEST
        )

        rows = float(self.sample.weights.sum())
        contested = min(rows, max(SMALL, 2 * rows / self.sample.n_classes))  # a leaf mostly parts two classes
        scale = max(1.0, contested / 500) ** 0.25
        self.leaf_price = LEAF_PRICE * math.sqrt(contested) * (CAPPED if self.max_terms < design.width - 1 else 1)
        self.least_gain = min(self.leaf_price / 4, 2 * FIRST_LEAF_PRICE)
        self.ridge = RIDGE / scale**2
        self.owners = np.array([axis.term.feature for axis in design.axes])
        self.sparsity, self.term_prices = np.zeros((2, self.matrix.shape[1]), np.float32)
        self.sparsity[self.mixable] = (
            SPARSITY * scale * (practice.relevance[self.owners] / RELEVANT).clip(0.1, 1) ** -0.5
        )
        self.term_prices[self.mixable] = TERM_PRICE * scale**2

    def _inexpressible(self, index: int) -> bool:
        feature = self.sample.features[index]
        return not isinstance(feature, CategoricalFeature) or len(feature.levels) > MOST_INDICATORS

    def awkward_features(self, columns: Ints) -> list[int]:
        """The features of these columns, and a few of those with categories or missing values."""
        return sorted({*self.owners[columns].tolist(), *self.rng.permutation(self.awkward)[:8].tolist()})

    def plane(self, split: Threshold | Category) -> Floats:
        return np.pad(self.design.plane(split), (self.mixable.start, 0)).astype(np.float32)

    def price(self, split: Threshold | Category) -> float:
        """Choosing among many levels gains something by chance alone."""
        feature = self.sample.features[split.feature]
        return 0.5 * len(feature.levels) if isinstance(feature, CategoricalFeature) else 0.0

    def pin(self, split: Threshold | Category) -> Floats | None:
        """The plane that asks exactly this question; None once the spare columns are used up."""
        column = self.mixable.start - 1 - [*self.pins, split].index(split)
        if column < 0:
            return None
        if split not in self.pins:
            yes = goes_yes(split, self.sample.features, self.sample.columns, np.arange(len(self.sample)))
            self.matrix[:, column], self.term_prices[column] = np.where(yes, 1, -1), 2 + self.price(split)
            self.pins.append(split)
        plane = np.zeros(self.matrix.shape[1], np.float32)
        plane[column] = PIN_WEIGHT
        return plane

    def with_room(self, sketch: Sketch, pins: int) -> Sketch:
        """Make sure of spare columns for this many more pins, and widen a sketch to match."""
        if more := max(0, len(self.pins) + pins - self.mixable.start):
            self.matrix, self.mixable = _widened(self.matrix, more), slice(self.mixable.start + more, -1)
            self.sparsity, self.term_prices = _widened(self.sparsity, more), _widened(self.term_prices, more)
        more = self.matrix.shape[1] - sketch.planes.shape[1]
        return replace(sketch, planes=_widened(sketch.planes, more), centres=_widened(sketch.centres, more))

    def split(self, plane: Floats) -> Split | bool:
        pinned = np.flatnonzero(plane[: self.mixable.start][::-1])
        return self.pins[pinned[0]] if len(pinned) else self.design.split(plane[self.mixable.start :].astype(float))

    def scales(self, sketch: Sketch) -> Floats:
        """[gates, width]: each column's spread among the rows that reach each gate, if below its spread overall."""
        x = self.matrix[:SCALE_ROWS].clip(-4, 4)
        reaching = abs(sketch.paths)[sketch.route(self.matrix[:SCALE_ROWS])].T
        reaching /= reaching.sum(1, keepdims=True) + 1e-9
        scales = np.ones_like(sketch.planes)
        local = (reaching @ x**2 - (reaching @ x) ** 2 + LEAST_VARIANCE) / (x.var(0) + LEAST_VARIANCE)
        scales[:, self.mixable] = local[:, self.mixable].clip(1e-3, 1) ** 0.5
        return scales

    def gate_prices(self, sketch: Sketch, scales: Floats) -> Floats:
        sizes = abs(sketch.planes) * scales
        prices = np.log1p(sizes / BEND) @ (BEND * self.sparsity) + (sizes > 0) @ self.term_prices
        return prices + self.ridge / 2 * (sizes[:, self.mixable] ** 2).sum(1)  # type: ignore[no-any-return]

    def leaf_prices(self, sketch: Sketch) -> Floats:
        """What removing each leaf would save."""
        only = np.bincount(sketch.labels)[sketch.labels] == 1
        return np.where(only, min(self.leaf_price, FIRST_LEAF_PRICE), self.leaf_price)

    def price_of_leaves(self, sketch: Sketch) -> float:
        firsts = len(set(sketch.labels.tolist()))
        return firsts * min(self.leaf_price, FIRST_LEAF_PRICE) + (len(sketch) - firsts) * self.leaf_price

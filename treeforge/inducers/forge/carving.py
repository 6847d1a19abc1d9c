"""Carve out of a fitted tree's leaves the ranges of one column where its soft gates are plainly wrong.

Growth compares a split with a constant leaf, so it favours the trends that the gates above already follow. Here a
range is judged by what it adds to the whole fit, which finds abrupt exceptions such as a tax bracket or an error code.
"""

from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge.bench import FLOOR, Bench
from treeforge.inducers.forge.sketch import Sketch
from treeforge.trees.axis import midpoint
from treeforge_schemas import Threshold

BINS = 255
ROWS = 40_000
MOST_CELLS = 1 << 21
LEAST_REACH = 0.05


class Carving(NamedTuple):
    gain: float  # for each leaf that it adds, less that leaf's price
    leaf: int
    label: int
    tests: list[tuple[Threshold, bool]]  # the answers that lie inside the range


class Carver:
    def __init__(self, bench: Bench) -> None:
        sample, self.bench = bench.sample, bench
        self.features = [i for i in sample.usable if sample.features[i].kind == "numeric"]
        self.size = min(len(sample), ROWS, MOST_CELLS // max(1, len(self.features)))
        self.cuts: list[list[float]] = []
        self.bins = np.zeros((len(self.features), self.size), np.intp)  # missing values are in the last
        for k, column in enumerate(sample.columns[self.features, : self.size]):
            values, ranks = np.unique(column, return_inverse=True)
            known = int(np.count_nonzero(values == values))
            step = -(-known // BINS) or 1
            self.cuts.append([midpoint(*values[i - 1 : i + 1].tolist()) for i in range(step, known, step)])
            self.bins[k] = np.where(ranks < known, ranks // step, BINS) + k * (BINS + 1)

    def carve(self, sketch: Sketch, most_leaves: int) -> Sketch | None:
        """The tree with its most rewarding carvings; None if none pays for its leaves."""
        found = sorted(self._carvings(sketch, most_leaves - len(sketch)), key=lambda carving: -carving.gain)
        before = len(sketch)
        for gain, leaf, label, tests in found:
            if gain < found[0].gain / 2 or len(sketch) + len(tests) > most_leaves:
                continue
            sketch, old = self.bench.with_room(sketch, len(tests)), int(sketch.labels[leaf])
            for test, inside in tests:
                plane = self.bench.pin(test)
                assert plane is not None
                sketch = sketch.divided(leaf, plane, np.zeros_like(plane), (label, old) if inside else (old, label))
                leaf = leaf if inside else len(sketch) - 1
        return sketch if len(sketch) > before else None

    def _carvings(self, sketch: Sketch, room: int) -> list[Carving]:
        bench, found = self.bench, []
        labels, weights = bench.sample.labels[: self.size], bench.sample.weights[: self.size]
        weights = weights * bench.sample.weights.sum() / weights.sum()
        reach = sketch.reach(bench.matrix[: self.size])
        success = (reach * (sketch.labels[:, None] == labels)).sum(0) + FLOOR
        for leaf, own in enumerate(sketch.labels.tolist() if self.features else ()):
            rows = np.flatnonzero(reach[leaf] > LEAST_REACH)
            rivals = np.bincount(labels[rows], weights[rows] * (labels[rows] != own), bench.sample.n_classes)
            change = (labels[rows] == rivals.argmax()).astype(float) - (labels[rows] == own)
            gains = weights[rows] * np.log(np.maximum(1 + change * reach[leaf, rows] / success[rows], FLOOR))
            cuts = min(2, room, bench.max_depth - int(abs(sketch.paths[leaf]).sum()))
            if cuts > 0 and rivals.any() and (best := self._best_range(rows, gains, cuts)):
                found.append(Carving(best[0], leaf, int(rivals.argmax()), best[1]))
        return found

    def _best_range(self, rows: Ints, gains: Floats, cuts: int) -> tuple[float, list[tuple[Threshold, bool]]] | None:
        """The run of bins with the largest sum, among those that need at most this many cuts."""
        count, price = len(self.features), self.bench.leaf_price + np.log(BINS * len(self.features))
        sums = np.bincount(self.bins[:, rows].ravel(), np.tile(gains, count), count * (BINS + 1)).reshape(count, -1)
        running = sums[:, :-1].cumsum(1)
        options = [running - price, running[:, -1:] - running - price]
        options += [(running - np.minimum.accumulate(running, 1)) / 2 - price] * (cuts > 1)
        real = np.arange(BINS) < np.array([len(column) for column in self.cuts])[:, None]
        table = np.where(real, options, 0)
        kind, k, end = map(int, np.unravel_index(table.argmax(), table.shape))
        if table[kind, k, end] <= 0:
            return None
        above = Threshold(feature=self.features[k], threshold=self.cuts[k][end], missing="no")
        below = above.model_copy(update={"missing": "yes"}), False
        start = above.model_copy(update={"threshold": self.cuts[k][int(running[k, : end + 1].argmin())]}), True
        return float(table[kind, k, end]), ([below], [(above, True)], [start, below])[kind]

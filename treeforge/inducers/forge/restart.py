"""One restart: grow too large a tree, fit its gates together, shrink it, and grow again from the best size."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge import bench as prices
from treeforge.inducers.forge import gates
from treeforge.inducers.forge.bench import Bench
from treeforge.inducers.forge.carving import Carver
from treeforge.inducers.forge.growth import grow
from treeforge.inducers.forge.sketch import Sketch
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.inducers.search.bitsets import bucket

RATE = 0.15
LONG, SHORT = 300, 60  # steps of a fit on few rows
CHUNK_WORK = 2e10  # multiply-adds between looks at the clock
RELAXED = 0.3  # of the sparsity penalty, in the last fit
SHARP_FLOOR = 0.3  # with it, the loss is near the error rate of the hard tree, which only many rows can steer
ROUNDS = 3
MOST_ROUNDS = 6


class Fitted(NamedTuple):
    sketch: Sketch
    cost: float  # the loss and the prices
    missed: Floats  # [2, gates]: the rise in loss, less the gate's price, if a gate's yes or no side were removed
    saliency: Floats  # [gates, width]: about the rise in loss if a term were removed


class Restart:
    def __init__(self, bench: Bench, most_leaves: int, number: int, monitor: Monitor) -> None:
        self.bench, self.most_leaves, self.number, self.monitor = bench, most_leaves, number, monitor
        self.history: list[float] = []
        self._laid_out = -1

    def fit(
        self,
        sketch: Sketch,
        steps: int,
        free: Mask | bool = True,
        rate: float = 1,
        strength: float = 1,
        floor: float = prices.FLOOR,
    ) -> Fitted:
        """`free` marks the weights that may change; `rate` and `strength` scale the step size and the penalty."""
        bench, (count, width) = self.bench, sketch.planes.shape
        if self._laid_out != len(bench.pins):
            self._rows = gates.lay_out(bench.matrix, bench.sample.labels, bench.sample.weights, self.number)
            self._laid_out = len(bench.pins)
        columns, spare = np.arange(width), bench.mixable.start
        free = (free | (columns == width - 1)) & (columns >= spare) & ~sketch.planes[:, :spare].any(1, keepdims=True)
        steps = int(steps * max(1, len(bench.sample) / (8 * gates.BLOCK)) ** 0.5)
        numbers = np.array([prices.BEND, bench.ridge, floor, RATE * rate], np.float32)
        settings = gates.Settings._make([bench.sparsity * np.float32(strength), *numbers, np.int32(steps)])
        chunk = max(100, int(CHUNK_WORK / (gates.BLOCK * count * (4 * count + 2 * width))))
        planes, scales = sketch.planes, bench.scales(sketch)
        for start in range(0, steps, chunk):
            stop = start if self.monitor.spent() else min(start + chunk, steps)
            given = gates.Gates._make([planes, free, sketch.centres, scales, sketch.paths, sketch.labels])
            planes, found = gates.fit(given, self._rows, settings, start, stop)
            if stop == start:
                break
        centres = np.asarray(found.first / (found.first[:, -1:] + 1e-9))
        sketch = replace(sketch, planes=planes, centres=centres)
        saliency = planes**2 * np.maximum(found.second - centres * found.first, 1e-9) / 2
        gate_prices = bench.gate_prices(sketch, scales)
        cost = float(found.loss) + float(gate_prices.sum()) + bench.price_of_leaves(sketch)
        return Fitted(sketch, cost, np.asarray(found.missed) - gate_prices, saliency)

    def refit(self, sketch: Sketch, steps: int, rate: float = 1) -> Fitted:
        """Under a cap on terms, only those that a gate already has may change."""
        capped = self.bench.max_terms < self.bench.design.width - 1
        return self.fit(sketch, steps, sketch.planes != 0 if capped else True, rate)

    def keep_terms(self, fitted: Fitted, most: int, least_saliency: Floats | float = 0, rate: float = 1) -> Fitted:
        """Keep each gate's strongest term, and up to `most` in all that are salient enough."""
        saliency = np.where(np.arange(fitted.saliency.shape[1]) < fitted.saliency.shape[1] - 1, fitted.saliency, -1)
        ranks = np.argsort(np.argsort(-saliency))
        kept = (ranks == 0) | ((ranks < most) & (saliency > least_saliency))
        return self.fit(fitted.sketch.restricted(kept), SHORT, kept, rate)

    def shrink(self, fitted: Fitted) -> Fitted:
        """Drop the leaves that are least missed and refit, again and again; give the cheapest tree within the cap."""
        bench, best = self.bench, None
        while True:
            sketch = fitted.sketch
            if len(sketch) <= self.most_leaves:
                best = best if best and best.cost <= fitted.cost else fitted
                if len(sketch) == 2 or fitted.cost > best.cost + 3 * bench.leaf_price or self.monitor.spent():
                    return best
            above, sides = sketch.parents()
            net = fitted.missed[sides, above] - bench.leaf_prices(sketch)
            order = np.argsort(net, kind="stable")
            order = order[np.sort(np.unique(above[order], return_index=True)[1])]  # never both sides of a gate
            count = max(1, (int((net[order] < 0).sum()) + 1) // 2, (len(sketch) - self.most_leaves) // 3)
            fitted = self.refit(sketch.without(order[: min(count, len(sketch) - 2)]), SHORT)

    def search(self, oblique: bool, on_round: Callable[[float], None]) -> Fitted | None:
        """None when no split gains anything. `oblique` lets the first growth mix columns; later ones always may."""
        bench, best = self.bench, None
        sketch = Sketch.single_leaf(bench.matrix.shape[1])
        wanted = max(3 * bench.sample.n_classes, int(bench.sample.weights.sum() ** 0.5 / 4))
        for number in range(MOST_ROUNDS):
            leaves = max(8, min(wanted, self.most_leaves * 3 // 2))
            sketch = grow(bench, sketch, bucket(leaves, 1 if leaves <= 64 else 2), oblique or number > 0)
            if len(sketch) == 1:
                return None
            fitted = self.fit(sketch, LONG)
            while (terms := int(np.count_nonzero(fitted.sketch.planes[:, :-1], axis=1).max())) > bench.max_terms:
                fitted = self.keep_terms(fitted, max(bench.max_terms, terms * 3 // 5))
            fitted = self.shrink(fitted)
            growing = not best or (fitted.cost < best.cost and len(fitted.sketch) > 1.15 * len(best.sketch) + 1)
            best = best if best and best.cost <= fitted.cost else fitted
            self.history.append(-best.cost / float(bench.sample.weights.sum()))
            on_round((number + 1) / max(ROUNDS + 0.5, number + 1.5))
            if self.monitor.spent(SEARCH_SHARE) or (number + 1 >= ROUNDS and not growing):
                break
            sketch, wanted = best.sketch, len(best.sketch) * 3 // 2
        return best

    def carve(self, fitted: Fitted) -> Fitted:
        """Add exceptions for as long as they lower the cost."""
        carver = Carver(self.bench)
        while not self.monitor.spent(SEARCH_SHARE) and (sketch := carver.carve(fitted.sketch, self.most_leaves)):
            carved = self.refit(sketch, SHORT, 0.5)
            if carved.cost >= fitted.cost:
                return fitted._replace(sketch=self.bench.with_room(fitted.sketch, 0))
            fitted = carved
        return fitted

    def polish(self, fitted: Fitted, sharpen: bool) -> Sketch:
        """Settle the weights, drop terms that are not worth their price, and refit the rest with less penalty."""
        fitted = self.refit(fitted.sketch, LONG, 0.7)
        for share in (0.5, 1):
            fitted = self.keep_terms(fitted, self.bench.max_terms, share * self.bench.term_prices, 0.5)
        sketch = self.fit(fitted.sketch, LONG, fitted.sketch.planes != 0, 0.5, RELAXED).sketch
        return self.fit(sketch, LONG, sketch.planes != 0, 0.5, RELAXED, SHARP_FLOOR).sketch if sharpen else sketch

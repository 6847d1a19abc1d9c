"""One fit of a soft tree's gates: how long it runs, and what it shows about each leaf and term.

Every fit lowers one cost, whose constants are in `penalties`:

    cost = sum over rows             row weight * -log((success + FLOOR) / (1 + FLOOR))
         + sum over leaves           leaf penalty
         + sum over nonzero weights  term penalty + sparsity * BEND * log(1 + |u| / BEND) + ridge * u^2 / 2

`success` is the probability that the row reaches a leaf of its own class, and `u` is a gate's weight times its
column's spread at that gate. The first line is the loss.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge import kernel, penalties
from treeforge.inducers.forge.padding import blocks_for, padded_leaves
from treeforge.inducers.forge.problem import Problem
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.inducers.search.compiling import in_background, wait_for

BASE_ROWS = 2_048  # up to which a schedule holds as it is
SHAPING_ROWS = 16_384  # longer fits than these take find no better shape; only the last ones gain from them
POLISHING_ROWS = 65_536  # and those gain little past these
CALMING = 0.4  # the power of the rows beyond those, by which the rate falls, since noise then hides finer gains
ASSESSED_BLOCKS = 64  # enough to rank leaves and terms
TINY = 1e-9


class Schedule(NamedTuple):
    steps: int  # on `BASE_ROWS` rows or fewer; more rows take more, by the square root
    rate: float
    sparsity_share: float = 1.0
    floor: float = penalties.FLOOR
    most_rows: int = POLISHING_ROWS  # past which it takes no more steps


RATE = 0.15
AFTER_GROWING = Schedule(steps=300, rate=RATE, most_rows=SHAPING_ROWS)
AFTER_PRUNING = Schedule(steps=60, rate=RATE * 0.5, most_rows=SHAPING_ROWS)  # the gates start near their places
GENTLE = Schedule(steps=60, rate=RATE * 0.5)  # after a small change to a tree that is already good
SETTLING = Schedule(steps=300, rate=RATE * 0.7)
RELAXED = Schedule(steps=300, rate=RATE * 0.5, sparsity_share=0.3)  # once terms are chosen, that penalty only biases
SHARPENING = RELAXED._replace(floor=0.3)  # the loss is then near the hard tree's error rate


class Fitted(NamedTuple):
    tree: SoftTree
    cost: float  # infinite when time ran out before the tree was pruned and assessed
    removal_cost: Floats  # [2, gates]: the rise in loss, less the gate's penalties, if its yes or no side were removed
    saliency: Floats  # [gates, width]: about the rise in loss if a term were removed, as in optimal brain damage

    @classmethod
    def as_grown(cls, tree: SoftTree) -> Self:
        """Nothing is known against any of its leaves or terms."""
        removal_cost, saliency = np.full((2, len(tree.planes)), np.inf), np.where(tree.planes != 0, np.inf, 0)
        return cls(tree=tree, cost=math.inf, removal_cost=removal_cost, saliency=saliency)


class Fitter:
    def __init__(self, problem: Problem, device: int, out_of_time: Callable[[], bool]) -> None:
        self.problem, self.device, self.out_of_time = problem, device, out_of_time
        self._steps_taken = 0  # each fit goes on through the rows from where the last one stopped
        self._compiling: dict[int, Future[object]] = {}  # the kernel, by the padded number of leaves
        self._laid_out: dict[int, kernel.Rows] = {}

    def fit(self, tree: SoftTree, schedule: Schedule, free: Mask | bool = True) -> Fitted | None:
        """Fit the biases and the `free` weights of every gate that is not frozen, and work out the cost.

        None when time is up, unless the tree can be assessed at once.
        """
        problem, size = self.problem, padded_leaves(tree.n_leaves)
        self.begin_compiling(tree, size)
        if size not in self._compiling or not wait_for(self._compiling[size], self.out_of_time):
            return None
        settings = self._settings(tree, schedule, free)
        self._steps_taken += int(settings.steps)
        if not (result := kernel.fit(tree, size, self._rows(), settings, self.out_of_time)):
            return None
        tree, found = result
        centres = found.first_moments / (found.first_moments[:, -1:] + TINY)
        curvatures = np.maximum(found.second_moments - centres * found.first_moments, TINY)
        gate_penalties = problem.gate_penalties(tree, settings.spreads)
        return Fitted(
            tree=tree._replace(centres=centres),
            cost=float(found.loss) + float(gate_penalties.sum()) + problem.penalties.of_leaves(tree.labels),
            removal_cost=found.removal_loss - gate_penalties,
            saliency=tree.planes**2 * curvatures / 2,
        )

    def refit(self, tree: SoftTree, schedule: Schedule) -> Fitted | None:
        """Under a cap on terms, only those that a gate already has may change."""
        return self.fit(tree, schedule, free=tree.planes != 0 if self.problem.terms_capped else True)

    def begin_compiling(self, tree: SoftTree, size: int) -> None:
        """Compile the kernel for this padded size in the background, by fitting the tree for no steps."""
        if size not in self._compiling and size >= tree.n_leaves and not self.out_of_time():
            idle = self._settings(tree, GENTLE, free=False)._replace(steps=np.int32(0), assessed=np.int32(1))
            self._compiling[size] = in_background(partial(kernel.fit, tree, size, self._rows(), idle, self.out_of_time))

    def _settings(self, tree: SoftTree, schedule: Schedule, free: Mask | bool) -> kernel.Settings:
        problem, columns, n_rows = self.problem, np.arange(self.problem.width), len(self.problem.sample)
        is_bias, is_reserved = columns == problem.width - 1, columns < problem.reserved
        is_frozen = tree.planes[:, is_reserved].any(1, keepdims=True)
        counted_rows, n_blocks = min(n_rows, schedule.most_rows), blocks_for(n_rows)
        return kernel.Settings(
            free=(free | is_bias) & ~is_reserved & ~is_frozen,
            centres=tree.centres,
            spreads=problem.local_spreads(tree),
            sparsity=problem.sparsity * np.float32(schedule.sparsity_share),
            bend=np.float32(penalties.BEND),
            ridge=np.float32(problem.penalties.ridge),
            floor=np.float32(schedule.floor),
            rate=np.float32(schedule.rate * (counted_rows / n_rows) ** CALMING),
            steps=np.int32(schedule.steps * max(1, counted_rows / BASE_ROWS) ** 0.5),
            first_block=np.int32(self._steps_taken % n_blocks),
            assessed=np.int32(min(n_blocks, ASSESSED_BLOCKS)),
        )

    def _rows(self) -> kernel.Rows:
        """The matrix on the device. It is sent again whenever a frozen split has changed it."""
        problem = self.problem
        version = len(problem.frozen) + problem.reserved  # both only ever rise
        if version not in self._laid_out:
            rows = kernel.lay_out(problem.matrix, problem.sample.labels, problem.sample.weights, self.device)
            self._laid_out = {version: rows}
        return self._laid_out[version]

"""The steps of forge, in order."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers import options as shared
from treeforge.inducers.forge.bench import Bench
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.practice import FILLED, SMALL, Practice, practice_for
from treeforge.inducers.monitor import Monitor
from treeforge.objectives.classes import Classes
from treeforge.trees.design import Design
from treeforge.trees.draft import Draft, Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.pruning import limit_leaves

if TYPE_CHECKING:
    from treeforge.inducers.forge.restart import Fitted, Restart

USUAL_LEAVES = 128  # or two a class, unless max_leaves says otherwise
MOST_LEAVES = 1_024
BYTES_A_CELL = 32  # of the practice rows, with their copies
EXCEPTION_DEPTH = 4
LEAST_ROWS = 4.0  # that the leaf of an exception must put right
CHANCE = 0.7  # or this many times the root of the errors there, which is what luck could gain
TOLERANCE = 0.002  # the share of a node's rows that rounding may move


def induce(sample: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    design = Design(sample)
    shared.check_memory(BYTES_A_CELL * FILLED * design.width, "Leave out some columns of categories.")
    practice = practice_for(design, rng, FILLED * (2 if options.max_terms == 1 else 1))
    most_leaves = min(options.max_leaves or max(USUAL_LEAVES, 2 * sample.n_classes), MOST_LEAVES)
    if options.max_terms == 1:
        from treeforge.inducers.forge import thresholds

        return Draft(
            Node(sample, Classes()).graft(
                thresholds.search(practice.sample, most_leaves, options.max_depth, rng, monitor)
            )
        )
    return Draft(_oblique(design, practice, most_leaves, options, rng, monitor), TOLERANCE)


def _oblique(
    design: Design,
    practice: Practice,
    most_leaves: int,
    options: ForgeOptions,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Node:
    from treeforge.inducers.forge.restart import Restart

    shares, streams = np.zeros(options.restarts), rng.spawn(options.restarts)

    def run(number: int) -> tuple["Restart", "Fitted"] | None:
        def on_round(share: float) -> None:
            shares[number] = share
            monitor.on_progress(float(shares.mean()))

        if number and monitor.spent():
            return None
        restart = Restart(Bench(design, practice, options, streams[number]), most_leaves, number, monitor)
        fitted = restart.search(number % 2 == 0, on_round)
        return (restart, fitted) if fitted else None

    with ThreadPoolExecutor(2) as pool:
        try:
            found = min(filter(None, pool.map(run, range(options.restarts))), key=lambda one: one[1].cost, default=None)
        except KeyboardInterrupt:
            monitor.stop()  # the pool waits for its threads
            raise
    if found is None:
        return Node(design.sample, Classes())
    restart, fitted = found
    monitor.history += restart.history
    if len(design.sample) <= SMALL:
        return restart.polish(fitted, sharpen=False).build(Node(design.sample, Classes()), restart.bench.split)
    root = restart.polish(restart.carve(fitted), sharpen=True).build(
        Node(practice.sample, Classes()), restart.bench.split
    )
    _add_exceptions(root, most_leaves, restart.bench.max_depth, monitor)
    return Node(design.sample, Classes()).graft(root)


def _add_exceptions(root: Node, most_leaves: int, max_depth: int, monitor: Monitor) -> None:
    """Soft gates can share a rare class out so that no leaf wins it. Plain splits under the leaves catch it."""
    for leaf in root.leaves():
        penalty = max(LEAST_ROWS, CHANCE * math.sqrt(leaf.loss))
        grow_and_prune(leaf, penalty, min(leaf.depth + EXCEPTION_DEPTH, max_depth), monitor.spent)
    limit_leaves(root, most_leaves)

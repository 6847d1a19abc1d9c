"""The steps by which forge finds a tree of classes, in order."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.forge import corrections, thresholds
from treeforge.inducers.forge.augmentation import AUGMENTED_SIZE, SMALL, augment
from treeforge.inducers.forge.clamps import clamps_for
from treeforge.inducers.forge.fitting import Fitted
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.penalties import FLOOR
from treeforge.inducers.forge.problem import Problem
from treeforge.inducers.forge.restart import Restart
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.inducers.options import check_memory
from treeforge.objectives.classes import Classes
from treeforge.trees.design import Design
from treeforge.trees.draft import Draft, Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.pruning import limit_leaves, limit_terms, prune_cost_complexity
from treeforge.trees.rounding import round_splits

BYTES_A_CELL = 32  # of the augmented rows, with their copies
THREADS = 2  # each running restart holds its own matrix
HURRIED_ROWS = 8_192  # on which a tree is pruned and rounded once time is short
ROUNDING_TOLERANCE = 0.002  # a soft gate's exact place is arbitrary, so rounding may move this share of its rows

EXCEPTION_DEPTH = 4  # enough to box in a class on two columns
LEAST_ROWS = 4.0  # that the leaf of an exception must put right
LUCK = 0.7  # or this many times the root of the errors there, which is what a split on noise could gain


def gate_tree(sample: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    root, design = Node(sample, Classes()), Design(sample, clamps_for(sample))
    check_memory(BYTES_A_CELL * AUGMENTED_SIZE * design.width, "Leave out some columns of categories.")
    if options.max_terms == 1:
        size = 2 * AUGMENTED_SIZE  # rows are cheap as bits, and a staircase needs more of them
        data = augment(design, size, rng, options.time_limit)
        max_leaves = options.affordable(options.leaf_cap(sample.n_classes))
        root.graft(thresholds.search(data.sample, max_leaves, options.max_depth, rng, monitor))
    else:
        _fit_gates(root, design, options, rng, monitor)
    corrections.place_thresholds(root, monitor.spent)
    corrections.prefer_exact_rule(root, monitor.spent)
    if options.min_samples_leaf is None:
        corrections.remove_slivers(root)
    limit_terms(root, options.max_total_terms)
    corrections.remove_noise(root, monitor.spent, subtrees=options.max_terms == 1)  # gates are pruned by likelihood
    return Draft(root=root, has_rounded_sums=True)


def _fit_gates(root: Node, design: Design, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> None:
    """Build the best restart's hard tree under `root`."""
    data = augment(design, AUGMENTED_SIZE, rng, options.time_limit)
    winner = _best_restart(lambda: Problem(design, data, root.objective, options), options.restarts, rng, monitor)
    if winner is None:
        return
    restart, fitted = winner
    monitor.history += restart.history
    if len(root.sample) > SMALL and math.isfinite(fitted.cost) and not monitor.spent(SEARCH_SHARE):
        tree = _with_exceptions(restart, fitted, monitor)
    else:
        tree = restart.polish(fitted, sharpen=False).harden(_few_rows(root), restart.problem.split)
    if math.isinf(fitted.cost):
        _prune_hard(tree, restart.problem)
    if monitor.spent(SEARCH_SHARE):
        tree = _few_rows(root).graft(tree)
    round_splits(tree, ROUNDING_TOLERANCE)
    root.graft(tree)


def _few_rows(root: Node) -> Node:
    return Node(root.sample.thinned(HURRIED_ROWS), root.objective)


def _best_restart(
    new_problem: Callable[[], Problem], count: int, rng: np.random.Generator, monitor: Monitor
) -> tuple[Restart, Fitted] | None:
    """Every other restart begins from single columns alone, which wins where the true splits are plain."""
    progress, streams = np.zeros(count), rng.spawn(count)

    def run(number: int) -> tuple[Restart, Fitted] | None:
        def on_round(share: float) -> None:
            progress[number] = share
            monitor.searched(float(progress.mean()))

        if number and monitor.spent(SEARCH_SHARE):
            return None
        restart = Restart(new_problem(), streams[number], device=number, monitor=monitor)
        fitted = restart.search(oblique=number % 2 == 0, on_round=on_round)
        return (restart, fitted) if fitted else None

    with ThreadPoolExecutor(THREADS) as pool:
        try:
            return min(filter(None, pool.map(run, range(count))), key=lambda one: one[1].cost, default=None)
        except KeyboardInterrupt:
            monitor.stop()  # the pool waits for its threads
            raise


def _prune_hard(root: Node, problem: Problem) -> None:
    """For a tree that there was no time to prune while it was soft. The cost is the same, with hard gates."""
    loss_an_error = math.log((1 + FLOOR) / FLOOR)
    prune_cost_complexity(root, problem.penalties.leaf / loss_an_error / float(problem.sample.weights.sum()))
    limit_leaves(root, problem.max_leaves)


def _with_exceptions(restart: Restart, fitted: Fitted, monitor: Monitor) -> Node:
    """The hard tree, with the small groups that only a large sample can tell from noise.

    Intervals come first. Soft gates can also share a rare class out so that no leaf wins it; plain splits under the
    leaves catch that.
    """
    problem = restart.problem
    tree = restart.polish(restart.add_intervals(fitted), sharpen=True)
    root = tree.harden(Node(problem.sample, problem.objective), problem.split)

    def split_off_exceptions(leaf: Node) -> None:
        penalty = max(LEAST_ROWS, LUCK * math.sqrt(leaf.loss))
        grow_and_prune(leaf, penalty, min(leaf.depth + EXCEPTION_DEPTH, problem.max_depth), monitor.spent)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(split_off_exceptions, root.leaves()))
    limit_leaves(root, problem.max_leaves)
    return root

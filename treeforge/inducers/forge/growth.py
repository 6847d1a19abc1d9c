"""Best-first growth of a soft tree, which gives the joint fit its starting point."""

import heapq
from collections.abc import Iterator

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge.problem import Problem
from treeforge.inducers.forge.proposals import Proposal, propose
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.objectives.classes import class_shares
from treeforge.trees.draft import Node

# A gate must gain this share of a leaf's penalty, or else what the first leaves of two classes cost. That is little,
# since fitting improves a gate and pruning comes later.
LEAST_GAIN_SHARE = 0.25
LEAST_LEAVES = 4  # are grown whatever they gain, since in parity the first split gains nothing

# Under a time limit, a growth that takes this share of it leaves too little for three rounds of fitting, and hurries.
HURRY_SHARE = 0.25
LEAVES_DESPITE_TIME = 16  # cost little in a hurry, and are enough for most small tables


def grow(
    problem: Problem, tree: SoftTree, n_leaves: int, oblique: bool, rng: np.random.Generator, monitor: Monitor
) -> Iterator[SoftTree]:
    """Divide the leaves with the most impurity to lose first, until there are `n_leaves` or little is left to gain.

    Gives the tree at each size, its first included.
    """
    sample, penalties = problem.sample, problem.penalties
    least_gain = min(LEAST_GAIN_SHARE * penalties.leaf, 2 * penalties.first_leaf)
    queue: list[tuple[float, int, Proposal, Ints]] = []
    hurried, overdue = monitor.countdown(HURRY_SHARE), monitor.overtime()

    def may_grow() -> bool:
        if overdue():
            return tree.n_leaves == 1
        return tree.n_leaves < (min(n_leaves, LEAVES_DESPITE_TIME) if monitor.spent(SEARCH_SHARE) else n_leaves)

    def consider(leaf: int, rows: Ints) -> None:
        has_room = may_grow() and tree.depth_of(leaf) < problem.max_depth
        if has_room and (proposal := propose(problem, Node(sample, problem.objective, rows), oblique, rng, hurried)):
            heapq.heappush(queue, (-proposal.gain, leaf, proposal, rows))

    arrivals, majorities = tree.route(problem.matrix), tree.labels.copy()
    for leaf in np.unique(arrivals).tolist():
        rows: Ints = np.flatnonzero(arrivals == leaf)
        majorities[leaf] = sample.counts(rows).argmax()
        consider(leaf, rows)
    yield (tree := tree._replace(labels=majorities))

    while queue and may_grow():
        _, leaf, proposal, rows = heapq.heappop(queue)
        if proposal.gain < least_gain and tree.n_leaves >= LEAST_LEAVES:
            break
        yes = problem.matrix[rows] @ proposal.plane > 0
        if yes.any() and not yes.all():
            labels = _labels(sample.counts(rows[yes]), sample.counts(rows[~yes]))
            yield (tree := tree.divided(leaf, proposal.plane, proposal.centre, labels))
            consider(leaf, rows[yes])
            consider(tree.n_leaves - 1, rows[~yes])


def _labels(yes: Floats, no: Floats) -> tuple[int, int]:
    """The two different classes that fit the sides' counts best; a gate between equal labels would learn nothing."""
    fits = class_shares(yes)[:, None] + class_shares(no)
    np.fill_diagonal(fits, -1)
    return divmod(int(fits.argmax()), len(no))

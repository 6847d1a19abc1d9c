"""A tree with constant leaves, grown best first on the risks or numbers of a model of points, under the same loss.

Monotony holds by bounds. Below a split that reads a constrained column, every value on its higher side stays above the
midpoint between the sides, and every value on its lower side below it.
"""

import heapq
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge.points.fit import Fit
from treeforge.inducers.forge.points.problem import Caps, problem_for
from treeforge.inducers.forge.points.selection import select
from treeforge.runtime.contract import total
from treeforge.trees import axis
from treeforge.trees.draft import Node
from treeforge_schemas import Linear, Split
from treeforge_schemas.float32 import between, to_float32
from treeforge_schemas.sums import mentions, terms_of

USUAL_LEAVES = 12  # unless max_leaves says otherwise; more hardly improve a ranking
USUAL_NUMBER_LEAVES = 24  # a number needs more steps, and so many still fit on a page
USUAL_TERMS = 6  # in a split, unless max_terms says otherwise
LEAF_PENALTY = 0.5  # nats by which a leaf must bring the tree nearer to its teacher
TERM_PENALTY = 0.4  # and each further term in a split
LEAST_SHARE = 0.002  # of the teacher's own information, that a leaf or term must add besides


class Proposal(NamedTuple):
    gain: float  # less the penalty of its terms
    split: Split


class Grower:
    def __init__(self, teacher: Fit, caps: Caps, signs: Ints, out_of_time: Callable[[], bool]) -> None:
        self.loss, self.caps, self.signs, self.out_of_time = teacher.problem.loss, caps, signs, out_of_time
        self.targets = self.loss.expected(teacher.solution.scores).astype(float)
        self.objective = self.loss.for_leaves(self.targets)

    def grow(self, root: Node) -> dict[Node, float]:
        """Divide the leaves under `root`, and give each final leaf's value."""
        rows = root.objective.row_statistics(root.sample, root.rows).T
        self.least_gain = LEAST_SHARE * float(root.loss - self.objective.impurity(rows).sum())
        bounds, order = dict.fromkeys(root.leaves(), (-np.inf, np.inf)), count()
        terms_left = self.caps.total_terms - sum(len(mentions(node.split)) for node in root.walk() if node.split)
        queue: list[tuple[float, int, Node, Split]] = []
        waiting = root.leaves()
        while len(bounds) < self.caps.leaves and terms_left > 0:
            for leaf in waiting:
                if proposal := self._propose(leaf, terms_left):
                    heapq.heappush(queue, (-proposal.gain, next(order), leaf, proposal.split))
            if not queue:
                break
            _, _, leaf, split = heapq.heappop(queue)
            if len(mentions(split)) > terms_left:
                waiting = [leaf]
            elif waiting := leaf.divide(split):
                terms_left -= len(mentions(split))
                bounds |= self._bounds_below(leaf, *bounds.pop(leaf))
        return {leaf: float(np.clip(self._value(leaf), *ends)) for leaf, ends in bounds.items()}

    def _value(self, node: Node) -> float:
        return float(self.objective.leaf_value(node.totals, None)[-1])

    def _direction(self, split: Split) -> int:
        """1 or -1 where the constraints say that the yes side has the higher or the lower value; otherwise 0."""
        if split.kind == "category":
            return 0
        signs = (self.signs[t.feature] * np.sign(t.weight) for t in terms_of(split) if not t.operand.is_indicator)
        return int(next((sign for sign in signs if sign), 0))

    def _bounds_below(self, node: Node, low: float, high: float) -> dict[Node, tuple[float, float]]:
        if not (direction := self._direction(node.split) if node.split else 0):
            return dict.fromkeys(node.children, (low, high))
        higher, lower = node.children[::direction]
        middle = float(np.clip((self._value(higher) + self._value(lower)) / 2, low, high))
        return {higher: (middle, high), lower: (low, middle)}

    def _propose(self, leaf: Node, terms_left: int) -> Proposal | None:
        if leaf.depth >= self.caps.depth or (leaf.depth and self.out_of_time()):
            return None
        free = [i for i in leaf.sample.usable if not self.signs[i]]
        choices = [free, *([i] for i in leaf.sample.usable if self.signs[i])]
        splits: list[Split] = [found.split for features in choices if (found := axis.best_split(leaf, features))]
        if (most := min(self.caps.table_terms, terms_left)) > 1:
            splits += self._sums(leaf, most)
        proposals = [Proposal(self._gain(leaf, split), split) for split in splits]
        best = max(proposals, key=lambda proposal: proposal.gain, default=None)
        return best if best and best.gain > LEAF_PENALTY + self.least_gain else None

    def _gain(self, leaf: Node, split: Split) -> float:
        """Minus infinity for a split that the leaf cannot take, or that runs against a constraint."""
        sides = Node(leaf.sample, self.objective, leaf.rows).divide(split)
        if not sides or self._direction(split) * (self._value(sides[0]) - self._value(sides[1])) < 0:
            return -np.inf
        further_terms = len(mentions(split)) - 1
        return leaf.loss - sum(side.loss for side in sides) - further_terms * (TERM_PENALTY + self.least_gain / 2)

    def _sums(self, leaf: Node, most: int) -> list[Split]:
        """The best cut of a small scorecard for the leaf's own rows."""
        own, targets = leaf.sample.take(leaf.rows), self.targets[leaf.rows]
        caps = Caps(leaves=1, depth=0, table_terms=most, total_terms=most)
        if not (problem := problem_for(own, targets, self.loss, caps, self.signs)):
            return []
        root = Node(own, self.loss.for_leaves(targets))
        problem = problem.with_exact_targets(targets).with_penalties(term=TERM_PENALTY + self.least_gain / 2)
        fit = select(Fit.of(problem, root), self.out_of_time)
        if len({term.feature for term in fit.tables()[root].terms}) < 2:
            return []
        terms = [term.model_copy(update={"weight": to_float32(term.weight)}) for term in fit.tables()[root].terms]
        if not all(0 < abs(term.weight) < np.inf for term in terms):  # a column's scale is beyond float32
            return []
        sums: Floats = total(terms, own.features, own.columns, root.rows)
        cuts = axis.best_cuts(sums[None], root.objective.row_statistics(own, root.rows), root.objective)
        threshold = between(float(cuts.below[0]), float(cuts.above[0])) if np.isfinite(cuts.score[0]) else None
        return [] if threshold is None else [Linear(terms=terms, threshold=threshold)]


def plain_tree(
    teacher: Fit, gates: Node | None, caps: Caps, signs: Ints, out_of_time: Callable[[], bool]
) -> tuple[Node, dict[Node, float]]:
    """Grown under the gates, if given. Otherwise the better of one from nothing and one under the teacher's splits."""
    grower, own = Grower(teacher, caps, signs, out_of_time), teacher.nodes[0]
    roots = [Node(own.sample, grower.objective)]
    if gates:
        roots[0].graft(gates)
    elif own.children and _keeps_to(caps, own):
        roots.append(Node(own.sample, grower.objective).graft(own))
    return min(((root, grower.grow(root)) for root in roots), key=lambda tree: sum(leaf.loss for leaf in tree[1]))


def _keeps_to(caps: Caps, root: Node) -> bool:
    terms, leaves = [len(mentions(node.split)) for node in root.walk() if node.split], root.leaves()
    is_small = len(leaves) <= caps.leaves and max(leaf.depth for leaf in leaves) <= caps.depth
    return is_small and max(terms) <= caps.table_terms and sum(terms) <= caps.total_terms

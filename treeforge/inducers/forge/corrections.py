"""Corrections to a hard tree from the real rows. Soft gates and a teacher blur sharp edges, and can follow noise."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from treeforge.inducers.forge import penalties
from treeforge.trees import axis
from treeforge.trees.draft import Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.rounding import round_split
from treeforge_schemas import Missing, Split, Threshold
from treeforge_schemas.sums import mentions

NEAR_SHARE, LEAST_NEAR = 0.05, 8  # of a node's rows, on each side of a threshold, among which it may move

HANDFUL = 20  # rows; a narrow interval around fewer is more likely chance or a few individuals than a rule
NARROW = 0.05  # of the rows of the node that first bounds the interval
CLASS_SHARE = 0.25  # an interval that holds this much of a class is what is known of that class

NEARLY_EXACT = 0.02  # the error rate under which a tree may be the blur of an exact rule
EXACT_ROWS = 2_048  # on which such a rule is sought

TESTABLE_ROWS = 200  # with fewer, a subtree that is real often gains no more than a lucky one
SMALL_TREE = 8  # leaves; a larger one can learn noise by heart
TERM_LENGTH = 1.0  # nats to describe a weight
LUCKY_TREE = 1.5  # nats by which a tree fitted to noise seldom gains more than its description length
LUCKY_CUT = 6.5  # nats that the best cut of a column of noise gains about one time in fifty


def place_thresholds(root: Node, out_of_time: Callable[[], bool]) -> None:
    """Move each split on one number to the best cut among the rows near it, if the tree then makes fewer errors."""
    for node in root.walk():
        if node.split and len(mentions(node.split)) == 1:
            round_split(node)  # a sum of one term becomes a threshold
        if isinstance(node.split, Threshold) and not out_of_time():
            for pattern in list(_exact_cuts(node, node.split)):
                if _errors(copy(node).graft(pattern)) < _errors(node):
                    node.graft(pattern)


def _errors(node: Node) -> float:
    return round(sum(leaf.loss for leaf in node.leaves()), 6)


def _exact_cuts(node: Node, split: Threshold) -> Iterator[Node]:
    """Copies of the node that ask the best nearby threshold, or only whether the value is missing."""
    x = node.sample.columns[split.feature][node.rows]
    order, n_known = np.argsort(x), int(np.count_nonzero(~np.isnan(x)))
    cut, reach = int(np.count_nonzero(x <= split.threshold)), max(LEAST_NEAR, int(NEAR_SHARE * n_known))
    near = node.rows[order[:n_known][max(0, cut - reach) : cut + reach]]
    best = axis.best_split(Node(replace(node.sample, min_leaf_rows=0), node.objective, near), [split.feature])
    if best:
        moved = copy(node)
        moved.split = best.split.model_copy(update={"missing": split.missing})
        yield moved
    if n_known < len(x):
        plain = copy(node)
        plain.split, plain.children = (
            Missing(feature=split.feature),
            node.children[:: 1 if split.missing == "yes" else -1],
        )
        yield plain


def prefer_exact_rule(root: Node, out_of_time: Callable[[], bool]) -> None:
    """Replace a nearly exact tree by a greedy one on the same columns, if that is no larger and makes no error."""
    if not root.children or _errors(root) > NEARLY_EXACT * root.weight or out_of_time():
        return
    used = sorted({one.feature for node in root.walk() if node.split for one in mentions(node.split)})
    leaves, rows = root.leaves(), root.rows[:EXACT_ROWS]
    greedy = Node(replace(root.sample, usable=used, min_leaf_rows=0), root.objective, rows)
    grow_and_prune(greedy, 0, max(leaf.depth for leaf in leaves), out_of_time, max_width=len(leaves))
    if not _errors(greedy) and len(greedy.leaves()) <= len(leaves):
        place_thresholds(exact := copy(root).graft(greedy), out_of_time)
        if not _errors(exact):
            root.graft(exact)


def remove_slivers(root: Node) -> None:
    """Give each narrow interval around a handful of rows to its sibling."""
    above: dict[Node, list[tuple[Node, bool]]] = {root: []}  # the nodes on the way, and the answer at each
    for node in root.walk():
        while sibling := _beside_sliver(node, above[node], root):
            node.graft(sibling)
        above |= {child: [*above[node], (node, child is node.children[0])] for child in node.children}


def _beside_sliver(node: Node, above: list[tuple[Node, bool]], root: Node) -> Node | None:
    """The node's other child, if one is a leaf that is such an interval."""
    if not node.children:
        return None
    for (leaf, sibling), answer in (node.children, True), (node.children[::-1], False):
        label = leaf.totals.argmax()
        if leaf.children or leaf.size >= HANDFUL or leaf.totals[label] >= CLASS_SHARE * root.totals[label]:
            continue
        path = [*above, (node, answer)]
        bounds = [(one, one.split.feature, yes) for one, yes in path if isinstance(one.split, Threshold)]
        opposite = (one for one, feature, yes in bounds if (node, feature, not yes) in bounds)
        if any(leaf.size < NARROW * one.size for one in opposite):
            return sibling
    return None


def remove_noise(root: Node, out_of_time: Callable[[], bool], subtrees: bool) -> None:
    """Make a leaf of the tree if it is noise and, if asked, of each such subtree that has the rows to show it."""
    for node in root.walk() if subtrees else [root]:
        if (node is root or node.size >= TESTABLE_ROWS) and not out_of_time() and _is_noise(node):
            node.collapse()


def _is_noise(root: Node) -> bool:
    """Whether neither the tree nor any one column gains more than it could by luck.

    A gate of many small weights has a long description, so the columns get a say of their own. A small tree without
    errors is trusted, since a table of a few rows can offer no more evidence than that.
    """
    if not root.children or (not _errors(root) and len(root.leaves()) <= SMALL_TREE):
        return False
    # Class weights would inflate the evidence of a rare class's rows.
    if not np.array_equal(root.sample.weights, root.sample.multiplicity):
        root = Node(replace(root.sample, weights=root.sample.multiplicity), root.objective, root.rows).graft(root)
    return not _pays_for_itself(root) and not _has_telling_column(root)


def _pays_for_itself(root: Node) -> bool:
    """Whether some pruning of the tree lowers the entropy by more than its description length."""
    least: dict[Node, float] = {}
    for node in root.upward():
        least[node] = float(node.objective.impurity(node.totals))
        if node.split:
            as_tree = _description_length(node, node.split) + sum(map(least.__getitem__, node.children))
            least[node] = min(least[node], as_tree)
    return bool(least[root] + LUCKY_TREE < root.objective.impurity(root.totals))


def _description_length(node: Node, split: Split) -> float:
    """In nats: its columns, weights and cut, and one for each level above it and each class past the second."""
    terms, columns = len(mentions(split)), len(node.sample.usable)
    choice = math.log(math.comb(columns, min(terms, columns)))
    return choice + TERM_LENGTH * terms + math.log(len(node.rows)) / 2 + node.depth + _further_classes(node)


def _has_telling_column(root: Node) -> bool:
    best = axis.best_split(root)
    if best is None:
        return False
    choice = math.log(len(root.sample.usable)) + penalties.of_levels(root.sample.features[best.split.feature])
    return best.score * root.weight > LUCKY_CUT + choice + _further_classes(root)


def _further_classes(node: Node) -> int:
    return max(0, int(np.count_nonzero(node.totals)) - 2)

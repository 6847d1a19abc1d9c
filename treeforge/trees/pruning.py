"""Pruning: C4.5's error-based method, cost-complexity, and caps on leaves and terms."""

import math
from collections.abc import Callable

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.trees.draft import Node
from treeforge_schemas.sums import mentions

CONFIDENCE = 0.25
Z = 0.6745  # the normal deviate of that confidence
SLACK = 0.1  # in favour of the simpler tree


def pessimistic_errors(rows: float, errors: float) -> float:
    """C4.5's upper estimate of the errors of a leaf of classes."""
    if rows <= 0:
        return 0.0
    if errors < 1:
        clean = rows * (1 - math.pow(CONFIDENCE, 1 / rows))
        return clean + errors * (pessimistic_errors(rows, 1) - clean)
    if errors + 0.5 >= rows:
        return rows
    f = (errors + 0.5) / rows
    return rows * (f + Z**2 / (2 * rows) + Z * math.sqrt((f - f * f) / rows + Z**2 / (4 * rows**2))) / (1 + Z**2 / rows)


def estimated_errors(node: Node) -> float:
    return sum(pessimistic_errors(leaf.weight, leaf.loss) for leaf in node.leaves())


def prune_error_based(root: Node) -> None:
    """Bottom up, replace a subtree by a leaf or by its largest branch wherever the estimate allows."""
    prune_cost_complexity(root, 1e-9)
    stack = [(root, False)]
    while stack:
        node, children_done = stack.pop()
        if not node.children:
            continue
        if not children_done:
            stack += [(node, True), *((child, False) for child in node.children)]
            continue
        largest = max(node.children, key=lambda child: child.weight)
        as_leaf, as_tree = pessimistic_errors(node.weight, node.loss), estimated_errors(node)
        as_branch = estimated_errors(Node(node.sample, node.objective, node.rows).graft(largest))
        if as_leaf <= min(as_tree, as_branch) + SLACK:
            node.collapse()
        elif as_branch <= as_tree + SLACK:
            stack.append((node.graft(largest), False))


def prune_cost_complexity(root: Node, alpha: float) -> None:
    """Keep the subtree with the least mean loss plus `alpha` for each leaf."""
    cost: dict[Node, float] = {}
    for node in root.upward():
        cost[node] = node.loss + alpha * root.weight
        if node.children and (as_tree := sum(cost[child] for child in node.children)) < cost[node]:
            cost[node] = as_tree
        else:
            node.collapse()


def limit_leaves(root: Node, most: int | None) -> None:
    """Keep the subtree with the least loss among those with at most `most` leaves."""
    if most is not None:
        _limit(root, most - 1, lambda node: 1)


def limit_terms(root: Node, most: int | None) -> None:
    """Keep the subtree with the least loss among those whose splits have at most `most` terms in all."""
    if most is not None:
        _limit(root, most, lambda node: len(mentions(node.split)) if node.split else 0)


def _limit(root: Node, budget: int, cost_of: Callable[[Node], int]) -> None:
    """`cost_of` gives what a branch's own split takes from the budget."""
    if sum(cost_of(node) for node in root.walk() if node.children) <= budget:
        return
    losses = _least_losses(root, budget, cost_of)
    spent = {root: int(losses[root].argmin())}  # by each subtree
    for node in root.walk():
        if not spent[node]:
            node.collapse()
            continue
        yes, no = (losses[child] for child in node.children)
        below = spent[node] - cost_of(node)
        choices = np.arange(max(0, below - len(no) + 1), min(len(yes), below + 1))
        on_yes_side = int(choices[(yes[choices] + no[below - choices]).argmin()])
        spent.update(zip(node.children, (on_yes_side, below - on_yes_side), strict=True))


def _least_losses(root: Node, budget: int, cost_of: Callable[[Node], int]) -> dict[Node, Floats]:
    """For each node, the least loss of its subtree when that spends exactly 0, 1, ... `budget`."""
    losses: dict[Node, Floats] = {}
    for node in root.upward():
        losses[node] = np.array([node.loss])
        if node.children:
            yes, no = (losses[child] for child in node.children)
            joint = np.full(len(yes) + len(no) - 1, np.inf)
            for k, loss in enumerate(yes):
                joint[k : k + len(no)] = np.minimum(joint[k : k + len(no)], loss + no)
            losses[node] = np.concatenate([[node.loss], np.full(cost_of(node) - 1, np.inf), joint])[: budget + 1]
    return losses

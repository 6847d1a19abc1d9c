"""Pruning: C4.5's error-based method, cost-complexity, and a cap on leaves."""

import math

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.trees.draft import Node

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
    if most is None or len(root.leaves()) <= most:
        return
    losses = _least_losses(root, most)
    splits = {root: int(losses[root].argmin())}  # how many each subtree keeps
    for node in root.walk():
        if not splits[node]:
            node.collapse()
            continue
        yes, no = (losses[child] for child in node.children)
        below = splits[node] - 1
        choices = np.arange(max(0, below - len(no) + 1), min(len(yes), below + 1))
        on_yes_side = int(choices[(yes[choices] + no[below - choices]).argmin()])
        splits.update(zip(node.children, (on_yes_side, below - on_yes_side), strict=True))


def _least_losses(root: Node, most: int) -> dict[Node, Floats]:
    """For each node, the least loss of its subtree when that keeps 0, 1, ... `most` - 1 splits."""
    losses: dict[Node, Floats] = {}
    for node in root.upward():
        losses[node] = np.array([node.loss])
        if node.children:
            yes, no = (losses[child] for child in node.children)
            joint = np.full(len(yes) + len(no) - 1, np.inf)
            for k, loss in enumerate(yes):
                joint[k : k + len(no)] = np.minimum(joint[k : k + len(no)], loss + no)
            losses[node] = np.append(node.loss, joint)[:most]
    return losses

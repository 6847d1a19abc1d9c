"""Pruning: C4.5's error-based method, cost-complexity, and a cap on leaves."""

import math

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.trees.draft import Node

CONFIDENCE = 0.25
Z = 0.6745  # the normal deviate of that confidence
SLACK = 0.1  # in favour of the simpler tree


def charge(rows: float, errors: float) -> float:
    """C4.5's pessimistic estimate of a leaf's errors."""
    if rows <= 0:
        return 0.0
    if errors < 1:
        clean = rows * (1 - math.pow(CONFIDENCE, 1 / rows))
        return clean + errors * (charge(rows, 1) - clean)
    if errors + 0.5 >= rows:
        return rows
    f = (errors + 0.5) / rows
    return rows * (f + Z**2 / (2 * rows) + Z * math.sqrt((f - f * f) / rows + Z**2 / (4 * rows**2))) / (1 + Z**2 / rows)


def estimated_errors(node: Node) -> float:
    return sum(charge(leaf.weight, leaf.errors) for leaf in node.leaves())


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
        as_leaf, as_tree = charge(node.weight, node.errors), estimated_errors(node)
        as_branch = estimated_errors(Node(node.sample, node.rows).graft(largest))
        if as_leaf <= min(as_tree, as_branch) + SLACK:
            node.collapse()
        elif as_branch <= as_tree + SLACK:
            stack.append((node.graft(largest), False))


def prune_cost_complexity(root: Node, alpha: float) -> None:
    """Keep the subtree with the least training error rate plus `alpha` for each leaf."""
    cost: dict[Node, float] = {}
    for node in root.upward():
        cost[node] = node.errors + alpha * root.weight
        if node.children and (as_tree := sum(cost[child] for child in node.children)) < cost[node]:
            cost[node] = as_tree
        else:
            node.collapse()


def limit_leaves(root: Node, most: int | None) -> None:
    """Keep the subtree with the fewest training errors among those with at most `most` leaves."""
    if most is None or len(root.leaves()) <= most:
        return
    errors: dict[Node, Floats] = {}  # errors[node][k] is the least with k + 1 leaves
    for node in root.upward():
        errors[node] = np.array([node.errors])
        if node.children:
            yes, no = (errors[child] for child in node.children)
            joint = np.full(len(yes) + len(no) - 1, np.inf)
            for k, value in enumerate(yes):
                joint[k : k + len(no)] = np.minimum(joint[k : k + len(no)], value + no)
            errors[node] = np.append(node.errors, joint)[:most]
    extra = {root: int(errors[root].argmin())}
    for node in root.walk():
        if not extra[node]:
            node.collapse()
            continue
        (yes, no), spare = (errors[child] for child in node.children), extra[node] - 1
        options = np.arange(max(0, spare - len(no) + 1), min(len(yes), spare + 1))
        k = int(options[(yes[options] + no[spare - options]).argmin()])
        extra.update(zip(node.children, (k, spare - k), strict=True))

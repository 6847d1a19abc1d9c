"""The finish that every method shares: from a draft to the nodes of a model document."""

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.trees.draft import Node
from treeforge.trees.rounding import shorten
from treeforge_schemas import Branch, Leaf

PRIOR_ROWS = 1.0


def probabilities(root: Node) -> dict[Node, Floats]:
    """Each node's class shares, smoothed by one row's worth of its parent's, so that none is zero."""
    priors = {root: np.full(len(root.counts), 1 / len(root.counts))}
    smoothed = {}
    for node in root.walk():
        smoothed[node] = (node.counts + PRIOR_ROWS * priors[node]) / (node.weight + PRIOR_ROWS)
        priors |= dict.fromkeys(node.children, (smoothed[node] + smoothed[root]) / 2)
    return smoothed


def merge_agreeing(root: Node) -> None:
    """Collapse each split whose two leaves predict the same class."""
    labels = {node: shares.astype(np.float32).argmax() for node, shares in probabilities(root).items()}
    for node in root.upward():
        if not any(child.children for child in node.children) and len({labels[c] for c in node.children}) == 1:
            node.collapse()


def finish(root: Node, tolerance: float = 0.0) -> list[Branch | Leaf]:
    merge_agreeing(root)
    shorten(root, tolerance)
    merge_agreeing(root)
    sample, shares = root.sample, probabilities(root)
    position = {node: i for i, node in enumerate(root.walk())}
    nodes: list[Branch | Leaf] = []
    for node in position:
        counts = np.bincount(sample.labels[node.rows], sample.multiplicity[node.rows], sample.n_classes)
        if node.split is None:
            nodes.append(Leaf(counts=counts.round(6).tolist(), probabilities=shares[node].tolist()))
        else:
            yes, no = (position[child] for child in node.children)
            nodes.append(Branch(split=node.split, yes=yes, no=no, counts=counts.round(6).tolist()))
    return nodes

"""The finish that every method shares: from a draft to the nodes of a model document."""

from collections.abc import Callable

from treeforge.data.arrays import Floats, tally
from treeforge.trees.draft import Draft, Node
from treeforge.trees.rounding import round_splits
from treeforge_schemas import Branch, Leaf


def finish(draft: Draft) -> Node:
    """Remove the splits that decide nothing, and round the others."""
    merge_agreeing(draft.root)
    round_splits(draft.root, draft.rounding_tolerance)
    merge_agreeing(draft.root)  # rounding may have moved rows
    return draft.root


def leaf_values(root: Node, totals: Callable[[Node], Floats] = lambda node: node.totals) -> dict[Node, Floats]:
    """What each node would hold as a leaf. Its prior is halfway between its parent's value and the root's."""
    values = {root: root.objective.leaf_value(totals(root), None)}
    for node in root.walk():
        prior = (values[node] + values[root]) / 2
        values |= {child: root.objective.leaf_value(totals(child), prior) for child in node.children}
    return values


def merge_agreeing(root: Node) -> None:
    """Collapse each split whose two leaves give the same answer."""
    answers = {node: root.objective.decision(value) for node, value in leaf_values(root).items()}
    for node in root.upward():
        above_leaves = not any(child.children for child in node.children)
        if above_leaves and len({answers[child] for child in node.children}) == 1:
            node.collapse()


def document_nodes(root: Node) -> list[Branch | Leaf]:
    """A finished tree of classes as a model stores it. Class weights decide its labels, and nothing else."""
    sample, decisive = root.sample, leaf_values(root)
    position = {node: i for i, node in enumerate(root.walk())}
    counts = {
        node: tally(sample.labels[node.rows], sample.multiplicity[node.rows], sample.n_classes) for node in position
    }
    probabilities = leaf_values(root, counts.__getitem__)
    nodes: list[Branch | Leaf] = []
    for node in position:
        stored_counts = counts[node].round(6).tolist()
        if node.split is None:
            label = root.objective.decision(decisive[node])
            nodes.append(Leaf(label=label, probabilities=probabilities[node].tolist(), counts=stored_counts))
        else:
            yes, no = (position[child] for child in node.children)
            nodes.append(Branch(split=node.split, yes=yes, no=no, counts=stored_counts))
    return nodes

"""The finish that every method shares: from a draft to the nodes of a model document."""

from collections.abc import Callable

import numpy as np

from treeforge.data.arrays import Floats, tally
from treeforge.data.sample import rounded_outwards
from treeforge.objectives.costs import cheapest, cut_of
from treeforge.objectives.number import Units
from treeforge.runtime.census import Census
from treeforge.trees.draft import Draft, Node
from treeforge.trees.points import decimals, round_table
from treeforge.trees.rounding import round_split, turn_sums
from treeforge_schemas import Branch, Leaf, Linear, Output

BOUND_PARTS = 100  # the bounds on a predicted number lie within one such part of the range from its ends


def simplify(draft: Draft) -> Node:
    """Round the splits. In a tree of labels, remove those that decide nothing; in one of risks they still rank."""
    of_labels = draft.tables is None and draft.risks is None
    if of_labels:
        merge_agreeing(draft.root)
    for node in draft.root.walk():
        if not (draft.has_rounded_sums and isinstance(node.split, Linear)):
            round_split(node)
    if of_labels:
        merge_agreeing(draft.root)  # rounding may have moved rows
    return draft.root


def leaf_values(root: Node, totals: Callable[[Node], Floats] = lambda node: node.totals) -> dict[Node, Floats]:
    """What each node would hold as a leaf. Its prior is halfway between its parent's value and the root's."""
    values = {root: root.objective.leaf_value(totals(root), None)}
    for node in root.walk():
        prior = (values[node] + values[root]) / 2
        values |= {child: root.objective.leaf_value(totals(child), prior) for child in node.children}
    return values


def _counts(node: Node) -> Floats:
    """Of each class, whatever its weight."""
    sample = node.sample
    return tally(sample.labels[node.rows], sample.multiplicity[node.rows], sample.n_classes)


def _decision(node: Node, probabilities: Floats) -> int:
    costs = node.sample.costs
    return int(node.objective.decision(probabilities)) if costs is None else cheapest(probabilities, costs)


def merge_agreeing(root: Node) -> None:
    """Collapse each split whose two leaves give the same answer."""
    values = leaf_values(root) if root.sample.costs is None else leaf_values(root, _counts)
    answers = {node: _decision(node, value) for node, value in values.items()}
    for node in root.upward():
        above_leaves = not any(child.children for child in node.children)
        if above_leaves and len({answers[child] for child in node.children}) == 1:
            node.collapse()


def finished(draft: Draft) -> Draft:
    """With the splits that the model will have."""
    root = simplify(draft)
    if root.sample.n_classes <= 2:  # more have no order
        turn_sums(root, root.sample.labels.astype(float) if root.sample.targets is None else root.sample.targets)
    return draft


def document(draft: Draft, census: Census | None = None) -> tuple[list[Branch | Leaf], Output]:
    """A finished tree as a model stores it. Costs and class weights decide its labels, and nothing else.

    A `census` of that model speaks for more rows than the draft has.
    """
    root, unit = draft.root, draft.regression.noise if draft.regression else 1.0
    position = {node: i for i, node in enumerate(root.walk())}
    tables = {node: round_table(node, table, unit) for node, table in (draft.tables or {}).items()}
    all_counts = dict(zip(position, census.counts if census else map(_counts, position), strict=True))
    means = (
        dict(zip(position, census.means if census else map(_mean, position), strict=True)) if draft.regression else {}
    )
    probabilities = leaf_values(root, all_counts.__getitem__)
    probabilities |= {leaf: np.array([1 - p, p]) for leaf, p in (draft.risks or {}).items()}
    nodes: list[Branch | Leaf] = []
    for node in position:
        counts, points = all_counts[node].round(6).tolist(), tables.get(node)
        mean = round(float(means[node]), decimals(unit)) + 0.0 if means else None
        if node.split:
            yes, no = (position[child] for child in node.children)
            nodes.append(Branch(points=points, split=node.split, yes=yes, no=no, counts=counts, mean=mean))
        elif tables:
            nodes.append(Leaf(points=points, counts=counts, mean=mean))
        else:
            label = _decision(node, probabilities[node])
            nodes.append(Leaf(label=label, probabilities=probabilities[node].tolist(), counts=counts))
    return nodes, _output(draft)


def _mean(node: Node) -> float:
    assert node.sample.targets is not None
    return Units.of(node.sample.targets[node.rows], node.sample.multiplicity[node.rows]).mean


def _output(draft: Draft) -> Output:
    if draft.regression:
        low, high = rounded_outwards(draft.regression.low, draft.regression.high, BOUND_PARTS)
        return Output(kind="number", low=low, high=high)
    if not draft.tables:
        return Output(kind="probabilities")
    costs = draft.root.sample.costs
    return Output(kind="risk", cut=0.0 if costs is None else cut_of(costs))

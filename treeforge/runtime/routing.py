"""Send many rows down a tree."""

from collections.abc import Iterator, Mapping

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.runtime.contract import coded, goes_yes
from treeforge.runtime.screening import screen_for
from treeforge_schemas import Branch, Model

BLOCK_ROWS = 1 << 15  # few enough to stay in cache


def visits(model: Model, columns: Floats, known: Mapping[int, Mask] = {}) -> Iterator[tuple[int, Ints]]:
    """Each node that any row reaches, with those rows; parents first.

    `columns` are already coded. `known` holds every row's answer to some of the splits.
    """
    stack = [(0, np.arange(columns.shape[1]))]
    while stack:
        index, rows = stack.pop()
        yield index, rows
        if isinstance(node := model.nodes[index], Branch):
            yes = known[index].take(rows) if index in known else goes_yes(node.split, model.features, columns, rows)
            sides = (node.yes, rows.compress(yes)), (node.no, rows.compress(~yes))
            stack += [side for side in sides if len(side[1])]


def find_leaves(model: Model, columns: Floats) -> Ints:
    """The node number of each row's leaf, from float32 readings [features, rows]."""
    leaves, screen = np.empty(columns.shape[1], np.intp), screen_for(model)
    for start in range(0, len(leaves), BLOCK_ROWS):
        block, found = coded(model, columns[:, start : start + BLOCK_ROWS]), leaves[start : start + BLOCK_ROWS]
        for index, rows in visits(model, block, screen.answers(block)):
            if index in model.leaves:
                found[rows] = index
    return leaves


def labels_at(model: Model, leaves: Ints) -> Ints:
    """The position of the class that each of these leaves predicts."""
    table = np.zeros(len(model.nodes), np.intp)
    table[list(model.leaves)] = [leaf.label for leaf in model.leaves.values()]
    return table[leaves]


def probabilities_at(model: Model, leaves: Ints) -> Floats:
    table = np.zeros((len(model.nodes), len(model.classes)), np.float32)
    table[list(model.leaves)] = [leaf.probabilities for leaf in model.leaves.values()]
    return table.take(leaves, axis=0)

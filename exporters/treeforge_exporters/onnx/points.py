"""The sum of the points on each row's path, added in the contract's order."""

from functools import cache

import numpy as np
from onnx import TensorProto

from treeforge_exporters.onnx.inputs import Inputs
from treeforge_schemas import Operand


def add_points(inputs: Inputs, leaf: str) -> str:
    """double [N]. Every table is added for every row, parents first, and kept for the rows that pass its node."""
    g, model = inputs.graph, inputs.model

    @cache
    def widened(operand: Operand) -> str:
        x = inputs.filled(operand.feature) if operand == Operand(operand.feature) else inputs.operand(operand)
        return g.op("Cast", g.flat(x), to=TensorProto.DOUBLE)

    # In a walk from the top, the nodes under any one come in a run, so passing a node is a test of two bounds.
    order, stack = np.zeros(len(model.nodes), np.int64), [0]
    for place in range(len(model.nodes)):
        order[index := stack.pop()] = place
        stack += [model.branches[index].no, model.branches[index].yes] if index in model.branches else []
    last = order.copy()
    for index, node in reversed(model.branches.items()):
        last[index] = last[node.no]

    place_of_leaf = g.op("Gather", g.constant(order), leaf)
    total = g.op("Gather", g.constant(np.zeros(order.shape), float), leaf)
    for index, points in model.tables.items():
        added = g.op("Add", total, g.constant(points.start, float))
        for term in points.terms:
            added = g.op("Add", added, g.op("Mul", widened(term.operand), g.constant(term.weight, float)))
        if index:
            before, after = (
                g.op(op, place_of_leaf, g.constant(end[index])) for op, end in (("Less", order), ("Greater", last))
            )
            added = g.op("Where", g.op("Or", before, after), total, added)
        total = added
    return total

"""Linear splits in ONNX: a matrix [rows, splits] that is positive where the answer is yes."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from treeforge_exporters.onnx_graph import Graph


class Sum(NamedTuple):
    columns: list[int]
    weights: list[float]
    threshold: float


def answers(g: Graph, x: str, fills: list[float], sums: list[Sum]) -> str:
    """`sums` come longest first.

    A matrix product in double precision is fast, but adds in an order of its own. It stands only if every margin in
    the batch is wider than any order could move it. Otherwise, as with a missing value, the terms are added in order.
    """
    weights = np.zeros((len(fills) + 1, len(sums)))
    for k, one in enumerate(sums):
        size = sum(map(abs, one.weights)) + abs(one.threshold)
        np.add.at(weights[:, k], [*one.columns, -1], np.array([*one.weights, -one.threshold]) / size)
    wide = g.op("Cast", x, to=TensorProto.DOUBLE)
    margins = g.op("Gemm", wide, g.constant(weights[:-1], float), g.constant(weights[-1], float))
    margins = g.op("Cast", margins, to=TensorProto.FLOAT)
    steps = len(fills) + len(sums[0].columns) + 8
    least = g.op("Mul", g.op("ReduceMin", g.op("Abs", margins), keepdims=0), g.constant(2.0**50 / steps, np.float32))
    squares = g.op("Add", g.op("ReduceSumSquare", x, keepdims=0), g.constant(1, np.float32))  # or NaN
    quick, exact = g.branch(lambda: g.op("Identity", margins)), g.branch(lambda: _in_order(g, x, fills, sums))
    return g.op("If", g.op("Greater", least, g.op("Sqrt", squares)), then_branch=quick, else_branch=exact)


def _in_order(g: Graph, x: str, fills: list[float], sums: list[Sum]) -> str:
    """All sums grow together, a term at a time."""
    x, stand_ins = g.op("Transpose", x), g.constant(np.array(fills)[:, None], np.float32)
    x = g.op("Cast", g.op("Where", g.op("IsNaN", x), stand_ins, x), to=TensorProto.DOUBLE)
    total, finished, live = "", [], len(sums)
    for k in range(len(sums[0].columns)):
        longer = sum(len(one.columns) > k for one in sums)
        if longer < live:
            finished.append(g.op("Slice", total, g.constant([longer]), g.constant([live])))
            total, live = g.op("Slice", total, g.constant([0]), g.constant([longer])), longer
        weights = g.constant([[one.weights[k]] for one in sums[:live]], float)
        product = g.op("Mul", g.op("Gather", x, g.constant([one.columns[k] for one in sums[:live]])), weights)
        total = g.op("Add", total, product) if k else product
    thresholds = g.constant([[one.threshold] for one in sums], float)
    yes = g.op("Greater", g.concat([total, *reversed(finished)], 0), thresholds)
    return g.op("Transpose", g.op("Cast", yes, to=TensorProto.FLOAT))

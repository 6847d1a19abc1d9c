"""Quantize a whole model: its columns, then its splits and its points."""

from typing import Any

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.quantization.codes import coded_feature
from treeforge.quantization.scores import integer_points
from treeforge.quantization.splits import integer_splits
from treeforge.runtime.contract import code, goes_yes, values
from treeforge.runtime.evaluator import visits
from treeforge.runtime.prediction import inputs_of
from treeforge_schemas import Feature, Model, NumericFeature, Split, TreeforgeError


def quantize(model: Model, data: Any = None) -> Model:
    """The rows of `data` widen the ranges that codes cover, and show how small the weights can be."""
    empty = np.zeros((len(model.features), 0), np.float32)
    return quantize_inputs(model, empty if data is None else inputs_of(model, data))


def quantize_inputs(model: Model, inputs: Floats) -> Model:
    if model.quantized:
        raise TreeforgeError("This model is already quantized.")
    columns, used = values(model, inputs), set(model.used_features)
    features: list[Feature] = [
        coded_feature(model, i, columns[i] if i in used else columns[i, :0]) if old.kind == "numeric" else old
        for i, old in enumerate(model.features)
    ]
    nodes, output = list(model.nodes), model.output
    for index, split in _best_splits(model, features, columns).items():
        nodes[index] = nodes[index].model_copy(update={"split": split})
    if model.scored:
        output, tables = integer_points(model, features)
        for index, points in tables.items():
            nodes[index] = nodes[index].model_copy(update={"points": points})
    return model.changed(inputs="int16", output=output, features=features, nodes=nodes)


def _best_splits(model: Model, features: list[Feature], columns: Floats) -> dict[int, Split]:
    """For each branch, the simplest integer split among those that move the fewest of the rows that reach it."""
    codes = columns.copy()
    for i in model.used_features:
        if isinstance(feature := features[i], NumericFeature):
            codes[i] = code(feature, columns[i])
    arrivals, best = dict(visits(model, columns)), {}
    for index, node in model.branches.items():
        rows = arrivals.get(index, np.arange(0))
        wanted, options = goes_yes(node.split, model.features, columns, rows), integer_splits(node.split, features)
        moved = [np.count_nonzero(goes_yes(option, features, codes, rows) != wanted) for option in options]
        best[index] = options[int(np.argmin(moved))]
    return best

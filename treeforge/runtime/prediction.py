"""Run a model on data in memory: arrays, frames, mappings of columns, or lists of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Ints, input_type
from treeforge.runtime.evaluator import evaluate
from treeforge_schemas import Model


def inputs_of(model: Model, data: Any, by_position: bool = False) -> Floats:
    """[features, rows], as `evaluate` takes them."""
    numbers = type(data) is np.ndarray and data.dtype.kind in "fiub" and data.shape[1:] == (len(model.features),)
    if numbers and all(model.features[i].kind == "numeric" for i in model.used_features):
        with np.errstate(over="ignore"):
            return np.asarray(data, input_type(model)).T

    from treeforge.tables import frames, matching

    table = frames.to_table(data)
    if by_position:
        table.names, table.unnamed = [feature.name for feature in model.features], [False] * len(model.features)
    matching.align(table, model)
    return matching.inputs_for(table, model)


def apply(model: Model, data: Any) -> Ints:
    """The position in `model.nodes` of each row's leaf."""
    return evaluate(model, inputs_of(model, data)).leaves


def predict(model: Model, data: Any) -> NDArray[Any]:
    """The class of each row, or its number. Named columns are matched by name, and others by position."""
    return evaluate(model, inputs_of(model, data)).predictions


def predict_proba(model: Model, data: Any) -> Floats:
    """[rows, classes], in the order of `model.classes`."""
    return evaluate(model, inputs_of(model, data)).probabilities


def score(model: Model, data: Any) -> Floats:
    """The sum of each row's points: a risk's log odds, or the number predicted."""
    return evaluate(model, inputs_of(model, data)).scores

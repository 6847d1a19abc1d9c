"""Run a model on data in memory: arrays, frames, mappings of columns, or lists of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Ints
from treeforge.runtime.routing import find_leaves, labels_at, probabilities_at
from treeforge_schemas import Model


def columns_of(model: Model, data: Any, by_position: bool = False) -> Floats:
    plain = isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and data.shape[1:] == (len(model.features),)
    if (
        plain
        and not model.training.missing_marks
        and all(model.features[i].kind == "numeric" for i in model.used_features)
    ):
        with np.errstate(over="ignore"):
            return np.asarray(data, np.float32).T

    from treeforge.tables import frames, matching

    table = frames.to_table(data)
    if by_position:
        table.names, table.unnamed = [feature.name for feature in model.features], [False] * len(model.features)
    matching.align(table, model)
    return matching.columns_for(table, model)


def apply(model: Model, data: Any) -> Ints:
    """The position in `model.nodes` of each row's leaf."""
    return find_leaves(model, columns_of(model, data))


def predict(model: Model, data: Any) -> NDArray[Any]:
    """The class of each row. Named columns are matched by name, and others by position."""
    classes = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
    return classes[labels_at(model, np.arange(len(model.nodes)))].take(apply(model, data))


def predict_proba(model: Model, data: Any) -> Floats:
    """float32 [rows, classes], in the order of `model.classes`."""
    return probabilities_at(model, apply(model, data))

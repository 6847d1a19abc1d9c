"""Run a model on data in memory: arrays, frames, mappings of columns, or lists of rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Ints, input_type
from treeforge.runtime import saturation
from treeforge.runtime.evaluator import Evaluation, evaluate
from treeforge.runtime.few_rows import plain_rows
from treeforge_schemas import Model
from treeforge_schemas.errors import warn

RawCategories = dict[int, NDArray[Any]]  # by feature


def inputs_of(model: Model, data: Any, by_position: bool = False) -> Floats:
    """[features, rows], as `evaluate` takes them."""
    if not by_position and (rows := plain_rows(model, data)):
        return _as_inputs(model, rows)
    return read_rows(model, data, by_position)[0]


def _as_inputs(model: Model, rows: Any) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(rows, input_type(model)).T


def read_rows(model: Model, data: Any, by_position: bool = False) -> tuple[Floats, Callable[[], RawCategories]]:
    """The inputs, and a function that gives the categories as they were spelled."""
    numbers = type(data) is np.ndarray and data.dtype.kind in "fiub" and data.shape[1:] == (len(model.features),)
    if numbers and model.takes_plain_numbers:
        return _as_inputs(model, data), dict

    from treeforge.tables import frames, matching

    table, matcher = frames.to_table(data), matching.Matcher(model)
    if by_position:
        table.names, table.unnamed = [feature.name for feature in model.features], [False] * len(model.features)
    inputs = matcher.inputs(table)
    for notice in matcher.notices():
        warn(notice)
    return inputs, partial(matcher.raw_categories, table)


def _answer(model: Model, data: Any) -> Evaluation:
    inputs = inputs_of(model, data)
    if model.quantized and (count := np.count_nonzero(saturation.saturated(model, inputs))):
        warn(saturation.notice(int(count)))
    return evaluate(model, inputs)


def apply(model: Model, data: Any) -> Ints:
    """The position in `model.nodes` of each row's leaf."""
    return _answer(model, data).leaves


def predict(model: Model, data: Any) -> NDArray[Any]:
    """The class of each row, or its number. Named columns are matched by name, and others by position."""
    return _answer(model, data).predictions


def predict_proba(model: Model, data: Any) -> Floats:
    """[rows, classes], in the order of `model.classes`."""
    return _answer(model, data).probabilities


def score(model: Model, data: Any) -> Floats:
    """The sum of each row's points: a risk's log odds, or the number predicted."""
    return _answer(model, data).scores

"""Quantize a whole model: its columns, then its splits and its points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.quantization.codes import Column
from treeforge.quantization.ranges import Ranges, asked_spans, shortfalls
from treeforge.quantization.scores import integer_points
from treeforge.quantization.splits import integer_splits
from treeforge.runtime.contract import code, goes_yes, values
from treeforge.runtime.evaluator import Evaluation, evaluate, visits
from treeforge.runtime.prediction import inputs_of
from treeforge_schemas import Feature, Model, NumericFeature, Split, TreeforgeError
from treeforge_schemas.errors import warn

# Limits on a code's width, in spreads. The last binds only a column whose training range is some sixty spreads or more.
STEP_LIMITS = (4, 1, 1 / 4, 1 / 16, 1 / 64)
TOLERANCE = 0.002  # range is given up only to keep the answers of more than this share of rows
FEWEST_ROWS = 500  # among which that share is one row; typical ones make up the number

Coding = dict[int, NumericFeature]  # the coded features, by position


def quantize(model: Model, data: Any = None, ranges: Ranges | None = None) -> Model:
    """A model with int16 inputs, whose codes cover four training ranges beyond each end of every column.

    `ranges` maps a column's name to a wider `(low, high)`. The rows of `data` show where thresholds must fall.
    """
    empty = np.zeros((len(model.features), 0), np.float32)
    quantized = quantize_inputs(model, empty if data is None else inputs_of(model, data), ranges or {})
    for notice in shortfalls(model, quantized):
        warn(notice)
    return quantized


def quantize_inputs(model: Model, inputs: Floats, ranges: Ranges) -> Model:
    if model.quantized:
        raise TreeforgeError("This model is already quantized.")
    seen, asked = values(model, inputs), asked_spans(model, ranges)
    numbers = [i for i, feature in enumerate(model.features) if isinstance(feature, NumericFeature)]
    columns = {i: Column.of(model, i, seen[i], asked.get(i)) for i in numbers}

    def with_features(coded: Coding) -> Model:
        return _in_integers(model, [coded.get(i, old) for i, old in enumerate(model.features)], seen)

    wide = {i: column.coded() for i, column in columns.items()}
    narrower = [{i: column.coded(limit) for i, column in columns.items()} for limit in STEP_LIMITS]
    if narrower[-1] == wide:
        return with_features(wide)
    rows = np.hstack([inputs, _typical_inputs(model, max(FEWEST_ROWS - inputs.shape[1], 0))])
    before = evaluate(model, rows)
    return with_features(_widest(wide, narrower, lambda coded: _change(before, evaluate(with_features(coded), rows))))


def _widest(wide: Coding, narrower: list[Coding], change: Callable[[Coding], float]) -> Coding:
    """Sixteen bits cannot hold both the bulk of a column and nine times a far outlier. Only such columns give way."""
    changes = [change(wide)]
    if changes[0] <= TOLERANCE:
        return wide
    changes += map(change, narrower)
    allowed = min(changes) + TOLERANCE
    chosen = next(coding for coding, moved in zip([wide, *narrower], changes, strict=True) if moved <= allowed)
    for i, feature in wide.items():
        if chosen[i] != feature and change(chosen | {i: feature}) <= allowed:
            chosen = chosen | {i: feature}
    return chosen


def _change(before: Evaluation, after: Evaluation) -> float:
    """The share of rows whose answer changed. A score counts by its move, up to the usual distance between scores."""
    if not before.model.scored:
        return float(np.mean(before.labels != after.labels))
    old, new = (np.nan_to_num(one.scores, posinf=0, neginf=0) for one in (before, after))
    usual = np.median(abs(old - np.median(old))) or old.std() or 1
    return float(np.minimum(abs(new - old) / usual, 1).mean())


def _typical_inputs(model: Model, rows: int) -> Floats:
    """Rows drawn from what the model remembers of each column."""
    rng = np.random.default_rng(0)
    return np.array(
        [
            rng.normal(feature.fill, feature.spread, rows).clip(feature.min, feature.max) + feature.reading.origin
            if isinstance(feature, NumericFeature)
            else rng.choice([*range(len(feature.levels)), np.nan], rows)
            for feature in model.features
        ]
    )


def _in_integers(model: Model, features: list[Feature], columns: Floats) -> Model:
    """`features` are the coded ones, and `columns` the values of some rows."""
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

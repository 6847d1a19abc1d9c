"""The numeric contract: a row's values, its sums, and which way it goes. Every export must agree with this module."""

from collections.abc import Sequence

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask, narrow
from treeforge_schemas import (
    CategoricalFeature,
    Category,
    Feature,
    Missing,
    Model,
    NumericFeature,
    Split,
    Term,
    Threshold,
    int16,
)


def code(feature: NumericFeature, x: Floats) -> Floats:
    """The integers that a quantized feature's values become."""
    steps = np.floor(x.astype(float) / (feature.scale or 1) + 0.5)
    return np.asarray((steps - feature.zero).clip(-int16.MOST, int16.MOST), np.float32)


def values(model: Model, inputs: Floats) -> Floats:
    """What the tree compares and adds: float32 [features, rows], from inputs of that shape."""
    if inputs.dtype == np.float32 and not model.converts_inputs:
        return inputs
    columns = np.zeros(inputs.shape, np.float32)
    for i in model.used_features:
        feature = model.features[i]
        x = narrow(inputs[i], feature.reading)
        columns[i] = code(feature, x) if model.quantized and isinstance(feature, NumericFeature) else x
    return columns


def member(codes: Floats, feature: Feature, levels: Sequence[str], missing: bool = False) -> Mask:
    assert isinstance(feature, CategoricalFeature)
    table = np.zeros(len(feature.levels) + 1, bool)
    table[[feature.codes[level] for level in levels]] = True
    table[-1] = missing
    result: Mask = table[np.fmin(codes, len(feature.levels)).astype(np.intp)]
    return result


def operand(term: Term, features: Sequence[Feature], columns: Floats, rows: Ints) -> Floats:
    """What a term's weight multiplies, as doubles. A missing number is imputed before it is clamped."""
    feature, x = features[term.feature], columns[term.feature][rows]
    if term.missing:
        return np.asarray(np.isnan(x), np.float64)
    if isinstance(feature, CategoricalFeature):
        return member(x, feature, term.levels or []).astype(np.float64)
    x[np.isnan(x)] = feature.fill
    return np.asarray(x if term.low is None and term.high is None else x.clip(term.low, term.high), np.float64)


def total(
    terms: Sequence[Term], features: Sequence[Feature], columns: Floats, rows: Ints, start: Floats | float = 0.0
) -> Floats:
    """The terms added to `start`, left to right. Each product of two float32 values is exact in a double."""
    result = np.full(len(rows), start, np.float64)
    with np.errstate(invalid="ignore"):  # opposite infinities give NaN, which exceeds nothing
        for term in terms:
            result += term.weight * operand(term, features, columns, rows)
    return result


def goes_yes(split: Split, features: Sequence[Feature], columns: Floats, rows: Ints) -> Mask:
    if isinstance(split, Threshold):
        x: Floats = columns[split.feature][rows]
        return ~(x <= split.threshold) if split.missing == "yes" else x > split.threshold
    if isinstance(split, Category):
        return member(columns[split.feature][rows], features[split.feature], split.levels, split.missing == "yes")
    if isinstance(split, Missing):
        missing: Mask = np.isnan(columns[split.feature][rows])
        return missing
    return total(split.terms, features, columns, rows) > split.threshold

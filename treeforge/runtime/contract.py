"""The numeric contract: which way a row goes. Every export must agree with this module."""

from collections.abc import Sequence

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge_schemas import CategoricalFeature, Category, Feature, Model, Split, Term, Threshold, int16


def member(codes: Floats, feature: Feature, levels: list[str], missing: bool = False) -> Mask:
    assert isinstance(feature, CategoricalFeature)
    table = np.zeros(len(feature.levels) + 1, bool)
    table[[feature.codes[level] for level in levels]] = True
    table[-1] = missing
    result: Mask = table[np.fmin(codes, len(feature.levels)).astype(np.intp)]
    return result


def operand(term: Term, features: Sequence[Feature], columns: Floats, rows: Ints) -> Floats:
    """What a term's weight multiplies, as doubles."""
    feature, x = features[term.feature], columns[term.feature][rows]
    if isinstance(feature, CategoricalFeature):
        return member(x, feature, term.levels or []).astype(np.float64)
    x[np.isnan(x)] = feature.fill
    return np.asarray(x, np.float64)


def total(terms: Sequence[Term], features: Sequence[Feature], columns: Floats, rows: Ints) -> Floats:
    """The terms added left to right. Each product of two float32 values is exact in a double."""
    result = np.zeros(len(rows))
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
    return total(split.terms, features, columns, rows) > split.threshold


def code(feature: Feature, readings: Floats) -> Floats:
    """What the tree compares: the readings themselves or, in a quantized model, their codes."""
    if isinstance(feature, CategoricalFeature) or not feature.scale:
        return readings
    steps = np.floor(readings.astype(float) / feature.scale + 0.5)
    return np.asarray((steps - feature.zero).clip(-int16.MOST, int16.MOST), np.float32)


def coded(model: Model, columns: Floats) -> Floats:
    if not model.quantized:
        return columns
    result = np.zeros(columns.shape, np.float32)
    for i in model.used_features:
        result[i] = code(model.features[i], columns[i])
    return result

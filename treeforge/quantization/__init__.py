"""From a model to one with int16 inputs and integer weights."""

import math
from typing import Any

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import code, goes_yes
from treeforge.runtime.prediction import columns_of
from treeforge.runtime.routing import visits
from treeforge_schemas import (
    Branch,
    Feature,
    Linear,
    Model,
    NumericFeature,
    Split,
    Threshold,
    TreeforgeError,
    int16,
    quoted,
)
from treeforge_schemas.float32 import to_float32
from treeforge_schemas.model import fits_integers, spread_of

HEADROOM = 1.5  # codes cover this many times the readings seen
WIDEST = 1_000  # spreads from the median, beyond which a reading is an outlier and may saturate
PRECISION = 0.01  # the most that rounding its weights may move a sum, as a share of its terms' size
LARGEST_WEIGHTS = [2**bits - 1 for bits in range(3, 16)]


def quantize(model: Model, data: Any = None) -> Model:
    """The rows of `data` widen the ranges that codes cover, and show how small the weights can be."""
    empty = np.zeros((len(model.features), 0), np.float32)
    return quantize_columns(model, empty if data is None else columns_of(model, data))


def quantize_columns(model: Model, columns: Floats) -> Model:
    if model.quantized:
        raise TreeforgeError("This model is already quantized.")
    features = [
        _feature(model, i, columns[i] if i in model.used_features else columns[i, :0]) if old.kind == "numeric" else old
        for i, old in enumerate(model.features)
    ]
    codes = np.zeros(columns.shape, np.float32)
    for i in model.used_features:
        codes[i] = code(features[i], columns[i])
    nodes, arrivals = list(model.nodes), dict(visits(model, columns))
    for index, node in enumerate(model.nodes):
        if isinstance(node, Branch) and node.split.kind != "category":
            rows = arrivals.get(index, np.arange(0))
            wanted = goes_yes(node.split, model.features, columns, rows)
            options = _options(node.split, features)
            best = min(options, key=lambda split: int((goes_yes(split, features, codes, rows) != wanted).sum()))
            nodes[index] = node.model_copy(update={"split": best})
    kept = {name: getattr(model, name) for name in Model.model_fields}
    return Model.model_validate(kept | {"inputs": "int16", "features": features, "nodes": nodes})


def _feature(model: Model, index: int, readings: Floats) -> NumericFeature:
    old = model.features[index]
    assert isinstance(old, NumericFeature)
    finite, reach = readings[np.isfinite(readings)].astype(float), WIDEST * old.spread
    seen = np.clip([finite.min(initial=old.min), finite.max(initial=old.max)], old.fill - reach, old.fill + reach)
    cuts = [split.threshold for split in model.splits if isinstance(split, Threshold) and split.feature == index]
    points = [*seen.tolist(), old.fill, *(cut for cut in cuts if old.min <= cut <= old.max)]
    middle, radius = (max(points) + min(points)) / 2, (max(points) - min(points)) / 2 or old.spread
    if abs(middle) < radius / 4:
        middle, radius = 0, radius + abs(middle)
    finest = max(HEADROOM * radius / int16.MOST, abs(middle) / (int16.MOST_ZERO - int16.MOST), 2.0**-100)
    if finest > 2.0**100:
        raise TreeforgeError(f"{quoted(old.name)} holds numbers too large to quantize. Rescale it, and train again.")
    scale = 2.0 ** math.ceil(math.log2(finest))
    scaled = old.model_copy(update={"scale": scale, "offset": round(middle / scale / 256) * 256 * scale})
    low, high, fill = code(scaled, np.array([old.min, old.max, old.fill])).tolist()
    spread = to_float32(min(max(old.spread / scale, 1e-6), int16.MOST))
    return scaled.model_copy(update={"min": low, "max": high, "fill": fill, "spread": spread})


def _options(split: Threshold | Linear, new: list[Feature]) -> list[Split]:
    """Integer splits near this one, simplest first."""

    def line(index: int) -> tuple[float, float]:
        """The scale and offset that give a term's value from its code."""
        return getattr(new[index], "scale", 1.0), getattr(new[index], "offset", 0.0)

    if isinstance(split, Threshold):
        scale, offset = line(split.feature)
        nearest = math.floor((split.threshold - offset) / scale)
        cuts = np.clip([nearest, nearest - 1, nearest + 1], -int16.MOST, int16.MOST - 1)
        return [split.model_copy(update={"threshold": float(cut)}) for cut in cuts]
    scales, offsets = np.array([line(term.feature) for term in split.terms]).T
    raw = np.array([term.weight for term in split.terms])
    weights, threshold = raw * scales, split.threshold - raw @ offsets
    numeric = np.array([term.levels is None for term in split.terms])
    centres = np.array([getattr(new[term.feature], "fill", 0.0) for term in split.terms])
    spreads = np.array([spread_of(new[term.feature]) for term in split.terms])
    reaches = abs(weights) * np.where(numeric, 1, 1 / int16.MOST)
    most = (0.999 * int16.MOST_SUM / int16.MOST - len(weights) / 2) / reaches.sum()
    options: list[Split] = []
    for factor in [*(size / reaches.max() for size in LARGEST_WEIGHTS if size / reaches.max() < most), most]:
        whole = np.round(factor * weights).astype(np.float32)
        errors = whole - factor * weights
        cut = to_float32(np.clip(np.floor(factor * threshold + errors @ centres), -2.147e9, 2.147e9))
        if (common := math.gcd(*map(int, whole))) > 1:
            whole, cut = whole / common, cut // common
        terms = [t.model_copy(update={"weight": w}) for t, w in zip(split.terms, whole.tolist(), strict=True) if w]
        close = np.linalg.norm(errors * spreads) <= PRECISION * factor * np.linalg.norm(weights * spreads)
        if terms and (close or factor == most) and fits_integers(option := Linear(terms=terms, threshold=cut)):
            options.append(option)
    return options

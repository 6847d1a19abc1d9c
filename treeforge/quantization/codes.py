"""The scale and offset by which each column's values become int16 codes."""

import math

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import code
from treeforge_exporters import wording
from treeforge_schemas import Model, NumericFeature, Threshold, TreeforgeError, int16, quoted
from treeforge_schemas.float32 import to_float32

HEADROOM = 1.5  # codes cover this many times the values seen
WIDEST = 1_000  # spreads from the median, beyond which a value is an outlier and may saturate
OFFSET_STEP = 256  # codes; an offset is a multiple, which keeps it short


def coded_feature(model: Model, index: int, seen: Floats) -> NumericFeature:
    """A numeric feature in codes that cover its training range and the values `seen`."""
    old = wording.numeric(model, index)
    finite, reach = seen[np.isfinite(seen)].astype(float), WIDEST * old.spread
    ends = np.clip([finite.min(initial=old.min), finite.max(initial=old.max)], old.fill - reach, old.fill + reach)
    cuts = [split.threshold for split in model.splits if isinstance(split, Threshold) and split.feature == index]
    covered = [*ends.tolist(), old.fill, *(cut for cut in cuts if old.min <= cut <= old.max)]
    scale, offset = _scale_and_offset(old, min(covered), max(covered))
    scaled = old.model_copy(update={"scale": scale, "offset": offset})
    low, high, fill = code(scaled, np.array([old.min, old.max, old.fill])).tolist()
    spread = to_float32(min(max(old.spread / scale, 1e-6), int16.MOST))
    return scaled.model_copy(update={"min": low, "max": high, "fill": fill, "spread": spread})


def _scale_and_offset(feature: NumericFeature, low: float, high: float) -> tuple[float, float]:
    middle, radius = (high + low) / 2, (high - low) / 2 or feature.spread
    if abs(middle) < radius / 4:  # no offset at all is worth a little precision
        middle, radius = 0, radius + abs(middle)
    finest = max(HEADROOM * radius / int16.MOST, abs(middle) / (int16.MOST_ZERO - int16.MOST), int16.FINEST)
    if finest > int16.COARSEST:
        raise TreeforgeError(
            f"{quoted(feature.name)} holds numbers too large to quantize. Rescale it, and train again."
        )
    scale = 2.0 ** math.ceil(math.log2(finest))
    return scale, round(middle / scale / OFFSET_STEP) * OFFSET_STEP * scale

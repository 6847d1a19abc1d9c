"""The scale and offset by which each column's values become int16 codes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.quantization.ranges import FARTHEST, Span, promised
from treeforge.runtime.contract import code
from treeforge_exporters import wording
from treeforge_schemas import Model, NumericFeature, Threshold, TreeforgeError, int16, quoted
from treeforge_schemas.float32 import to_float32

WIDEST = 1_000  # spreads from the median, beyond which a row or a threshold does not widen the promised range
RESOLUTION = 4_096  # codes to a spread, or to a ramp; finer ones would only make an integer reading overflow its shift
OFFSET_STEP = 256  # codes; an offset is a multiple, which keeps it short
RADIUS = int16.MOST - OFFSET_STEP  # the codes on each side of a span's middle, once the offset is rounded


@dataclass(frozen=True)
class Column:
    """What the codes of a numeric feature have to do."""

    feature: NumericFeature
    wanted: Span  # outside it, either saturation is harmless or nothing was promised
    asked: tuple[float, ...]  # the ends of the part of it that the user insists on
    step: float  # between codes; a finer one gains nothing
    spread: float  # of the bulk of its values

    @classmethod
    def of(cls, model: Model, index: int, seen: Floats, asked: Span | None) -> Self:
        feature = wording.numeric(model, index)
        terms = [term for term in model.terms if term.feature == index]
        splits = [split for split in model.splits if isinstance(split, Threshold) and split.feature == index]
        thresholds = [split.threshold for split in splits if not wording.asks_if_missing(split)]
        distinct = np.unique(seen[np.isfinite(seen)] if terms or thresholds else []).astype(float)

        expected = promised(feature).including(*asked or ())
        plausible = expected.including(feature.fill - WIDEST * feature.spread, feature.fill + WIDEST * feature.spread)
        expected = expected.including(*(end for end in _extremes(distinct) if plausible.clamp(end) == end))
        bounds = [bound for term in terms for bound in (term.low, term.high) if bound is not None]
        open_ends = [expected.high if end.code > 0 else expected.low for end in int16.open_ends(terms)]
        landmarks = [*map(plausible.clamp, thresholds + bounds), *open_ends] or [feature.fill]
        wanted = Span(low=max(min(landmarks), -FARTHEST), high=min(max(landmarks), FARTHEST))

        # A stuck sensor's far reading widens the feature's spread, but is only one of the distinct values.
        quartiles = np.quantile(distinct, [0.25, 0.75]) if len(distinct) > 1 else [0, math.inf]
        spread = min(feature.spread, quartiles[1] - quartiles[0])
        ramps = [term.operand.high - term.operand.low for term in terms]
        gaps = [_gap(threshold, np.append(distinct, feature.fill)) for threshold in thresholds]
        return cls(
            feature=feature,
            wanted=wanted,
            asked=tuple(map(wanted.clamp, asked or ())),
            step=min([min([spread, *ramps]) / RESOLUTION, *gaps]),
            spread=spread,
        )

    def coded(self, step_limit: float = math.inf) -> NumericFeature:
        """The feature in codes. Under a limit on their width in spreads, they cover what they can around the median."""
        old, (low, high) = self.feature, self.wanted
        if (radius := RADIUS * _power_below(max(step_limit * self.spread, int16.FINEST))) < (high - low) / 2:
            middle = Span(low=low + radius, high=high - radius).clamp(old.fill)
            low, high = Span(low=middle - radius, high=middle + radius).including(*self.asked)
        scale, offset = self._scale_and_offset(low, high)
        scaled = old.model_copy(update={"scale": scale, "offset": offset})
        least, greatest, fill = code(scaled, np.array([old.min, old.max, old.fill])).tolist()
        spread = to_float32(min(max(old.spread / scale, 1e-6), int16.MOST))
        return scaled.model_copy(update={"min": least, "max": greatest, "fill": fill, "spread": spread})

    def _scale_and_offset(self, low: float, high: float) -> tuple[float, float]:
        middle, radius = (high + low) / 2, (high - low) / 2
        finest = max(radius / RADIUS, abs(middle) / (int16.MOST_ZERO - int16.MOST), self.step / 2, int16.FINEST)
        if finest > int16.COARSEST or radius < 0:
            raise TreeforgeError(
                f"{quoted(self.feature.name)} holds numbers too large to quantize. Rescale it, and train again."
            )
        scale = 2.0 ** math.ceil(math.log2(finest))
        if abs(middle) + radius <= RADIUS * scale:
            return scale, 0.0
        return scale, round(middle / scale / OFFSET_STEP) * OFFSET_STEP * scale


def _extremes(ordered: Floats) -> list[float]:
    return [*ordered[:1].tolist(), *ordered[-1:].tolist()]


def _gap(threshold: float, values: Floats) -> float:
    """The distance to the nearest other value. With codes that fine, a boundary falls between the same values."""
    return float(abs(values[values != threshold] - threshold).min(initial=math.inf))


def _power_below(number: float) -> float:
    return float(2 ** np.floor(np.log2(number)))

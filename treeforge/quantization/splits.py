"""The integer splits that lie near a split, simplest first."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from treeforge.quantization.sums import CodedSum
from treeforge_exporters import wording
from treeforge_schemas import Feature, Linear, Missing, NumericFeature, Split, Threshold, int16
from treeforge_schemas.float32 import decimal, step, to_float32

SEARCHED_WEIGHTS = 2**16  # tried for one split, over all its terms, which takes about a millisecond
LARGEST_CUT = step(2.0**31, -1)  # the largest float32 in an int32
SAFETY = 0.999  # of the int32 range, which leaves room for rounding a large weight to float32


def integer_splits(split: Split, features: Sequence[Feature]) -> list[Split]:
    """`features` are the coded ones."""
    if isinstance(split, Linear):
        return _linear_splits(split, features)
    if wording.asks_if_missing(split):
        return [Missing(feature=split.feature)]
    feature = features[split.feature]
    if isinstance(split, Threshold) and isinstance(feature, NumericFeature):
        nearest = _last_step_below(split.threshold, feature.scale or 1) - feature.zero
        cuts = (min(max(cut, -int16.MOST), int16.MOST - 1) for cut in (nearest, nearest - 1, nearest + 1))
        return [split.model_copy(update={"threshold": float(cut)}) for cut in cuts]
    return [split]


def _last_step_below(threshold: float, scale: float) -> int:
    """A value can equal a threshold, and stays below it if the codes are finer than the threshold's last digit."""
    last_digit = 10.0 ** int(Decimal(decimal(threshold)).as_tuple().exponent)
    return math.floor(threshold / scale + (0.5 if scale <= last_digit else 0))


def _linear_splits(split: Linear, features: Sequence[Feature]) -> list[Split]:
    """With the smallest weights that are precise enough, which take least flash, and the largest that fit an int32."""
    coded = CodedSum.of(split.terms, features)
    reaches = abs(coded.slopes) * coded.largest
    finest = (SAFETY * int16.MOST_SUM - coded.largest.sum()) / reaches.sum()
    factors = np.arange(1, SEARCHED_WEIGHTS // len(reaches)) / abs(coded.slopes[reaches.argmax()])
    precise = factors[(factors < finest) & coded.is_precise(factors)]
    return [_scaled(coded, split.threshold, factor) for factor in (*precise[:1], finest)]


def _scaled(coded: CodedSum, threshold: float, factor: float) -> Linear:
    """Both sides times a factor and rounded, in lowest terms."""
    weights = coded.whole_weights(factor)
    common = math.gcd(*map(int, weights))
    cut = (factor * (threshold - coded.intercept) + coded.drift(factor)) // common
    return Linear(
        terms=coded.with_weights(weights / common), threshold=to_float32(np.clip(cut, -LARGEST_CUT, LARGEST_CUT))
    )

"""The integer splits that lie near a split, simplest first."""

import math
from collections.abc import Sequence

import numpy as np

from treeforge.quantization.sums import CodedSum
from treeforge_exporters import wording
from treeforge_schemas import Feature, Linear, Missing, NumericFeature, Split, Threshold, int16
from treeforge_schemas.float32 import step, to_float32

PRECISION = 0.01  # the most that rounding its weights may move a sum, as a share of its terms' size
LARGEST_WEIGHTS = [2**bits - 1 for bits in range(3, 16)]  # small constants take less flash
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
        nearest = math.floor(split.threshold / (feature.scale or 1)) - feature.zero
        cuts = (min(max(cut, -int16.MOST), int16.MOST - 1) for cut in (nearest, nearest - 1, nearest + 1))
        return [split.model_copy(update={"threshold": float(cut)}) for cut in cuts]
    return [split]


def _linear_splits(split: Linear, features: Sequence[Feature]) -> list[Split]:
    """One for each size of weights that is precise enough, and one for the largest that cannot overflow."""
    coded = CodedSum.of(split.terms, features)
    reaches = abs(coded.slopes) * coded.largest
    if not reaches.any():  # every row gives one answer
        always = split.threshold < coded.intercept
        term = split.terms[0].model_copy(update={"weight": 1.0, "low": None, "high": None})
        return [Linear(terms=[term], threshold=-LARGEST_CUT if always else LARGEST_CUT)]
    finest = (SAFETY * int16.MOST_SUM - coded.largest.sum() / 2) / reaches.sum()
    coarser = [size * -int16.MISSING / reaches.max() for size in LARGEST_WEIGHTS]
    precise = [factor for factor in coarser if factor < finest and coded.rounding_error(factor) <= PRECISION]
    return [_scaled(coded, split.threshold, factor) for factor in (*precise, finest)]


def _scaled(coded: CodedSum, threshold: float, factor: float) -> Linear:
    """Both sides times a factor and rounded, in lowest terms."""
    weights = coded.whole_weights(factor)
    common = math.gcd(*map(int, weights))
    cut = (factor * (threshold - coded.intercept) + coded.drift(factor)) // common
    return Linear(
        terms=coded.with_weights(weights / common), threshold=to_float32(np.clip(cut, -LARGEST_CUT, LARGEST_CUT))
    )

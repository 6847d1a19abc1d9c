"""A sum over values, rewritten as a sum over their codes, and then with whole weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import code
from treeforge_schemas import Feature, NumericFeature, Term, int16


def _over_codes(term: Term, feature: Feature) -> tuple[Term, float, float]:
    """The term with its bounds in codes, and the slope and intercept that give its value from that operand."""
    if term.operand.is_indicator or not isinstance(feature, NumericFeature):
        return term, term.weight, 0.0
    scale, offset = feature.scale or 1.0, feature.offset or 0.0
    low, high = code(feature, np.array([term.operand.low, term.operand.high])).tolist()
    if low == int16.MOST or high == -int16.MOST:  # no code reaches the clamp, so the term is constant
        return term.model_copy(update={"low": None, "high": None}), 0.0, term.weight * term.operand.clamp(offset)
    if low == -int16.MOST or high == int16.MOST:  # a bound that no code reaches is left out
        bounds = {"low": None if low == -int16.MOST else low, "high": None if high == int16.MOST else high}
        return term.model_copy(update=bounds), term.weight * scale, term.weight * offset
    # A ramp keeps its two levels, even if it is narrower than one code.
    high = max(high, low + 1)
    slope = term.weight * (term.operand.high - term.operand.low) / (high - low)
    return term.model_copy(update={"low": low, "high": high}), slope, term.weight * term.operand.low - slope * low


@dataclass(frozen=True)
class CodedSum:
    """`intercept + slopes @ operands`, where the operands are those of `terms`, in codes."""

    terms: list[Term]
    slopes: Floats
    intercept: float
    typical: Floats  # value of each operand
    spreads: Floats

    @classmethod
    def of(cls, terms: Sequence[Term], features: Sequence[Feature]) -> Self:
        """`features` are the coded ones."""
        parts = [_over_codes(term, features[term.feature]) for term in terms]
        coded = [term for term, _, _ in parts]
        fills = [0.0 if term.operand.is_indicator else getattr(features[term.feature], "fill", 0.0) for term in coded]
        return cls(
            terms=coded,
            slopes=np.array([slope for _, slope, _ in parts]),
            intercept=math.fsum(intercept for _, _, intercept in parts),
            typical=np.array([term.operand.clamp(fill) for term, fill in zip(coded, fills, strict=True)]),
            spreads=np.array([term.operand.spread(features[term.feature]) for term in coded]),
        )

    @property
    def largest(self) -> Floats:
        """The greatest magnitude of each operand."""
        return np.array([int16.largest(term.operand) for term in self.terms], float)

    def whole_weights(self, factor: float) -> Floats:
        """The slopes times a factor, as whole float32 values."""
        return np.round(factor * self.slopes).astype(np.float32).astype(float)

    def drift(self, factor: float) -> float:
        """What rounding those weights adds to the sum of a typical row."""
        return float((self.whole_weights(factor) - factor * self.slopes) @ self.typical)

    def rounding_error(self, factor: float) -> float:
        """How far rounding them moves the sum from row to row, as a share of its terms' size."""
        errors = self.whole_weights(factor) / factor - self.slopes
        return float(np.linalg.norm(errors * self.spreads) / np.linalg.norm(self.slopes * self.spreads))

    def with_weights(self, weights: Floats) -> list[Term]:
        pairs = zip(self.terms, weights.tolist(), strict=True)
        return [term.model_copy(update={"weight": weight}) for term, weight in pairs if weight]

"""The C header of a model with floating-point inputs."""

from treeforge_exporters.code.c.header import Header, function
from treeforge_schemas import Model
from treeforge_schemas.float32 import decimal, to_float32

FLOAT_CHECKS = """\
#include <float.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__ == 1
#error "This model reads NaN as missing: add -fno-finite-math-only."
#endif
#if defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2)
#error "Excess precision would move this model's thresholds: on 32-bit x86, add -msse2 -mfpmath=sse."
#endif
"""

DOUBLE_CHECKS = """\
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(_M_FP_FAST)
#error "This model's sums must be added in order: compile without -ffast-math."
#endif
#if DBL_MANT_DIG < 53
#error "This model needs a 64-bit double: train with --max-terms 1, or use treeforge quantize."
#endif
"""

# exp(-a) is exp(-a / 256) squared eight times. Past a = 128 the smaller probability is below every float32, and up to
# there ten terms of the series give it to seven digits.
LOGISTIC = """\
const double size = log_odds < 0 ? -log_odds : log_odds;
const double step = (size > 128 ? 128 : size) / 256;
double odds = 1;
for (int k = 10; k > 0; k--) {
    odds = 1 - odds * step / k;
}
for (int k = 0; k < 8; k++) {
    odds *= odds;
}
out[log_odds > 0] = (float)(1 / (1 + odds));
out[!(log_odds > 0)] = (float)(odds / (1 + odds));"""


class FloatHeader(Header):
    wide, probability_type, missing_name = "double", "float", "NaN"

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model, name)
        self.element = "double" if model.takes_doubles else "float"

    def narrow_literal(self, value: float) -> str:
        return f"{decimal(value)}f"

    def literal(self, value: float) -> str:
        return f"(double){decimal(value)}f" if to_float32(value) == value else repr(value)

    def probability(self, value: float) -> str:
        return self.narrow_literal(value)

    def value(self, feature: int) -> str:
        x = super().value(feature)
        if not self.model.takes_doubles:
            return x
        origin = self.model.features[feature].reading.origin
        return f"(float)({x} {'+' if origin < 0 else '-'} {abs(origin)!r})" if origin else f"(float){x}"

    def marks(self, feature: int) -> list[float]:
        return self.model.features[feature].reading.missing_values

    def support(self) -> str:
        model = self.model
        checks = FLOAT_CHECKS + (DOUBLE_CHECKS if model.terms or model.scored or model.takes_doubles else "")
        return (
            f"{checks}\nstatic inline int {self.name}_is_missing({self.element} value) {{ return value != value; }}\n"
        )

    def logistic(self) -> str:
        signature = f"void {self.name}_logistic(double log_odds, float *out)"
        return function("The probabilities of the two classes, without a library.", signature, *LOGISTIC.split("\n"))

    def score_note(self) -> str:
        return f"The log odds of {self.classes[1]}." if self.classes else "The number predicted for one row."

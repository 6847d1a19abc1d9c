"""The C header of a quantized model: int16 inputs, int32 sums, and no floating point."""

import math

from treeforge_exporters import wording
from treeforge_exporters.code.c.header import Header, comment, function
from treeforge_schemas import Model, NumericFeature, int16
from treeforge_schemas.float32 import decimal

# Fractions are held in parts of 2^30. exp(-size * scale) is the product of one factor for each bit of size. The long
# division gives 20 bits of odds / (1 + odds), four more than a probability keeps.
LOGISTIC = f"""\
uint32_t size = points < 0 ? (uint32_t)-points : (uint32_t)points;
uint32_t odds = UINT32_C(1) << 30, share = 0;
for (unsigned bit = 0; size && odds; bit++, size >>= 1) {{
    if (size & 1) {{
        odds = bit < sizeof factors / sizeof *factors ? (uint32_t)((uint64_t)odds * factors[bit] >> 30) : 0;
    }}
}}
const uint32_t whole = (UINT32_C(1) << 30) + odds;
for (int bit = 0; bit < 20; bit++) {{
    odds <<= 1;
    share = 2 * share + (odds >= whole);
    odds -= odds >= whole ? whole : 0;
}}
const uint16_t less = (uint16_t)((share - (share >> 16) + 8) >> 4);
out[points > 0] = (uint16_t)({int16.CERTAIN}u - less);
out[points <= 0] = less;"""


class IntegerHeader(Header):
    element, wide, probability_type = "int16_t", "int32_t", "uint16_t"
    probability_unit = f", in parts of {int16.CERTAIN},"
    own = (*Header.own, "ROUND", "CODE", "SCORE_SCALE", "SCORE_OFFSET", "FROM")

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model, name)
        self.missing_name = f"{self.prefix}_MISSING"

    def literal(self, value: float) -> str:
        return str(int(value))

    def narrow_literal(self, value: float) -> str:
        return self.literal(value)

    def probability(self, value: float) -> str:
        return f"{round(value * int16.CERTAIN)}u"

    def support(self) -> str:
        name, prefix, most, missing = self.name, self.prefix, int16.MOST, self.missing_name
        macros = [self._code_macro(i, f) for i, f in enumerate(self.model.features) if isinstance(f, NumericFeature)]
        return f"""\
#include <stdint.h>

#define {missing} ({-most} - 1)

static inline int {name}_is_missing(int16_t value) {{ return value == {missing}; }}

/* Each number in x is the code (reading - offset) / scale, rounded half up, and saturated at -{most} and {most}.
   Every scale is a power of two. No input can make a sum overflow.
   With integer readings, shift them to the scale, subtract offset / scale, and pass the result through this: */
static inline int16_t {name}_saturate(int32_t code)
{{
    return (int16_t)(code > {most} ? {most} : code < -{most} ? -{most} : code);
}}

/* Otherwise write x[COLUMN] = {name}_code_column(reading). These macros evaluate the reading several times,
   and give {missing} for NaN. They alone need more than integer arithmetic, and only where you use them. */
#define {prefix}_ROUND(u) ((u) >= 0 ? ((int32_t)((u) * 2.0f) + 1) / 2 : -(((int32_t)((u) * -1.9999999f) + 1) / 2))
#define {prefix}_CODE(u, zero) ((u) != (u) ? (int16_t){missing} \\
    : {name}_saturate((u) > 1e9f ? INT32_MAX : (u) < -1e9f ? -INT32_MAX : {prefix}_ROUND(u) - (int32_t)(zero)))
{self._origin_macro()}{"".join(macros)}{self._score_macros()}"""

    def _origin_macro(self) -> str:
        if not any(feature.reading.origin for feature in self.model.features):
            return ""
        check = "(void)sizeof(char[sizeof(double) >= 8 ? 1 : -1])"
        return (
            "/* A column with an origin needs a 64-bit double here. Without one, work its code out in integers. */\n"
            f"#define {self.prefix}_FROM(origin, reading) ({check}, (double)(reading) - (origin))\n"
        )

    def _code_macro(self, index: int, feature: NumericFeature) -> str:
        origin, offset = feature.reading.origin, feature.offset or 0
        x = f"(float){self.prefix}_FROM({origin!r}, reading)" if origin else "(float)(reading)"
        code = f"{self.prefix}_CODE({x} / {feature.scale!r}f, {feature.zero}L)"
        if marks := [f"{x} == {decimal(mark)}f" for mark in feature.reading.missing_values]:
            code = f"({' || '.join(marks)} ? (int16_t){self.missing_name} : {code})"
        note = comment(f"scale {feature.scale!r}, offset {origin + offset!r}")
        return f"{note}\n#define {self.name}_code{self.suffix(index)}(reading) {code}\n"

    def _score_macros(self) -> str:
        output = self.model.output
        macros = f"\n#define {self.prefix}_SCORE_SCALE {output.scale!r}\n"
        return f"{macros}#define {self.prefix}_SCORE_OFFSET ({output.offset!r})\n" if self.model.scored else ""

    def logistic(self) -> str:
        factors = [round(2**30 * math.exp(-self.model.output.scale * 2**bit)) for bit in range(31)]
        rows = wording.wrap((f"{factor}u," for factor in factors[: sum(map(bool, factors)) + 1]), 100)
        table = ["static const uint32_t factors[] = {", *(f"    {row}" for row in rows), "};"]
        signature = f"void {self.name}_logistic(int32_t points, uint16_t *out)"
        return function("The probabilities of the two classes, in integers.", signature, *table, *LOGISTIC.split("\n"))

    def score_note(self) -> str:
        if self.classes:
            return f"Times {self.prefix}_SCORE_SCALE, this is the log odds of {self.classes[1]}."
        return f"Times {self.prefix}_SCORE_SCALE, plus {self.prefix}_SCORE_OFFSET, this is the number predicted."

"""The C header of a quantized model: int16 inputs, int32 sums, and no floating point."""

from treeforge_exporters.code.c_float import C, comment
from treeforge_schemas import NumericFeature, int16

CERTAIN = 65_535


class IntegerC(C):
    element, wide, chance = "int16_t", "int32_t", "uint16_t"
    chance_unit = f", in parts of {CERTAIN},"
    own = (*C.own, "ROUND", "CODE")

    @property
    def missing(self) -> str:
        return f"{self.prefix}_MISSING"

    def literal(self, value: float) -> str:
        return str(int(value))

    def widened(self, value: float) -> str:
        return self.literal(value)

    def probability(self, value: float) -> str:
        return f"{round(value * CERTAIN)}u"

    def support(self) -> str:
        name, prefix, most = self.name, self.prefix, int16.MOST
        scales = "".join(
            f"{comment(f'scale {f.scale!r}, offset {f.offset!r}')}\n"
            f"#define {name}_code{position.removeprefix(prefix).lower()}(reading) "
            f"{prefix}_CODE((reading) / {f.scale!r}f, {f.zero}L)\n"
            for position, f in zip(self.positions, self.model.features, strict=True)
            if isinstance(f, NumericFeature) and f.scale
        )
        return f"""\
#include <stdint.h>

#define {self.missing} ({-most} - 1)

static inline int {name}_is_missing(int16_t value) {{ return value == {self.missing}; }}

/* Each number in x is the code (reading - offset) / scale, rounded half up, and saturated at -{most} and {most}.
   Every scale is a power of two. No input can make a sum overflow.
   With integer readings, shift them to the scale, subtract offset / scale, and pass the result through this: */
static inline int16_t {name}_saturate(int32_t code)
{{
    return (int16_t)(code > {most} ? {most} : code < -{most} ? -{most} : code);
}}

/* Otherwise write x[COLUMN] = {name}_code_column(reading). These macros evaluate the reading several times,
   and give {self.missing} for NaN. They alone need more than integer arithmetic, and only where you use them. */
#define {prefix}_ROUND(u) ((u) >= 0 ? ((int32_t)((u) * 2.0f) + 1) / 2 : -(((int32_t)((u) * -1.9999999f) + 1) / 2))
#define {prefix}_CODE(u, zero) ((u) != (u) ? (int16_t){self.missing} \\
    : {name}_saturate((u) > 1e9f ? INT32_MAX : (u) < -1e9f ? -INT32_MAX : {prefix}_ROUND(u) - (int32_t)(zero)))
{scales}"""

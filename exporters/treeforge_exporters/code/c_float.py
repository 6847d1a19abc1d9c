"""The C header of a model with float inputs."""

import re
from collections.abc import Sequence

from treeforge_exporters import wording
from treeforge_exporters.code.syntax import Syntax, joined
from treeforge_exporters.names import Namespace, identifier
from treeforge_schemas import Linear, Model, Threshold, digest
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import decimal

STANDARD_MACROS = [
    *(
        f"{kind}_{end}"
        for kind in ("CHAR", "DBL", "FLT", "INT", "LINE", "LONG", "NAME", "PATH", "RAND", "SIZE")
        for end in ("MIN", "MAX")
    ),
    *("EXIT_SUCCESS", "EXIT_FAILURE", "SEEK_SET", "SEEK_END", "M_E", "M_PI"),
]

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


def comment(text: object) -> str:
    """A comment that `text` can neither end, nest nor continue with a trigraph."""
    return "/* " + re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible(text)) + " */"


def string(text: object) -> str:
    plain = range(0x20, 0x7F)
    return '"' + "".join(chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in str(text).encode()) + '"'


def enum(title: str, entries: Sequence[tuple[str, object]], count: str | None = None) -> str:
    lines = [f"    {constant} = {i}, {comment(text)}" for i, (constant, text) in enumerate(entries)]
    if count:
        lines.append(f"    {count} = {len(entries)}")
    return "\n".join([comment(title), "enum {", *lines, "};\n"])


class C(Syntax):
    element, wide, chance = "float", "double", "float"  # the types of an input, a sum and a probability
    chance_unit = ""
    own: tuple[str, ...] = ("N_FEATURES", "N_CLASSES", "MISSING")

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(model)
        self.name, self.prefix = name, name.upper()
        claim = Namespace(STANDARD_MACROS + [f"{self.prefix}_{part}" for part in self.own]).claim

        def constant(prefix: str, text: object, fallback: str) -> str:
            return claim(f"{prefix}_{identifier(text, fallback)}".upper())

        self.positions = [constant(name, f.name, f"feature_{i}") for i, f in enumerate(model.features)]
        self.classes = [constant(f"{name}_class", label, str(i)) for i, label in enumerate(model.classes)]
        self.codes = [
            {level: constant(position, level, str(code)) for code, level in enumerate(wording.levels_of(model, i))}
            for i, position in enumerate(self.positions)
        ]

        summed = {t.feature for split in model.splits if isinstance(split, Linear) for t in split.terms if not t.levels}
        self.locals = {i: "v" + self.positions[i].removeprefix(self.prefix).lower() for i in sorted(summed)}

    @property
    def missing(self) -> str:
        return "NaN"

    def above(self, split: Threshold) -> list[str]:
        x, threshold = f"x[{self.positions[split.feature]}]", self.literal(split.threshold)
        return [f"{x} > {threshold}", *([f"|| {self.name}_is_missing({x})"] if split.missing == "yes" else [])]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        tests = [f"x[{self.positions[feature]}] == ({self.element}){self.codes[feature][level]}" for level in levels]
        return joined("||", tests) or ["((void)x, 0)"]

    def filled(self, feature: int, fill: float) -> str:
        return self.locals[feature]

    def literal(self, value: float) -> str:
        return f"{decimal(value)}f"

    def widened(self, value: float) -> str:
        return f"(double){self.literal(value)}"

    def probability(self, value: float) -> str:
        return self.literal(value)

    def indicator(self, condition: list[str]) -> str:
        return f"({self.wide})({' '.join(condition)})"

    def product(self, weight: float, operand: str) -> str:
        return operand if weight == 1 else f"{self.widened(weight)} * {operand}"

    def exceeds(self, split: Linear) -> list[str]:
        return [*self.total(split), f"> {self.widened(split.threshold)}"]

    def support(self) -> str:
        """What the tree's tests rely on: checks of the compiler, and small helpers."""
        is_missing = f"static inline int {self.name}_is_missing(float value) {{ return value != value; }}\n"
        has_sums = any(isinstance(split, Linear) for split in self.model.splits)
        return f"{FLOAT_CHECKS}{DOUBLE_CHECKS if has_sums else ''}\n{is_missing}"

    def declarations(self) -> str:
        """The numbers that sums read, each with its stand-in where it is missing."""
        lines = []
        for i, local in self.locals.items():
            x, fill = f"x[{self.positions[i]}]", self.literal(wording.numeric(self.model, i).fill)
            lines.append(
                f"    const {self.wide} {local} = ({self.wide})({self.name}_is_missing({x}) ? {fill} : {x});\n"
            )
        return "".join(lines)

    def enums(self) -> str:
        model = self.model
        features = list(zip(self.positions, (feature.name for feature in model.features), strict=True))
        classes = list(zip(self.classes, model.classes, strict=True))
        blocks = [enum(f"Positions in x. {self.missing} is a missing value.", features, f"{self.prefix}_N_FEATURES")]
        for position, codes in zip(self.positions, self.codes, strict=True):
            if codes:
                title = f"Values of x[{position}]. Any other counts as missing."
                blocks.append(enum(title, [(constant, level) for level, constant in codes.items()]))
        return "\n".join([*blocks, enum("Classes.", classes, f"{self.prefix}_N_CLASSES")])

    def header(self) -> str:
        model, name, n_classes = self.model, self.name, f"{self.prefix}_N_CLASSES"
        guard = f"TREEFORGE_{self.prefix}_{digest(model).upper()}_H"
        start = self.declarations() if model.splits else "    (void)x;\n"
        numbers = {node: number for number, node in enumerate(model.leaves)}
        class_names = "".join(f"    {string(label)},\n" for label in model.classes)
        table = "".join(
            f"        {{{', '.join(map(self.probability, leaf.probabilities))}}},\n" for leaf in model.leaves.values()
        )
        heading = "\n".join(map(comment, wording.heading(model)))
        return f"""\
{heading}
#ifndef {guard}
#define {guard}

{self.support()}
{self.enums()}
static const char *const {name}_class_names[{n_classes}] = {{
{class_names}}};

static inline const char *{name}_class_name(int label) {{ return {name}_class_names[label]; }}

/* The class of one row. */
static inline int {name}_predict(const {self.element} *x)
{{
{start}{self.body(lambda _, leaf: f"return {self.classes[leaf.label]}; {comment(wording.support(leaf))}")}
}}

/* The same tests again, giving the number of the row's leaf. */
static inline long {name}_leaf(const {self.element} *x)
{{
{start}{self.body(lambda node, _: f"return {numbers[node]};")}
}}

/* Writes the probability of each class{self.chance_unit} to out[0 .. {n_classes} - 1]. */
static inline void {name}_predict_proba(const {self.element} *x, {self.chance} *out)
{{
    static const {self.chance} table[{model.n_leaves}][{n_classes}] = {{
{table}    }};
    const {self.chance} *row = table[{name}_leaf(x)];
    for (int k = 0; k < {n_classes}; k++) {{
        out[k] = row[k];
    }}
}}

#endif
"""

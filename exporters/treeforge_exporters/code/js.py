"""One ES module with no dependency."""

import json

from treeforge_exporters import wording
from treeforge_exporters.code.syntax import Script, block, joined
from treeforge_schemas import CategoricalFeature, Model, Threshold, int16
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import decimal

RUNTIME = """\
/** The class of one row: an object or Map by column name, or an array in the order of FEATURES. */
export function predict(row) {
    return decide(read(row))[0];
}

/** The probability of each class, in the order of CLASSES. */
export function predictProba(row) {
    return PROBABILITIES[leaf(row)].map(f32);
}

/** The number of the row's leaf in the model. */
export function leaf(row) {
    return decide(read(row))[1];
}

/** Numbers rounded to float32 and categories as their levels. null, undefined, NaN and "" are missing. */
function read(row) {
    const byName = !Array.isArray(row) && !ArrayBuffer.isView(row);
    if (!byName && row.length !== FEATURES.length) {
        throw new RangeError(`expected ${FEATURES.length} values, got ${row.length}`);
    }
    const x = [];
    for (const i of USED) {
        const value = byName ? field(row, FEATURES[i]) : row[i];
        x[i] = i in LEVELS ? LEVELS[i].get(value) : %s;
    }
    return x;
}

function field(row, name) {
    if (row instanceof Map ? !row.has(name) : !(name in row)) {
        throw new TypeError(`the row has no ${name}; pass null if it is missing`);
    }
    return row instanceof Map ? row.get(name) : row[name];
}

function number(value) {
    const blank = value === null || value === undefined || (typeof value === "string" && !value.trim());
    if (!blank && typeof value !== "number" && isNaN(Number(value))) {
        throw new TypeError(`${value} is not a number`);
    }
    return blank ? NaN : f32(Number(value));
}

function fill(value, standIn) {
    return isNaN(value) ? standIn : value;
}
"""

CODE = f"""
/** A reading as the integer that the tree compares. */
function code(reading, [scale, offset]) {{
    return Math.max(-{int16.MOST}, Math.min({int16.MOST}, Math.floor(reading / scale + 0.5) - offset / scale));
}}
"""


def literal(value: object) -> str:
    """Text, a number or a boolean, in a form that is also safe inside a script element."""
    if isinstance(value, int) and abs(value) > 2**53:
        return f"{value}n"
    return json.dumps(value).replace("<", "\\u003c")


def comment(text: str) -> str:
    return "// " + visible(text).replace("<", "\\u003c")


class JavaScript(Script):
    def above(self, split: Threshold) -> list[str]:
        x = f"x[{self.positions[split.feature]}]"
        return [f"{x} > {self.literal(split.threshold)}", *([f"|| isNaN({x})"] if split.missing == "yes" else [])]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        return joined("||", [f"x[{self.positions[feature]}] === {literal(level)}" for level in levels]) or ["false"]


def _levels(feature: CategoricalFeature) -> str:
    """JavaScript tells true from 1, where the model does not."""
    codes = [*feature.codes.items()]
    codes += [(kind(key), code) for key, code in codes if key in (0, 1) for kind in (bool, int)]
    pairs = dict.fromkeys(f"[{literal(key)}, {literal(feature.levels[code])}]" for key, code in codes)
    return f"new Map([{', '.join(pairs)}])"


def render(model: Model, name: str) -> str:
    syntax = JavaScript(model)
    levels = [f"[{constant}]: {_levels(f)}" for constant, f in syntax.used if f.kind == "categorical"]
    scales = [f"[{constant}]: [{f.scale!r}, {f.offset!r}]" for constant, f in syntax.used if f.kind == "numeric"]
    probabilities = [f"{i}: [{', '.join(map(decimal, leaf.probabilities))}]" for i, leaf in model.leaves.items()]
    tree = syntax.body(
        lambda node, leaf: f"return [{literal(model.classes[leaf.label])}, {node}]; {comment(wording.support(leaf))}"
    )
    heading = "\n".join(map(comment, wording.heading(model)))
    positions = "".join(f"const {constant} = {i};\n" for i, constant in syntax.positions.items())
    runtime = RUNTIME % ("code(number(value), SCALES[i])" if model.quantized else "number(value)")
    coding = f"{CODE}\nconst SCALES = {block('{}', scales)};" if model.quantized else ""
    return f"""\
{heading}

export const FEATURES = {block("[]", [literal(feature.name) for feature in model.features])};
export const CLASSES = [{", ".join(map(literal, model.classes))}];

// Positions of the features that the tree reads.
{positions}
const f32 = Math.fround;

/** The class of a row, and the number of its leaf in the model. */
function decide(x) {{
{tree}
}}

{runtime}{coding}
const USED = {model.used_features};
const LEVELS = {block("{}", levels)};
const PROBABILITIES = {block("{}", probabilities)};
"""

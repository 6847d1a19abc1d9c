"""Run exported files on rows, as an application would."""

import importlib.util
import json
import math
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge_exporters.code.c_float import C
from treeforge_exporters.code.c_integer import CERTAIN, IntegerC
from treeforge_schemas import CategoricalFeature, Model, TreeforgeError, int16, limits
from treeforge_schemas.errors import visible

UNSEEN = "(a value unseen in training)"

C_HARNESS = """\
#include <stdio.h>

int main(int argc, char **argv)
{{
    float raw[{features}], out[1 + {classes}];
    {element} x[{features}];
    static {chance} chances[{room}];
    FILE *rows = fopen(argv[1], "rb"), *answers = fopen(argv[2], "wb");
    if (argc != 3 || !rows || !answers) return 1;
    while (fread(raw, sizeof raw, 1, rows) == 1) {{
        {reading}
        out[0] = (float){name}_predict(x);
        {name}_predict_proba(x, chances);
        for (int k = 0; k < {classes}; k++) out[1 + k] = (float)chances[k] / {certain}.0f;
        fwrite(out, sizeof out, 1, answers);
    }}
    return fclose(answers);
}}
"""

JS_HARNESS = """\
import { readFileSync, writeFileSync } from "node:fs";
import { predict, predictProba } from "./model.mjs";

const [names, ...rows] = JSON.parse(readFileSync(process.argv[2], "utf8"), (_, v) => (v?.n ? Number(v.n) : v));
const answers = rows.map((row) => [predict(new Map(names.map((name, i) => [name, row[i]]))), predictProba(row)]);
const whole = (_, value) => (typeof value === "bigint" ? { n: String(value) } : value);
writeFileSync(process.argv[3], JSON.stringify(answers, whole));
"""


class Mismatch(TreeforgeError):
    """The file does not take this model's rows."""


class Answers(NamedTuple):
    labels: Ints  # positions in the model's classes; -1 for a label that it lacks
    probabilities: Floats


def cells(model: Model, columns: Floats) -> list[list[Any]]:
    """Each column as Python values. Rows without a level take turns at being missing and unseen."""
    result = []
    for feature, column in zip(model.features, columns, strict=True):
        values = column.tolist()
        if isinstance(feature, CategoricalFeature):
            values = [feature.levels[int(v)] if v == v else (None, UNSEEN)[row % 2] for row, v in enumerate(values)]
        result.append(values)
    return result


def positions(model: Model, labels: Sequence[Any]) -> Ints:
    position = {(type(label), label): i for i, label in enumerate(model.classes)}
    return np.array([position.get((type(label), label), -1) for label in labels])


def execute(command: Sequence[str | Path], failure: str, kind: type[TreeforgeError] = TreeforgeError) -> None:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise TreeforgeError(f"{failure}: the program {command[0]} is not installed.") from None
    if result.returncode:
        details = "\n".join(map(visible, result.stderr.splitlines()[:15]))
        raise kind(f"{failure} (exit status {result.returncode}).\n{details}".rstrip())


@contextmanager
def _running(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Mismatch(visible(f"{path} failed when run: {type(error).__name__}: {error}")) from None


def c_reading(model: Model, header: str, name: str) -> str:
    """Statements that fill x from raw. Those for an integer header use its own macros."""
    if not model.quantized:
        return f"for (int i = 0; i < {len(model.features)}; i++) x[i] = raw[i];"
    macros = iter(re.findall(rf"#define ({name}_code_\w+)\(", header))
    return "\n        ".join(
        f"x[{i}] = {next(macros, 'no_such_macro')}(raw[{i}]);"
        if feature.kind == "numeric"
        else f"x[{i}] = (int16_t)(raw[{i}] == raw[{i}] ? raw[{i}] : {int16.MISSING}.0f);"
        for i, feature in enumerate(model.features)
    )


def c_rows(model: Model, columns: Floats) -> Floats:
    """Rows without a level take turns at being missing and at having a code past the last."""
    rows = columns.T.copy()
    for i, feature in enumerate(model.features):
        if isinstance(feature, CategoricalFeature):
            rows[1::2, i] = np.nan_to_num(rows[1::2, i], nan=len(feature.levels))
    return rows


def run_c(model: Model, path: Path, columns: Floats, cc: str = "cc", cflags: str = "-O2") -> Answers:
    header, form = path.read_text("latin-1"), IntegerC if model.quantized else C
    found = re.search(rf"^[\w ]*\bint\s+(\w+)_predict\s*\(\s*const\s+{form.element}\s*\*", header, re.MULTILINE)
    width = re.search(r"^\s*\w+_N_FEATURES = (\d+)$", header, re.MULTILINE)
    if not found or (width and int(width[1]) != len(model.features)):
        raise Mismatch(f"{path} has no int NAME_predict(const {form.element} *x) for {len(model.features)} features.")
    harness = C_HARNESS.format(
        name=found[1],
        element=form.element,
        chance=form.chance,
        certain=CERTAIN if model.quantized else 1,
        features=len(model.features),
        classes=len(model.classes),
        room=limits.CLASSES,
        reading=c_reading(model, header, found[1]),
    )
    with tempfile.TemporaryDirectory() as temporary:
        source, program, given, answers = (Path(temporary, f) for f in ("main.c", "main.exe", "rows", "answers"))
        source.write_text(harness)
        c_rows(model, columns).tofile(given)
        compile_line = [*shlex.split(cc), *shlex.split(cflags), "-include", str(path.resolve()), str(source)]
        execute([*compile_line, "-o", program], f"{path} did not compile", Mismatch)
        execute([program, given, answers], f"{path} failed when run", Mismatch)
        out = np.fromfile(answers, np.float32).reshape(columns.shape[1], -1)
    return Answers(out[:, 0].astype(int), out[:, 1:])


def run_js(model: Model, path: Path, columns: Floats) -> Answers:
    """Numbers that JSON cannot carry travel as {"n": text}."""
    rows = [
        [{"n": json.dumps(v)} if isinstance(v, float) and not math.isfinite(v) else v for v in row]
        for row in zip(*cells(model, columns), strict=True)
    ]
    with tempfile.TemporaryDirectory() as temporary:
        module, main, given, answers = (Path(temporary, f) for f in ("model.mjs", "main.mjs", "rows", "answers"))
        shutil.copyfile(path, module)
        main.write_text(JS_HARNESS)
        given.write_text(json.dumps([[feature.name for feature in model.features], *rows]))
        execute(["node", main, given, answers], f"{path} failed when run", Mismatch)
        labels, chances = zip(*json.loads(answers.read_bytes(), object_hook=lambda big: int(big["n"])), strict=True)
    return Answers(positions(model, labels), np.array(chances, float))


def run_python(model: Model, path: Path, columns: Floats) -> Answers:
    module: dict[str, Any] = {"__name__": "exported", "__file__": str(path)}
    names = [feature.name for feature in model.features]
    rows = list(zip(*cells(model, columns), strict=True))
    with _running(path):
        exec(compile(path.read_bytes(), path, "exec"), module)
        labels = [module["predict"](dict(zip(names, row, strict=True))) for row in rows]
        return Answers(positions(model, labels), np.array([module["predict_proba"](row) for row in rows]))


def run_onnx(model: Model, path: Path, columns: Floats) -> Answers:
    if not importlib.util.find_spec("onnxruntime"):
        raise TreeforgeError("Running ONNX needs onnxruntime: pip install onnxruntime")
    import onnxruntime

    from treeforge_exporters.onnx import input_names

    if all(feature.kind == "numeric" for feature in model.features):
        inputs: list[Any] = [np.ascontiguousarray(columns.T)]
    else:
        inputs = [
            column[:, None] if feature.kind == "numeric" else np.array([[text or ""] for text in texts], object)
            for feature, column, texts in zip(model.features, columns, cells(model, columns), strict=True)
        ]
    with _running(path):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        # A graph may treat a batch by its hardest row, so every other row goes alone.
        size, names = columns.shape[1], input_names(model)
        parts = [slice(k, k + 1) for k in range(0, size, 2)] + [slice(1, None, 2)] * (size > 1)
        feeds = ({name: np.ascontiguousarray(x[part]) for name, x in zip(names, inputs, strict=True)} for part in parts)
        results = [session.run(["label", "probabilities"], feed) for feed in feeds]
    order = np.argsort(np.concatenate([np.arange(size)[part] for part in parts]))
    labels, probabilities = (np.concatenate(pieces)[order] for pieces in zip(*results, strict=True))
    return Answers(positions(model, labels.tolist()), probabilities)

"""Run exported files on rows, as an application would."""

import importlib.util
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treeforge.dataset import Floats, Ints
from treeforge_schemas import CategoricalFeature, Model, TreeforgeError
from treeforge_schemas.errors import visible

UNSEEN = "\u00a0unseen"  # the reader trims such spaces, so no level starts with one

C_HARNESS = """\
#include <stdio.h>

int main(int argc, char **argv)
{{
    {element} x[{features}];
    float out[1 + {classes}];
    FILE *rows = fopen(argv[1], "rb"), *answers = fopen(argv[2], "wb");
    if (argc != 3 || !rows || !answers) return 1;
    while (fread(x, sizeof x, 1, rows) == 1) {{
        out[0] = (float){name}_predict(x);
        {name}_predict_proba(x, out + 1);
        fwrite(out, sizeof out, 1, answers);
    }}
    return fclose(answers);
}}
"""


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


def execute(command: Sequence[str | Path], failure: str) -> None:
    try:
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise TreeforgeError(f"{failure}: the program {command[0]} is not installed.") from None
    if result.returncode:
        details = "\n".join(map(visible, result.stderr.splitlines()[:15]))
        raise TreeforgeError(f"{failure} (exit status {result.returncode}).\n{details}".rstrip())


def run_c(model: Model, path: Path, columns: Floats, cc: str = "cc", cflags: str = "-O2") -> Answers:
    found = re.search(rb"\bint\s+(\w+)_predict\s*\(\s*const\s+(float|int16_t)\s*\*", path.read_bytes())
    if not found:
        raise TreeforgeError(f"{path} has no function int NAME_predict(const float *x).")
    rows = columns.T.copy()
    for i, feature in enumerate(model.features):
        if isinstance(feature, CategoricalFeature):
            rows[1::2, i] = np.nan_to_num(rows[1::2, i], nan=len(feature.levels))
    name, element = found[1].decode(), found[2].decode()
    with tempfile.TemporaryDirectory() as temporary:
        source, program, given, answers = (Path(temporary, f) for f in ("main.c", "main.exe", "rows", "answers"))
        sizes = {"features": len(model.features), "classes": len(model.classes)}
        source.write_text(C_HARNESS.format(name=name, element=element, **sizes))
        rows.tofile(given)
        compile_line = [*shlex.split(cc), *shlex.split(cflags), "-include", str(path.resolve()), str(source)]
        execute([*compile_line, "-o", program], f"{path} did not compile")
        execute([program, given, answers], f"{path} failed when run")
        out = np.fromfile(answers, np.float32).reshape(len(rows), -1)
    return Answers(out[:, 0].astype(int), out[:, 1:])


def run_python(model: Model, path: Path, columns: Floats) -> Answers:
    module: dict[str, Any] = {"__name__": "exported", "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec"), module)
    names = [feature.name for feature in model.features]
    rows = list(zip(*cells(model, columns), strict=True))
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
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    labels, probabilities = session.run(["label", "probabilities"], dict(zip(input_names(model), inputs, strict=True)))
    return Answers(positions(model, labels.tolist()), probabilities)

"""Run a JavaScript module under node."""

import json
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

from treeforge.verification.runners.common import Answers, Cells, answers_of, execute, rows_of
from treeforge_schemas import Model

# Numbers that JSON cannot carry travel as {"float": text} or {"int": text}.
HARNESS = """\
import { readFileSync, writeFileSync } from "node:fs";
import * as model from "./model.mjs";

const revive = (_, value) => (value?.float ? Number(value.float) : value);
const [functions, names, ...rows] = JSON.parse(readFileSync(process.argv[2], "utf8"), revive);
const outputs = Object.fromEntries(functions.map(([output, name]) => [output, rows.map((row) => model[name](row))]));
outputs.prediction = rows.map((row) => model.predict(new Map(names.map((name, i) => [name, row[i]]))));

function carry(_, value) {
    if (typeof value === "bigint") return { int: String(value) };
    return typeof value === "number" && !isFinite(value) ? { float: String(value) } : value;
}
writeFileSync(process.argv[3], JSON.stringify(outputs, carry));
"""


def _carried(cell: Any) -> Any:
    return {"float": json.dumps(cell)} if isinstance(cell, float) and not math.isfinite(cell) else cell


def _revived(value: dict[str, Any]) -> Any:
    return int(value["int"]) if "int" in value else float(value["float"]) if "float" in value else value


def run(model: Model, path: Path, cells: Cells, with_leaf: bool = True) -> Answers:
    functions = [("leaf", "leaf")] * with_leaf + [("score", "score")] * model.scored
    functions += [("probabilities", "predictProba")] * bool(model.classes)
    rows = [list(map(_carried, row)) for row in rows_of(cells)]
    with tempfile.TemporaryDirectory() as temporary:
        module, main, given, answers = (Path(temporary, f) for f in ("model.mjs", "main.mjs", "rows", "answers"))
        shutil.copyfile(path, module)
        main.write_text(HARNESS)
        given.write_text(json.dumps([functions, [feature.name for feature in model.features], *rows]))
        execute(["node", main, given, answers], f"{path} failed when run")
        return answers_of(model, json.loads(answers.read_bytes(), object_hook=_revived))

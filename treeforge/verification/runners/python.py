"""Run a Python module in this process."""

from pathlib import Path
from typing import Any

from treeforge.verification.runners.common import Answers, Cells, answers_of, rows_of, running
from treeforge_schemas import Model


def run(model: Model, path: Path, cells: Cells, with_leaf: bool = True) -> Answers:
    module: dict[str, Any] = {"__name__": "exported", "__file__": str(path)}
    names, rows = [feature.name for feature in model.features], rows_of(cells)
    wanted = {"leaf": with_leaf, "score": model.scored, "probabilities": bool(model.classes)}
    with running(path):
        exec(compile(path.read_bytes(), path, "exec"), module)
        module["probabilities"] = module.get("predict_proba")
        outputs = {output: list(map(module[output], rows)) for output in wanted if wanted[output]}
        predictions = [module["predict"](dict(zip(names, row, strict=True))) for row in rows]
        return answers_of(model, {"prediction": predictions, **outputs})

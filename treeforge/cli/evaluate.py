import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from treeforge.cli.groups import FORMAT, DataPath, Given, Target, with_groups
from treeforge.cli.output import ModelPath, aligned
from treeforge.cli.rows import labelled
from treeforge.evaluation import metrics
from treeforge.files import load
from treeforge.runtime.evaluator import evaluate
from treeforge_schemas import Model, counted
from treeforge_schemas.errors import visible

WIDEST_MATRIX = 30


def report_on(model: Model, data: Path, target: str | None, form: Given) -> dict[str, Any]:
    matrix = np.zeros((0, 0), int)
    for inputs, labels, classes in labelled(model, data, form, target):
        predicted, known = evaluate(model, inputs).labels, labels >= 0
        matrix = np.pad(matrix, (0, len(classes) - len(matrix)))
        matrix += metrics.confusion(labels[known], predicted[known], len(classes))
    return metrics.report(matrix, classes)


def describe(report: dict[str, Any]) -> str:
    names = [visible(entry["class"]) for entry in report["classes"]]
    scores = [
        [name, *(f"{entry[key]:.3f}" for key in ("precision", "recall", "f1")), f"{entry['rows']:,}"]
        for name, entry in zip(names, report["classes"], strict=True)
    ]
    matrix = [[name, *(f"{n:,}" for n in row)] for name, row in zip(names, report["confusion"], strict=True)]
    parts = [
        f"Accuracy {report['accuracy']:.1%} on {counted(report['rows'], 'row')}. Macro F1 {report['macro_f1']:.3f}.",
        aligned([["class", "precision", "recall", "F1", "rows"], *scores]),
        aligned([["actual \\ predicted", *names], *matrix])
        if len(names) <= WIDEST_MATRIX
        else "The confusion matrix is too wide to print; --json has it.",
    ]
    return "\n\n".join(parts)


@with_groups(form=FORMAT)
def command(
    model: ModelPath,
    data: DataPath,
    *,
    target: Target = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    form: Given,
) -> None:
    """Score a model on labelled rows."""
    report = report_on(load(model), data, target, form)
    print(json.dumps(report, ensure_ascii=False) if as_json else describe(report))

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from treeforge import metrics
from treeforge.cli.groups import FORMAT, DataPath, Given, with_groups
from treeforge.cli.output import ModelPath, aligned, notify
from treeforge.cli.rows import batches
from treeforge.files import load
from treeforge.tables.matching import labels_for
from treeforge.trees.routing import find_leaves, labels_at
from treeforge_schemas import Model, TreeforgeError, counted, limits, quoted
from treeforge_schemas.errors import visible

WIDEST_MATRIX = 30


def evaluate(model: Model, data: Path, target: str | None, form: Given) -> dict[str, Any]:
    position = {label: i for i, label in enumerate(model.classes)}
    matrix, skipped = np.zeros((0, 0), int), 0
    for table, columns in batches(model, data, form, [target] if target else []):
        classes, labels = labels_for(table, model, target)
        actual = np.array([position.setdefault(label, len(position)) for label in classes])
        if len(position) > 2 * limits.CLASSES:
            raise TreeforgeError(f"{table.source}: {quoted(target or model.target)} has too many values to be labels.")
        known = ~np.isnan(labels)
        predicted = labels_at(model, find_leaves(model, columns))[known]
        matrix = np.pad(matrix, (0, len(position) - len(matrix)))
        matrix += metrics.confusion(actual[labels[known].astype(int)], predicted, len(position))
        skipped += int((~known).sum())
    if not matrix.any():
        raise TreeforgeError(f"{data} has no row with a label.")
    if skipped:
        notify(f"Skipped {counted(skipped, 'row')} with no label.")
    if others := list(position)[len(model.classes) :]:
        notify(f"The model has no class {quoted(*others)}, so those rows count as errors.")
    return metrics.report(matrix, list(position))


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
    target: Annotated[str | None, typer.Option(metavar="COL", help="The labels, if named otherwise here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    form: Given,
) -> None:
    """Score a model on labelled rows."""
    report = evaluate(load(model), data, target, form)
    print(json.dumps(report, ensure_ascii=False) if as_json else describe(report))

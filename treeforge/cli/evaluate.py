import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from treeforge.cli.groups import FORMAT, ROLES, DataPath, Given, Target, with_groups
from treeforge.cli.methods import parse_costs
from treeforge.cli.output import ModelPath, aligned, check_output
from treeforge.cli.rows import labelled
from treeforge.evaluation import layout, plots
from treeforge.evaluation.figures import Answers
from treeforge.files import load
from treeforge.objectives.costs import cost_matrix
from treeforge.runtime.evaluator import Evaluation, evaluate
from treeforge.tables.selection import read_weights
from treeforge_schemas import Model, TreeforgeError, counted, quoted
from treeforge_schemas.errors import visible

if TYPE_CHECKING:
    from treeforge.evaluation.metrics import Outcomes

WIDEST_MATRIX = 30
WEIGHING = {name: ROLES[name] for name in ("weights", "counts")}


def outcomes_on(
    model: Model, data: Path, target: str | None, weighing: Given, form: Given
) -> tuple["Outcomes", list[Any]]:
    """The labelled rows with their answers, and the classes. Weights are scaled to add up to the number of rows."""
    from treeforge.evaluation.metrics import Outcomes

    parts, rows = [], 0.0
    for table, part in labelled(model, data, form, target):
        inputs, labels, classes = part
        counts = read_weights(table, weighing.get("counts"), whole=True) * (labels >= 0)
        weights, found = read_weights(table, weighing.get("weights")) * counts, evaluate(model, inputs)
        parts.append([array[weights > 0] for array in (found.leaves, found.totals, labels, weights)])
        rows += counts.sum()
    leaves, totals, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    if not len(labels):
        raise TreeforgeError(f"{data} has no labelled row whose weight is above 0.")
    if not model.scored:  # one row for each leaf and label, since probabilities for all rows could fill the memory
        _, first, alike = np.unique(leaves * len(classes) + labels, return_index=True, return_inverse=True)
        leaves, totals, labels = leaves[first], totals[first], labels[first]
        weights = np.bincount(alike, weights).astype(float)
    answers = Answers.of(Evaluation(model, leaves, totals))
    return Outcomes(labels, weights * (rows / weights.sum()), answers, len(classes)), classes


def about_classes(report: dict[str, Any]) -> str:
    lift = "" if report["top_decile_lift"] is None else f" The lift is that of {quoted(str(report['event']))}."
    return f"The commonest class here is {quoted(str(report['commonest_class']))}.{lift}"


def describe(report: dict[str, Any]) -> str:
    names = [visible(entry["class"]) for entry in report["classes"]]
    scores = [
        [name, *(f"{entry[key]:.3f}" for key in ("precision", "recall", "f1")), f"{entry['rows']:,.0f}"]
        for name, entry in zip(names, report["classes"], strict=True)
    ]
    matrix = [[name, *(f"{n:,.0f}" for n in row)] for name, row in zip(names, report["confusion"], strict=True)]
    parts = [
        f"Accuracy {report['accuracy']:.1%} on {counted(report['rows'], 'row')}. Macro F1 {report['macro_f1']:.3f}.",
        aligned(layout.against_baseline(report, "model")),
        f"{layout.note(report)}\n{about_classes(report)}",
        aligned([["class", "precision", "recall", "F1", "rows"], *scores]),
        aligned([["actual \\ predicted", *names], *matrix])
        if len(names) <= WIDEST_MATRIX
        else "The confusion matrix is too wide to print; --json has it.",
    ]
    return "\n\n".join(parts)


@with_groups(weighing=WEIGHING, form=FORMAT)
def command(
    model: ModelPath,
    data: DataPath,
    *,
    target: Target = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    cost: Annotated[
        list[str] | None,
        typer.Option(metavar="ACTUAL:PREDICTED=N", help="Also give the mean cost. Other errors cost 1. Repeatable."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw ROC and calibration curves, as .png, .svg or .pdf.")] = None,
    weighing: Given,
    form: Given,
) -> None:
    """Score a model on labelled rows."""
    from treeforge.evaluation import metrics

    costs = parse_costs(cost or [])
    check_output(plot, model, data)
    if plot:
        plots.check(plot)
    outcomes, classes = outcomes_on(load(model), data, target, weighing, form)
    report = metrics.report(outcomes, classes, cost_matrix(classes, costs) if costs else None)
    print(json.dumps(report, ensure_ascii=False) if as_json else describe(report))
    if plot:
        plots.curves(outcomes, classes, plot)

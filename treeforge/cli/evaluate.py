import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import typer

from treeforge.cli.groups import FORMAT, ROLES, DataPath, Given, Target, with_groups
from treeforge.cli.methods import parse_costs
from treeforge.cli.output import ModelPath, aligned, check_output
from treeforge.cli.rows import labelled
from treeforge.data.arrays import Floats
from treeforge.evaluation import layout, plots
from treeforge.evaluation.figures import Answers
from treeforge.files import load
from treeforge.objectives.costs import cost_matrix
from treeforge.runtime.evaluator import Evaluation, evaluate
from treeforge.tables.weighing import Weighing
from treeforge_schemas import Model, TreeforgeError, counted, quoted
from treeforge_schemas.errors import visible

if TYPE_CHECKING:
    from treeforge.evaluation.metrics import Outcomes

WIDEST_MATRIX = 30
WEIGHING = {name: ROLES[name] for name in ("weights", "counts")}


class Judged(NamedTuple):
    """The labelled rows of a file, with their answers. Weights are scaled to add up to the number of rows."""

    found: Evaluation
    actual: Floats
    weights: Floats
    classes: list[Any]


def judged(model: Model, data: Path, target: str | None, roles: Given, form: Given) -> Judged:
    parts, rows, weighing = [], 0.0, Weighing(roles.get("weights"), roles.get("counts"))
    for table, part in labelled(model, data, form, target):
        weights, counts = (column * part.known for column in weighing.read(table))
        found = evaluate(model, part.inputs)
        parts.append([array[weights > 0] for array in (found.leaves, found.totals, part.actual, weights)])
        rows += float(counts.sum())
    leaves, totals, actual, weights = map(np.concatenate, zip(*parts, strict=True))
    if not len(actual):
        raise TreeforgeError(f"{data} has no labelled row whose weight is above 0.")
    return Judged(Evaluation(model, leaves, totals), actual, weights * (rows / weights.sum()), part.classes)


def outcomes_of(rows: Judged) -> Outcomes:
    from treeforge.evaluation.metrics import Outcomes

    found, labels, weights = rows.found, rows.actual.astype(np.intp), rows.weights
    if not found.model.scored:  # one row for each leaf and label, since probabilities for all could fill the memory
        _, first, alike = np.unique(found.leaves * len(rows.classes) + labels, return_index=True, return_inverse=True)
        found, labels = Evaluation(found.model, found.leaves[first], found.totals[first]), labels[first]
        weights = np.bincount(alike, weights).astype(float)
    return Outcomes(labels, weights, Answers.of(found), len(rows.classes))


def describe_numbers(report: dict[str, Any]) -> str:
    r2, rmse = (layout.cell(report, key) for key in ("r2", "rmse"))
    bias = f"On average the model predicts {abs(report['bias']):.3g} too {'much' if report['bias'] > 0 else 'little'}."
    table = aligned(layout.against_baseline(report, "model"))
    return f"R2 {r2} on {counted(report['rows'], 'row')}. RMSE {rmse}.\n\n{table}\n\n{layout.note(report)} {bias}"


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
    plot: Annotated[
        Path | None, typer.Option(help="Draw ROC and calibration curves, or residuals, as .png, .svg or .pdf.")
    ] = None,
    weighing: Given,
    form: Given,
) -> None:
    """Score a model on labelled rows."""
    from treeforge.evaluation import metrics, residuals

    costs = parse_costs(cost or [])
    check_output(plot, model, data)
    if plot:
        plots.check(plot)
    if not (tree := load(model)).classes and costs:
        raise TreeforgeError(f"{model} predicts a number, so it takes no --cost.")
    rows = judged(tree, data, target, weighing, form)
    if tree.classes:
        outcomes = outcomes_of(rows)
        report = metrics.report(outcomes, rows.classes, cost_matrix(rows.classes, costs) if costs else None)
        text, draw = describe(report), partial(plots.curves, outcomes, rows.classes)
    else:
        report = residuals.report(errors := residuals.Residuals(rows.actual, rows.found.scores, rows.weights))
        text, draw = describe_numbers(report), partial(plots.residuals, errors, tree.target)
    print(json.dumps(report, ensure_ascii=False) if as_json else text)
    if plot:
        draw(plot)

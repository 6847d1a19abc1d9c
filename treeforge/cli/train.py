import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from treeforge.cli import running
from treeforge.cli.groups import FORMAT, PLAN, ROLES, DataPath, Given, Seed, with_groups
from treeforge.cli.methods import METHOD_OPTIONS, ClassWeights, Method, parse_class_weights, parse_options
from treeforge.cli.output import aligned, check_output, notices, notify, reporter
from treeforge.data.dataset import Dataset
from treeforge.data.sample import ClassWeight
from treeforge.evaluation import layout, plots
from treeforge.evaluation.figures import FIGURES_AND_BASELINES
from treeforge.files import descriptor, save, write
from treeforge.inducers import DEFAULT
from treeforge.inducers.monitor import Monitor
from treeforge.tables import read_dataset
from treeforge.training import options_for, train
from treeforge_exporters import wording
from treeforge_exporters.report import text
from treeforge_schemas import Model, TreeforgeError, quoted

MOST_RULES_SHOWN = 40
CROSS_VALIDATION = PLAN | {
    "folds": (int, typer.Option("--cv", min=2, metavar="K", help="Also estimate the figures on new rows, by K folds."))
}


def cross_validated(data: Dataset, method: str, options: Given, weights: ClassWeight, plan: Given) -> tuple[Given, str]:
    """The figures for the model's record, and a report on them."""
    from treeforge.evaluation import validation
    from treeforge.evaluation.contenders import Contender

    fits = validation.cross_validate({"": data}, [Contender("", method, options, weights)], validation.Plan(**plan))
    summary = validation.summarise(validation.require_all(fits))
    accuracy, f1, r2, rmse, leaves = (layout.cell(summary, k) for k in ("accuracy", "macro_f1", "r2", "rmse", "leaves"))
    recorded = {key: float(f"{value:.6g}") for key in FIGURES_AND_BASELINES if (value := summary[key]) is not None}
    first, second = (f"accuracy {accuracy}%", f"macro F1 {f1}") if data.classes else (f"R2 {r2}", f"RMSE {rmse}")
    folds = f"{len(fits)} folds{' of the sample' * bool(data.reread)}"
    sentence = f"Cross-validated {first} over {folds}; {second}; {leaves} leaves."
    table = aligned(layout.against_baseline(summary, "cross-validated"))
    return {"folds": len(fits)} | recorded, f"{sentence}\n\n{table}\n\n{layout.note(summary)}"


def on_training_rows(model: Model) -> str:
    figures, counts = model.training.figures or {}, model.nodes[0].counts
    if model.classes:
        commonest = quoted(str(model.classes[counts.index(max(counts))]))
        ranking = f" and AUC {figures['auc']:.3f}" if "auc" in figures else ""
        baseline = f"Always answering {commonest} scores {figures['baseline_accuracy']:.1%}"
        return f"Training accuracy {figures['accuracy']:.1%}{ranking}.\n{baseline} on the training rows."
    rmse, baseline = (wording.rough(figures[key]) for key in ("rmse", "baseline_rmse"))
    r2 = f"R2 {figures['r2']:z.3f} and " if "r2" in figures else ""
    return f"Training {r2}RMSE {rmse}.\nAlways answering the mean has an RMSE of {baseline} on the training rows."


@with_groups(roles=ROLES, plan=CROSS_VALIDATION, options=METHOD_OPTIONS, form=FORMAT)
def command(
    data: DataPath,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")] = Path("model.json"),
    method: Method = DEFAULT,
    seed: Seed = 0,
    class_weight: ClassWeights = None,
    history: Annotated[Path | None, typer.Option(help="Write each generation's best fitness, as CSV.")] = None,
    history_plot: Annotated[Path | None, typer.Option(help="Draw it, as .png, .svg or .pdf.")] = None,
    options: Given,
    plan: Given,
    roles: Given,
    form: Given,
) -> None:
    """Train a tree on a table, save it and print its rules."""
    options_for(method, options := parse_options(options))
    weights, monitor = parse_class_weights(class_weight), Monitor()
    if (about_folds := [*plan, *sorted({"groups", "time"} & set(roles))]) and "folds" not in plan:
        raise TreeforgeError(f"--{about_folds[0]} is for cross-validation. Add --cv K.")
    check_output(output, data)
    for extra in (history, history_plot):
        check_output(extra, data, output)
    if history_plot:
        plots.check(history_plot)

    def work(progress: running.Progress) -> tuple[Model, list[str]]:
        monitor.on_progress = progress
        dataset = read_dataset(data, notify, sample=True, on_progress=monitor.sampled, **roles, **form)
        estimate = cross_validated(dataset, method, options, weights, plan | {"seed": seed}) if plan else None
        with notices():
            model = train(dataset, method, seed=seed, class_weight=weights, monitor=monitor, **options)
        if estimate:
            model = model.changed(training=model.training.model_copy(update={"cross_validation": estimate[0]}))
        return model, [
            f"{wording.size(model)}. {on_training_rows(model)}",
            *(estimate[1:] if estimate else ()),
        ]

    model, results = running.run("Training", work)
    save(model, output)
    if history:
        write(history, "generation,best_fitness\n" + "".join(f"{i},{v:.7g}\n" for i, v in enumerate(monitor.history)))
    if history_plot:
        plots.history({method: monitor.history}, history_plot)
    path, header = (shlex.quote(str(name)) for name in (output, output.with_suffix(".h")))
    shown = model.n_leaves <= MOST_RULES_SHOWN or not sys.stdout.isatty()
    report, saved = reporter(output), f"Saved {output}. Export it with: treeforge export {path} --to c -o {header}"
    report(f"\n{text.listing(model)}" if shown else f"\nRead the rules with: treeforge show {path}\n")
    report("\n".join([*results, *[saved] * (descriptor(output) is None)]))

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from treeforge.cli import running
from treeforge.cli.groups import FORMAT, ROLES, DataPath, Given, Seed, method_options, with_groups
from treeforge.cli.output import check_output, notify
from treeforge.dataset import ClassWeight, Dataset
from treeforge.files import save
from treeforge.inducers import DEFAULT, INDUCERS
from treeforge.monitor import Monitor
from treeforge.tables import read_dataset
from treeforge.training import options_for, train
from treeforge.trees.routing import find_leaves, labels_at
from treeforge_exporters import export, wording
from treeforge_schemas import Model, TreeforgeError, quoted

ClassWeights = Annotated[
    list[str] | None,
    typer.Option(metavar="balanced|CLASS=W", help="Weigh all classes equally, or one class by W. Repeatable."),
]
MOST_RULES_SHOWN = 40


def parse_class_weights(texts: list[str] | None) -> ClassWeight:
    if not texts or texts == ["balanced"]:
        return "balanced" if texts else None
    try:
        return {label: float(weight) for label, weight in (text.rsplit("=", 1) for text in texts)}
    except ValueError:
        raise TreeforgeError(f"--class-weight takes balanced or CLASS=WEIGHT, not {quoted(*texts)}.") from None


@with_groups(options=method_options(), roles=ROLES, form=FORMAT)
def command(
    data: DataPath,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")] = Path("model.json"),
    method: Annotated[str, typer.Option(metavar="|".join(INDUCERS), help="How to find the tree.")] = DEFAULT,
    seed: Seed = 0,
    class_weight: ClassWeights = None,
    options: Given,
    roles: Given,
    form: Given,
) -> None:
    """Train a tree on a table, save it and print its rules."""
    options_for(method, options)
    weights = parse_class_weights(class_weight)
    check_output(output, data)
    running.cache_kernels()

    def work(progress: running.Progress) -> tuple[Dataset, Model]:
        dataset = read_dataset(data, notify, **roles, **form)
        monitor = Monitor(progress)
        return dataset, train(dataset, method, seed=seed, class_weight=weights, monitor=monitor, **options)

    dataset, model = running.run("Training", work)
    save(model, output)
    path = shlex.quote(str(output))
    shown = model.n_leaves <= MOST_RULES_SHOWN or not sys.stdout.isatty()
    print(f"\n{export(model, 'rules')!s}" if shown else f"\nRead the rules with: treeforge show {path}\n")
    right = labels_at(model, find_leaves(model, dataset.columns_for(model))) == dataset.labels
    print(f"{wording.size(model)}. Training accuracy {right @ dataset.weights / dataset.weights.sum():.1%}.")
    header = shlex.quote(str(output.with_suffix(".h")))
    print(f"Saved {output}. Export it with: treeforge export {path} --to c -o {header}")

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from treeforge.cli.groups import FORMAT, Given, Target, with_groups
from treeforge.cli.output import ModelPath, aligned, check_output
from treeforge.cli.rows import whole
from treeforge.files import load, save
from treeforge.quantization import quantize_columns
from treeforge.runtime.routing import find_leaves, labels_at
from treeforge_schemas import NumericFeature, counted
from treeforge_schemas.errors import visible

LISTED_ROWS = 20


@with_groups(form=FORMAT)
def command(
    model: ModelPath,
    *,
    data: Annotated[Path, typer.Option(help="Typical rows. With their labels, accuracy is reported too.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to save it; by default MODEL-int16.json.")
    ] = None,
    target: Target = None,
    form: Given,
) -> None:
    """Make a model whose C export takes int16 inputs and needs no floating point."""
    output = output or model.with_name(f"{model.stem}-int16.json")
    check_output(output, model, data)
    tree = load(model)
    columns, labels, _ = whole(tree, data, form, target, needs_labels=False)
    quantized = quantize_columns(tree, columns)
    save(quantized, output)
    used = [feature for i in tree.used_features if isinstance(feature := quantized.features[i], NumericFeature)]
    if used:
        print("A column's code is (reading - offset) / scale, rounded half up and saturated.\n")
        print(
            aligned([["column", "scale", "offset"], *([visible(f.name), repr(f.scale), repr(f.offset)] for f in used)])
        )
    before, after = (labels_at(one, find_leaves(one, columns)) for one in (tree, quantized))
    changed = np.flatnonzero(before != after) + 1
    listed = ", ".join(map(str, changed[:LISTED_ROWS])) + (", ..." if len(changed) > LISTED_ROWS else "")
    print(f"\n{len(changed):,} of {counted(len(before), 'row')} changed class{listed and f': {listed}'}.")
    if (known := labels >= 0).any():
        print(f"Accuracy {(before == labels)[known].mean():.2%} before, {(after == labels)[known].mean():.2%} after.")
    print(f"Saved {output}.")

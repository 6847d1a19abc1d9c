from typing import Annotated

import pyarrow as pa
import typer

from treeforge.cli.groups import FORMAT, DataPath, Given, with_groups
from treeforge.cli.output import ModelPath, Output, check_output, opened
from treeforge.cli.rows import batches
from treeforge.files import load
from treeforge.runtime.explanation import explain_columns
from treeforge.runtime.routing import find_leaves
from treeforge.tables import writing
from treeforge.tables.numbers import as_text
from treeforge_schemas import Leaf
from treeforge_schemas.float32 import decimal


@with_groups(form=FORMAT)
def command(
    model: ModelPath,
    data: DataPath,
    *,
    output: Output = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add the probability of each class.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's path, with its values.")] = False,
    id_column: Annotated[str | None, typer.Option("--id", metavar="COL", help="Copy this column over.")] = None,
    form: Given,
) -> None:
    """Write CSV with one prediction for each row of a table."""
    check_output(output, model, data)
    tree, carried = load(model), [] if id_column is None else [id_column]
    header = ["prediction", *(f"probability_{label}" for label in tree.classes if proba), *carried]
    header += ["explanation"] * explain
    labels = writing.cells([str(label) for label in tree.classes]).to_pylist()

    def answer(leaf: Leaf) -> str:
        return ",".join([labels[leaf.label], *(decimal(p) for p in leaf.probabilities if proba)])

    answers = pa.array([answer(node) if isinstance(node, Leaf) else "" for node in tree.nodes])
    with opened(output) as stream:
        for number, (table, columns) in enumerate(batches(tree, data, form, carried)):
            ids = [writing.cells(as_text(table.columns[table.find(name)])) for name in carried]
            reasons = [writing.cells(explain_columns(tree, columns))] if explain else []
            if number == 0:
                stream.write(f"{writing.line(header)}\n".encode())
            stream.write(writing.lines([answers.take(find_leaves(tree, columns)), *ids, *reasons]))

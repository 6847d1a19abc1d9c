"""The second reading of a file that was sampled: every row, as the model reads it."""

from collections.abc import Iterator

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.dataset import Batch
from treeforge.files import PathLike
from treeforge.tables.formats import read_tables
from treeforge.tables.matching import Matcher, labels_for, numbers_for
from treeforge.tables.table import Format, Notify, Table
from treeforge.tables.weighing import Weighing
from treeforge_schemas import Model, TreeforgeError


def reread(
    path: PathLike, form: Format, weighing: Weighing, expected_rows: int, notify: Notify, model: Model
) -> Iterator[Batch]:
    """The rows that have a label. A cell that the model cannot read is an error."""
    matcher, rows_read = Matcher(model), 0
    for part in read_tables(path, form):
        actual = labels_for(part, model)[1] if model.classes else numbers_for(part, model)
        rows, rows_read = np.flatnonzero(~np.isnan(actual)), rows_read + len(part)
        if len(rows):
            yield _batch(part.taken(rows), actual[rows], matcher, weighing)
    if rows_read != expected_rows:
        raise TreeforgeError(f"{path} changed while it was read. Train again once it is complete.")
    for note in matcher.about_unknown("the sample"):
        notify(note)


def _batch(part: Table, actual: Floats, matcher: Matcher, weighing: Weighing) -> Batch:
    """The sample has every class that has weight, unless they are too many to be classes."""
    model, (weights, counts) = matcher.model, weighing.read(part)
    is_known = actual < (len(model.classes) or np.inf)
    if (is_lost := ~is_known & (weights > 0)).any():
        problem = "is one of too many classes. If they are amounts, pass --task regression."
        raise part.cell_error(int(is_lost.argmax()), part.find(model.target), problem)
    inputs = matcher.inputs(part)
    return Batch(inputs, np.where(is_known, actual, 0), weights=weights, counts=counts, done=part.done)

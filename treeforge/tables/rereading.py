"""The second reading of a file that was sampled: every row, as the model reads it."""

from collections.abc import Iterator

import numpy as np

from treeforge.data.dataset import Batch
from treeforge.files import PathLike
from treeforge.tables.formats import read_tables
from treeforge.tables.matching import Matcher, labels_for, numbers_for
from treeforge.tables.selection import Roles, read_weights
from treeforge.tables.table import Format
from treeforge_schemas import Model, TreeforgeError


def reread(path: PathLike, form: Format, roles: Roles, expected_rows: int, model: Model) -> Iterator[Batch]:
    """The rows that have a label. A cell that the model cannot read is an error."""
    matcher = Matcher(model)
    for part in read_tables(path, form):
        inputs, counts = matcher.inputs(part), read_weights(part, roles.counts, whole=True)
        actual = labels_for(part, model)[1] if model.classes else numbers_for(part, model)
        rows = np.flatnonzero(actual < (len(model.classes) or np.inf))
        weights = read_weights(part, roles.weights) * counts
        yield Batch(
            inputs=inputs.take(rows, axis=1),
            actual=actual[rows],
            weights=weights[rows],
            counts=counts[rows],
            done=part.done,
        )
    if matcher.rows != expected_rows:
        raise TreeforgeError(f"{path} changed while it was read. Train again once it is complete.")

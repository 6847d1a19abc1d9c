"""The one reader: files and frames become tables, and tables become training data or a model's inputs."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from treeforge.data.dataset import Dataset
from treeforge.files import PathLike
from treeforge.tables.formats import read_table
from treeforge.tables.frames import to_dataset, to_labels
from treeforge.tables.selection import Roles, select
from treeforge.tables.table import Format


def read_dataset(path: PathLike, notify: Callable[[str], None] = lambda note: None, **options: Any) -> Dataset:
    """Read a file for training. `options` are the fields of `Roles` and `Format`; `notify` hears what was done."""
    roles = Roles(**{field.name: options.pop(field.name) for field in fields(Roles) if field.name in options})
    verbatim = [*roles.categorical, *([roles.target] if roles.target else [])]
    return select(read_table(path, Format(**options), verbatim), roles, notify)


def as_dataset(data: Any) -> Dataset:
    """From a data set, a path, or a pair `(X, y)`."""
    if isinstance(data, tuple):
        return to_dataset(data[0], *to_labels(data[1]), *data[2:])
    return data if isinstance(data, Dataset) else read_dataset(data)

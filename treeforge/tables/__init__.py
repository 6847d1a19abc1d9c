"""The one reader: files and frames become tables, and tables become training data or a model's inputs."""

from dataclasses import fields
from typing import Any

from treeforge.data.dataset import Dataset
from treeforge.files import PathLike
from treeforge.tables.formats import read_table
from treeforge.tables.frames import texts, to_dataset, to_labels
from treeforge.tables.selection import Roles, select
from treeforge.tables.table import Format, Notify
from treeforge_schemas.errors import warn

REPEATABLE = ("drop", "keep", "categorical", "missing", "not_missing")


def read_dataset(path: PathLike, notify: Notify | None = None, **options: Any) -> Dataset:
    """Read a file for training. `options` are the fields of `Roles` and `Format`.

    `notify` hears what was read and what was left out. Without it, what needs attention is a warning.
    """
    options |= {name: texts(options[name]) for name in REPEATABLE if name in options}
    roles = Roles(**{field.name: options.pop(field.name) for field in fields(Roles) if field.name in options})
    return select(read_table(path, Format(**options)), roles, notify or (lambda note: None), notify or warn)


def as_dataset(data: Any) -> Dataset:
    """From a data set, a path, or a pair `(X, y)`."""
    if isinstance(data, tuple):
        rows, y, weights = (*data, None)[:3]
        return to_dataset(rows, *to_labels(y), weights, target=getattr(y, "name", None))
    return data if isinstance(data, Dataset) else read_dataset(data)

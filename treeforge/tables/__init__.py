"""The one reader: files and frames become tables, and tables become training data or a model's inputs."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from treeforge.data.dataset import Dataset, Task
from treeforge.files import PathLike
from treeforge.tables.formats import can_be_reread, read_table, read_tables
from treeforge.tables.frames import texts, to_dataset, to_target
from treeforge.tables.rereading import reread
from treeforge.tables.sampling import held_or_sampled
from treeforge.tables.selection import Roles, select, weighing_for
from treeforge.tables.table import Format, Notify
from treeforge_schemas import TreeforgeError
from treeforge_schemas.errors import warn

REPEATABLE = ("drop", "keep", "categorical", "missing", "not_missing")


def read_dataset(
    path: PathLike,
    notify: Notify | None = None,
    *,
    sample: bool = False,
    on_progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> Dataset:
    """Read a file for training. `options` are the fields of `Roles` and `Format`.

    `notify` hears what was read and what was left out. Without it, what needs attention is a warning.
    With `sample`, a file that is too large to hold gives only some of its rows, and `train` then counts them all.
    `on_progress` hears the share of such a file that has been read.
    """
    options |= {name: texts(options[name]) for name in REPEATABLE if name in options}
    check_task_name(options.get("task"))
    roles = Roles(**{field.name: options.pop(field.name) for field in fields(Roles) if field.name in options})
    form = Format(**options)
    may_sample = sample and can_be_reread(path)
    table = held_or_sampled(read_tables(path, form), roles, on_progress) if may_sample else read_table(path, form)
    data = select(table, roles, notify or (lambda note: None), notify or warn)
    if not table.sampled_from:
        return data
    again = partial(reread, Path(path).absolute(), form, weighing_for(table, roles), table.sampled_from, notify or warn)
    return replace(data, reread=again)


def as_dataset(data: Any, task: Task | None = None, **reading: Any) -> Dataset:
    """From a data set, a pair `(X, y)`, or a path, to which `reading` applies."""
    check_task_name(task)
    if isinstance(data, tuple):
        rows, y, weights = (*data, None)[:3]
        return to_dataset(rows, to_target(y, task), weights, name=getattr(y, "name", None))
    if not isinstance(data, Dataset):
        return read_dataset(data, task=task, **reading)
    if task not in (None, data.task):
        raise TreeforgeError(f"This data set was read for {data.task}. Pass task={task!r} to read_dataset instead.")
    return data


def check_task_name(task: Any) -> None:
    if task not in (None, *get_args(Task)):
        raise TreeforgeError(f'The task is "classification" or "regression", not {task!r}.')

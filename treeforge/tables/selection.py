"""From a table to training data: choose the target, type the columns, and say what was left out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.dataset import Dataset
from treeforge.tables import numbers
from treeforge.tables.categories import read_categories
from treeforge.tables.inference import Typed, check_levels, infer
from treeforge.tables.labels import LabelCase, read_labels
from treeforge.tables.table import Table
from treeforge_schemas import Reading, TreeforgeError, counted, quoted
from treeforge_schemas.migration import _numbers_among as numbers_among


@dataclass(frozen=True)
class Roles:
    """What the user says about columns. The target defaults to the last one."""

    target: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    label_case: LabelCase = None


def check_names(table: Table) -> None:
    for name, count in Counter(table.names).items():
        if count > 1:
            table.find(name)  # which says where


def select(table: Table, roles: Roles, notify: Callable[[str], None]) -> Dataset:
    if not len(table):
        raise TreeforgeError(f"{table.source} has no rows of data.")
    check_names(table)
    dropped, kept, categorical = ({*map(table.find, names)} for names in (roles.drop, roles.keep, roles.categorical))
    dropped |= {i for i, unnamed in enumerate(table.unnamed) if unnamed and not read_categories(table, i).levels}
    weighing = None if roles.weights is None else table.find(roles.weights)
    others = [i for i in range(len(table.names)) if i not in dropped and i != weighing]
    if len(others) < 2 - (roles.target is not None):
        raise TreeforgeError(
            f"{table.source} needs a target and at least one other column. If its cells were not told apart, "
            "pass --delimiter."
        )
    target = others[-1] if roles.target is None else table.find(roles.target)
    classes, labels = read_labels(table, target, roles.label_case, target in categorical)
    unlabelled = _drop_unlabelled(table, target, labels)
    typed = {i: infer(table, i, i in categorical) for i in others if i != target}
    flaws = {table.names[i]: column.flaw for i, column in typed.items() if column.flaw and i not in kept}
    typed = {i: column for i, column in typed.items() if table.names[i] not in flaws}
    left_out = ", ".join(f"{quoted(name)} ({flaw})" for name, flaw in list(flaws.items())[:12])
    left_out += f" and {len(flaws) - 12:,} more" if len(flaws) > 12 else ""
    if not typed:
        because = f" Left out: {left_out}. Keep one with --keep." if flaws else ""
        raise TreeforgeError(f"{table.source} has no column to learn from.{because}")
    for i, column in typed.items():
        check_levels(table, i, column.levels or [])
    data = Dataset(
        names=[table.names[i] for i in typed],
        levels=[column.levels for column in typed.values()],
        columns=np.stack([column.values for column in typed.values()]),
        target=table.names[target],
        classes=classes,
        labels=labels[~np.isnan(labels)].astype(np.intp),
        weights=np.ones(len(table)) if weighing is None else _weights(table, weighing),
        readings={table.names[i]: _reading(table, column) for i, column in typed.items()},
        target_reading=Reading(missing_marks=list(table.format.missing)),
    )
    for note in (*_summary(table, data), unlabelled, flaws and f"Left out: {left_out}. Keep one with --keep COLUMN."):
        if note:
            notify(str(note))
    for name in _giveaways(data):
        notify(f"{quoted(name)} alone gives the label away. If it is not known in advance, pass --drop {quoted(name)}.")
    return data


def _reading(table: Table, column: Typed) -> Reading:
    marks = list(table.format.missing)
    missing_numbers = numbers_among(marks) if column.levels is None else []
    return Reading(missing_marks=marks, unit=column.unit or None, missing_numbers=missing_numbers)


def _drop_unlabelled(table: Table, target: int, labels: Floats) -> str:
    """Remove the rows without a label from the table, and say so."""
    rows, place = np.flatnonzero(~np.isnan(labels)), table.place
    if len(rows) == len(table):
        return ""
    marks = set(numbers.as_text(table.columns[target]).filter(np.isnan(labels)).unique().to_pylist()) - {"", None}
    table.columns = [column.take(rows) for column in table.columns]
    table.place = lambda row: place(int(rows[row]))
    hint = f" If {quoted(min(marks))} is a class, pass --not-missing {quoted(min(marks))}." if marks else ""
    return f"Skipped {counted(len(labels) - len(rows), 'row')} with no label.{hint}"


def _weights(table: Table, index: int) -> Floats:
    weights = numbers.settle(table, index, numbers.read(table, index))
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise table.cell_error(int(bad.argmax()), index, "is not a row weight, which is a number of 0 or more.")
    return weights


def _summary(table: Table, data: Dataset) -> Iterator[str]:
    headless = " It has no header, so its columns are column_1, column_2 and so on." if all(table.unnamed) else ""
    yield f"Read {counted(len(table), 'row')} from {table.source}.{headless}"
    sizes = np.bincount(data.labels)
    classes = ", ".join(f"{quoted(label)} ({size:,})" for label, size in zip(data.classes[:8], sizes, strict=False))
    yield f"Target {quoted(data.target)} has {len(sizes)} classes: {classes}{', ...' if len(sizes) > 8 else '.'}"
    categorical = [name for name, levels in zip(data.names, data.levels, strict=True) if levels is not None]
    listed = f" ({quoted(*categorical)})" if categorical else ""
    missing = counted(sum(int(np.count_nonzero(column != column)) for column in data.columns), "missing cell")
    yield f"Columns: {len(data.names) - len(categorical)} numeric, {len(categorical)} categorical{listed}; {missing}."


def _giveaways(data: Dataset) -> Iterator[str]:
    """Columns whose value settles the label, and not by being different in every row."""
    step = len(data.labels) // 5_000 + 1
    for name, column in zip(data.names, data.columns[:, ::step], strict=True):
        order = np.argsort(column)
        values, labels = np.nan_to_num(column[order], nan=np.inf), data.labels[::step][order]
        new_value, new_label = values[1:] != values[:-1], labels[1:] != labels[:-1]
        settles = len(values) >= 20 and new_label.any() and not (new_label & ~new_value).any()
        if settles and (new_value.sum() < len(values) / 5 or new_label.sum() < len(data.classes)):
            yield name

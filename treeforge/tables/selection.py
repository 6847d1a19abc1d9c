"""From a table to training data: choose the target, and settle how every other column is read."""

from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Mask
from treeforge.data.dataset import Dataset, Task
from treeforge.tables import notices
from treeforge.tables.cells import Distinct, as_text
from treeforge.tables.folding import read_groups, read_times
from treeforge.tables.inference import Typed, check_levels, infer
from treeforge.tables.labels import LabelCase, Target, read_labels, read_numbers, task_of
from treeforge.tables.measures import Survey
from treeforge.tables.table import Notify, Table
from treeforge.tables.weighing import Weighing
from treeforge_schemas import Reading, TreeforgeError, quoted

THREADED_ROWS = 20_000  # from which columns are worth reading side by side


@dataclass(frozen=True)
class Roles:
    """What the user says about columns. The target defaults to the last one."""

    target: str | None = None
    task: Task | None = None  # by default, the target's values settle it
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    counts: str | None = None
    label_case: LabelCase = None
    groups: str | None = None
    time: str | None = None


def weighing_for(table: Table, roles: Roles) -> Weighing:
    return Weighing(roles.weights, roles.counts, table.weight_readings)


def check_names(table: Table) -> None:
    for name, count in Counter(table.names).items():
        if count > 1:
            table.find(name)  # which says where


def read_features(table: Table, indices: Collection[int], roles: Roles) -> dict[int, Typed]:
    """The columns of a file or frame, each with any flaw for which it is to be left out."""
    kept, categorical = ({*map(table.find, names)} for names in (roles.keep, roles.categorical))
    survey = Survey(table)

    def read(index: int) -> Typed:
        column = infer(survey, index, index in categorical)
        flaw = "the rows' labels" if index in table.row_labels and index not in categorical else column.flaw
        if flaw is None or index in kept:
            check_levels(table, index, column.levels or [])
        return column._replace(flaw=None if index in kept else flaw)

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(indices, (pool.map if len(table) > THREADED_ROWS else map)(read, indices), strict=True))


def select(table: Table, roles: Roles, inform: Notify, notify: Notify) -> Dataset:
    """`inform` hears what was read, and `notify` what may need the user's attention."""
    if not len(table):
        raise TreeforgeError(f"{table.source} has no rows of data.")
    check_names(table)
    target, others = target_and_others(table, roles)
    found, target_reading, unlabelled = _read_target(table, target, roles)
    weights, stands_for = weighing_for(table, roles).weights(table), table.stands_for
    columns = read_features(table, others, roles)
    flaws = {table.names[i]: column.flaw for i, column in columns.items() if column.flaw}
    columns = {i: column for i, column in columns.items() if not column.flaw}
    if not columns:
        raise TreeforgeError(
            f"{table.source} has no column to learn from. {notices.left_out(table, flaws) if flaws else ''}"
        )
    headerless = all(table.unnamed)

    def placed(reading: Reading, index: int) -> Reading:
        return reading.model_copy(update={"position": index}) if headerless else reading

    data = Dataset(
        names=[table.names[i] for i in columns],
        levels=[column.levels for column in columns.values()],
        columns=np.stack([column.values for column in columns.values()]),
        target=table.names[target],
        **found._asdict(),
        weights=weights if stands_for is None else weights * stands_for,
        counts=table.counts,
        share=1.0 if stands_for is None else 1 / float(np.average(stands_for, weights=table.counts)),
        readings={table.names[i]: placed(column.reading, i) for i, column in columns.items()},
        target_reading=placed(target_reading, target),
        headerless_columns=_filled_width(table) if headerless else None,
        groups=None if roles.groups is None else read_groups(table, table.find(roles.groups)),
        times=None if roles.time is None else read_times(table, table.find(roles.time)),
    )
    for note in notices.summary(table, data, task_given=roles.task is not None):
        inform(note)
    left_out = [notices.left_out(table, flaws)] if flaws else []
    for note in (*notices.skipped(table.skipped), *unlabelled, *left_out, *notices.about_columns(table, data)):
        notify(note)
    return data


def _is_blank(table: Table, index: int) -> bool:
    """A column without a name or a value, as a delimiter at the end of each line makes."""
    if not table.unnamed[index]:
        return False
    column, marks = table.columns[index], set(table.format.marks)
    return all({text.strip() for text in Distinct.of(part).texts.to_pylist()} <= marks for part in (column[:1], column))


def _filled_width(table: Table) -> int:
    return max(i for i in range(len(table.names)) if not _is_blank(table, i)) + 1


def target_and_others(table: Table, roles: Roles) -> tuple[int, list[int]]:
    named = *roles.drop, roles.weights, roles.counts, roles.groups, roles.time
    set_aside = {table.find(name) for name in named if name is not None}
    others = [i for i in range(len(table.names)) if i not in set_aside and not _is_blank(table, i)]
    if len(others) < 2 - (roles.target is not None):
        raise TreeforgeError(
            f"{table.source} needs a target and at least one other column. If its cells were not told apart, "
            "pass --delimiter."
        )
    target = others[-1] if roles.target is None else table.find(roles.target)
    if target in (table.find(name) for name in (roles.groups, roles.time) if name is not None):
        raise TreeforgeError(f"{quoted(table.names[target])} is the target, so the folds cannot follow it.")
    return target, [i for i in others if i != target]


def _read_target(table: Table, index: int, roles: Roles) -> tuple[Target, Reading, list[str]]:
    """Also how it was read, and a notice of the rows without one, which are removed from the table."""
    whole, marks = copy(table), _drop_marked(table, index)
    table.counts = None if roles.counts is None else weighing_for(table, roles).counts(table)
    if holds_classes(table, index, roles):
        target = read_labels(table, index, roles.label_case, _insists_on_classes(table, index, roles))
        reading = Reading(missing_marks=list(table.format.missing))
        hint = f" If {quoted(marks[0])} is a class, pass {table.option('not-missing', marks[0])}." if marks else ""
    else:
        (numbers, reading), hint = read_numbers(table, index), ""
        if np.isnan(numbers).all():
            raise TreeforgeError(f"{table.source}: the target {quoted(table.names[index])} is empty.")
        if np.isnan(numbers).any():
            table.keep(np.flatnonzero(~np.isnan(numbers)))
        target = Target.of_numbers(numbers[~np.isnan(numbers)], f"{table.source}: {quoted(table.names[index])}")
    if len(table) == len(whole):
        return target, reading, []
    skipped = whole.how_many(~np.isin(whole.numbered, table.numbered), "row")
    if roles.target is None and _rows_in(table) < _rows_in(whole) / 2:
        hint += f" To predict another column than {quoted(table.names[index])}, pass --target."
    return target, reading, [f"Skipped {skipped} with no label.{hint}"]


def _insists_on_classes(table: Table, index: int, roles: Roles) -> bool:
    return roles.task == "classification" or index in map(table.find, roles.categorical)


def holds_classes(table: Table, index: int, roles: Roles) -> bool:
    if roles.task:
        return roles.task == "classification"
    return _insists_on_classes(table, index, roles) or task_of(table, index) == "classification"


def _rows_in(table: Table) -> float:
    return len(table) if table.stands_for is None else float(table.stands_for.sum())


def marked(table: Table, index: int) -> Mask:
    """The rows whose cell here is a missing mark."""
    texts = pc.utf8_trim_whitespace(as_text(table.columns[index])).fill_null("")
    return np.asarray(pc.is_in(texts, pa.array(table.format.marks)))


def _drop_marked(table: Table, index: int) -> list[str]:
    """Remove the rows whose cell here is a missing mark, unless all are; and give the marks that are words."""
    is_marked = marked(table, index)
    marks = as_text(table.columns[index].filter(is_marked)).fill_null("").unique().to_pylist()
    if is_marked.any() and not is_marked.all():
        table.keep(np.flatnonzero(~is_marked))
    return sorted({mark.strip() for mark in marks} - {""})

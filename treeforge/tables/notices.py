"""What a user should hear about the data that was read."""

from collections.abc import Iterator, Sequence

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.data.dataset import Dataset
from treeforge.tables.layout import NUMBER_LIKE
from treeforge.tables.numbers import SIGNS
from treeforge.tables.table import Table
from treeforge_schemas import counted, limits, quoted

MOST_NAMED = 12
FEW_NUMBERS = 4  # as labels, so few are nearly always codes
EXAMINED_ROWS = 5_000
EXAMINED_COLUMNS = 256  # at a time, which bounds the memory
LEAST_ROWS = 20  # with fewer, a column can settle the label by chance
LEAST_VALUES = 5  # that a column needs besides a likely mark, to show how far off that lies


def listed(entries: Sequence[str]) -> str:
    return ", ".join(entries[:MOST_NAMED]) + (
        f" and {len(entries) - MOST_NAMED:,} more" if entries[MOST_NAMED:] else ""
    )


def summary(table: Table, data: Dataset, task_given: bool) -> Iterator[str]:
    headless = " It has no header, so its columns are column_1, column_2 and so on." if all(table.unnamed) else ""
    yield f"Read {counted(table.sampled_from or len(table), 'row')} from {table.source}.{headless}"
    if table.sampled_from:
        yield f"They are too many to hold, so the tree is fitted to {len(table):,} of them; its counts are of all."
    yield _about_target(table, data, task_given)
    categorical = [name for name, levels in zip(data.names, data.levels, strict=True) if levels is not None]
    names = f" ({quoted(*categorical)})" if categorical else ""
    missing = table.how_many(np.isnan(data.columns), "missing cell")
    yield f"Columns: {len(data.names) - len(categorical)} numeric, {len(categorical)} categorical{names}; {missing}."


def _about_target(table: Table, data: Dataset, task_given: bool) -> str:
    """Where it is whole numbers, which could be either, this names the other task."""
    if (numbers := data.targets) is not None:
        may_be_classes = not (task_given or (numbers % 1).any()) and len(np.unique(numbers)) <= limits.CLASSES
        unit = f" {data.target_reading.unit}" if data.target_reading.unit else ""
        return (
            f"Target {quoted(data.target)} is a number, from {numbers.min():,.12g} to {numbers.max():,.12g}{unit}"
            f"{' in that sample' * bool(table.sampled_from)}, "
            f"so this is a regression.{' If its values are classes, pass --task classification.' * may_be_classes}"
        )
    counts = np.ones(len(table)) if data.counts is None else data.counts
    sizes = (
        np.bincount(data.labels, counts if table.stands_for is None else counts * table.stands_for).round().astype(int)
    )
    classes = ", ".join(f"{quoted(label)} ({size:,})" for label, size in zip(data.classes[:8], sizes, strict=False))
    may_be_amounts = (
        not task_given and len(sizes) > FEW_NUMBERS and all(map(NUMBER_LIKE.fullmatch, map(str, data.classes)))
    )
    return (
        f"Target {quoted(data.target)} has {len(sizes)} classes: {classes}{', ...' if len(sizes) > 8 else '.'}"
        f"{' If they are amounts, pass --task regression.' * may_be_amounts}"
    )


def skipped(notes: Sequence[str]) -> Iterator[str]:
    if notes:
        yield f"Skipped {listed(notes)}."


def left_out(table: Table, flaws: dict[str, str]) -> str:
    unsure = ("constant", "empty") if table.sampled_from else ()
    entries = listed([f"{quoted(name)} ({flaw}{' in the sample' * (flaw in unsure)})" for name, flaw in flaws.items()])
    which = "the first" if len(flaws) > 1 else "it"
    return f"Left out: {entries}. To keep {which}, pass {table.option('keep', next(iter(flaws)))}."


def about_columns(table: Table, data: Dataset) -> Iterator[str]:
    units = {name: reading.unit for name, reading in data.readings.items() if reading.unit}
    if units:
        entries = listed([f"{quoted(name)} ({unit})" for name, unit in units.items()])
        percent = " 12% is read as 12." if SIGNS[0] in units.values() else ""
        yield f"Read without their units: {entries}.{percent}"
    if table.in_memory and all(table.unnamed):
        return
    for name, levels, column in zip(data.names, data.levels, data.columns, strict=True):
        if levels is None and name in data.readings and (mark := _likely_mark(column)) is not None:
            yield _about_mark(table, name, mark + data.readings[name].origin, column == mark)
    if data.targets is not None and (mark := _likely_mark(data.targets)) is not None:
        yield _about_mark(table, data.target, mark, data.targets == mark)
    for name in _giveaways(data):
        remedy = "leave it out" if table.in_memory else f"pass {table.option('drop', name)}"
        yield f"{quoted(name)} alone gives the label away. If it is not known in advance, {remedy}."


def _about_mark(table: Table, name: str, mark: float, rows: Mask) -> str:
    return (
        f"{quoted(name)} has {mark:.15g} in {table.how_many(rows, 'row')}, far from its other values. "
        f"If that means missing, pass {table.option('missing', f'{mark:.15g}')}."
    )


def _likely_mark(column: Floats) -> float | None:
    """A repeated whole number, negative or all nines, that is farther from the other values than they range."""
    for end in (float(np.fmin.reduce(column)), float(np.fmax.reduce(column))):
        if end.is_integer() and (end < 0 or set(f"{end:.0f}") == {"9"}) and np.count_nonzero(column == end) > 1:
            others = np.unique(column[(column != end) & ~np.isnan(column)].astype(float))
            if len(others) >= LEAST_VALUES and abs(others - end).min() > np.ptp(others):
                return end
    return None


def _giveaways(data: Dataset) -> Iterator[str]:
    """Columns whose value settles the label, and not by being different in every row."""
    step = len(data.labels) // EXAMINED_ROWS + 1
    columns, labels = data.columns[:, ::step], data.labels[::step]
    if len(labels) < LEAST_ROWS:
        return
    for start in range(0, len(columns), EXAMINED_COLUMNS):
        block = columns[start : start + EXAMINED_COLUMNS]
        block = np.where(np.isnan(block), np.inf, block)
        order = np.argsort(block, axis=1)
        new_value, new_label = (x[:, 1:] != x[:, :-1] for x in (np.take_along_axis(block, order, 1), labels[order]))
        settles = new_label.any(axis=1) & ~(new_label & ~new_value).any(axis=1)
        repeats = (new_value.sum(axis=1) < len(labels) / 5) | (new_label.sum(axis=1) < len(data.classes))
        yield from (data.names[start + i] for i in np.flatnonzero(settles & repeats))

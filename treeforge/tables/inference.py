"""What kind of column is this: numbers, categories, or something that a tree should not learn from?"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from treeforge.data.arrays import Floats, narrow
from treeforge.tables.categories import Categories, settle_categories
from treeforge.tables.cells import Distinct, is_readable
from treeforge.tables.flaws import ID_NAME, constant_flaw, number_flaw, some_of, text_flaw
from treeforge.tables.measures import Survey, is_measure, origin_of
from treeforge.tables.numbers import MOST_LISTED, NumberCells
from treeforge.tables.table import Table
from treeforge_schemas import Reading, TreeforgeError, limits, quoted
from treeforge_schemas.float32 import WHOLE_FLOAT32

ROWS_A_CODE = 5  # long whole numbers that repeat this often on average are codes
TRAILED_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([,;|]+)")


class Typed(NamedTuple):
    values: Floats  # float32
    levels: list[str] | None
    reading: Reading
    flaw: str | None  # why it would be left out


def infer(survey: Survey, index: int, categorical: bool = False) -> Typed:
    table, cells = survey.table, survey.cells[index]
    kind = cells.column.type
    if not is_readable(cells.column):
        return Typed(np.full(len(table), np.nan, np.float32), [], Reading(), "neither numbers nor text")
    declared = categorical or pa.types.is_dictionary(kind) or pa.types.is_boolean(kind)
    identifies = ID_NAME.fullmatch(table.names[index]) and not cells.plain
    if not (declared or identifies) and is_measure(cells) and (numbers := _numeric(survey, index)):
        return numbers
    found, reading = settle_categories(table, index)
    flaw = constant_flaw(found.codes)
    if not (flaw or categorical):
        flaw = "a date or time" if pa.types.is_temporal(kind) else text_flaw(table, found)
    if flaw == "an identifier":
        check_not_trailed(table, index, found)
    return Typed(found.codes, found.levels, reading, flaw)


def _numeric(survey: Survey, index: int) -> Typed | None:
    """None for long codes that no origin keeps apart."""
    table, cells, reading = survey.table, survey.cells[index], survey.reading(index)
    unmarked = reading.model_copy(update={"missing_numbers": []}) if reading.missing_numbers else reading
    exact = cells.read(unmarked, training=True)
    if origin := origin_of(exact):
        reading = reading.model_copy(update={"origin": origin})
    cells.check_marks_stand_alone(reading, exact)
    values = narrow(exact, reading)
    with np.errstate(invalid="ignore"):
        flaw = constant_flaw(exact) or number_flaw(table, index, exact)
    largest = max(np.fmax.reduce(exact), -np.fmin.reduce(exact))
    if largest > WHOLE_FLOAT32 and flaw in (None, "constant") and _codes_merge(cells, exact, values):
        return None
    if flaw is None and largest > WHOLE_FLOAT32 and (infinite := np.isinf(values)).any():
        marks = [repr(mark) for mark in np.unique(exact[infinite]).tolist()]
        remedy = f", or pass {table.option('missing', *marks)}" if len(marks) <= MOST_LISTED else ""
        problem = "is infinite or beyond float32, which training cannot use."
        raise table.cell_error(int(infinite.argmax()), index, f"{problem}\nReplace it{remedy}.")
    return Typed(values, None, reading, flaw)


def _codes_merge(cells: NumberCells, exact: Floats, values: Floats) -> bool:
    """Past 2**53 even doubles merge, so there the texts are counted."""
    distinct = np.unique(exact[known := np.isfinite(exact)])
    if (distinct % 1).any() or len(distinct) > min(limits.LEVELS, len(exact) / ROWS_A_CODE):
        return False
    count = (
        len(np.unique(Distinct.of(cells.column).rows[known])) if abs(distinct).max(initial=0) > 2**53 else len(distinct)
    )
    return len(np.unique(values[known])) < count


def check_not_trailed(table: Table, index: int, found: Categories) -> None:
    """Numbers with another delimiter behind them look like identifiers, but are none."""
    matches = [match for level in some_of(found.levels) if (match := TRAILED_NUMBER.fullmatch(level))]
    if len(matches) > len(some_of(found.levels)) / 2:
        raise table.cell_error(
            found.first_row(matches[0][0]),
            index,
            f"is a number with {quoted(matches[0][2])} behind it, as most cells of the column are. That happens when a "
            "file is saved again with another delimiter.\nRemove those characters from the end of each line.",
        )


def check_levels(table: Table, index: int, levels: list[str]) -> None:
    where = f"{table.source}, column {quoted(table.names[index])}"
    remedy = "Leave it out" + ("" if table.in_memory else f" with {table.option('drop', table.names[index])}")
    if len(levels) > limits.LEVELS:
        raise TreeforgeError(f"{where} has {len(levels):,} categories, and the limit is {limits.LEVELS:,}. {remedy}.")
    if max(map(len, [table.names[index], *levels])) > limits.NAME_LENGTH:
        raise TreeforgeError(f"{where} has a name or cell of over {limits.NAME_LENGTH:,} characters. {remedy}.")

"""Numbers as people write them: with decimal commas, thousands separators, a Unicode minus or a currency sign."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Mask
from treeforge.tables.table import NUMBER_MARKS, Column, Table

TIDYING = (
    (r"^[\x{2212}\x{2013}]", "-"),
    (r"([eE])\x{2212}", r"\1-"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([-+]?)[$€£¥]\pZ?|\pZ?[%$€£¥]$", r"\1"),
    (r"^\+", ""),
    *[(r"(\d)[\pZ'\x{2019}](\d{3})\b", r"\1\2")] * 2,
)


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    return rf"^-?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


class Reading(NamedTuple):
    """A column's cells with a decimal point and with a decimal comma; NaN where they are not numbers that way."""

    point: Floats
    comma: Floats
    present: Mask

    @property
    def numeric(self) -> Mask:
        return self.present if self.point is self.comma else ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def votes(self) -> tuple[int, int]:
        """How many cells can only have a decimal point, and how many only a decimal comma."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return int((point & ~comma).sum()), int((comma & ~point).sum())


def is_numeric(column: Column) -> bool:
    kind = column.type
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def as_text(column: Column, trim: bool = True) -> Column:
    """Whole floats lose their `.0`, and booleans are spelled as Python spells them."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type) if column.type.value_type != pa.string_view() else _viewed(column)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return pc.utf8_trim_whitespace(column.cast(pa.string())) if trim else column.cast(pa.string())


def _viewed(column: Column) -> Column:
    return pa.chunked_array([c.dictionary.cast(pa.string()).take(c.indices) for c in column.chunks], pa.string())


def to_floats(column: Column) -> Floats:
    result: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return result


def read(table: Table, index: int, unit: str = "") -> Reading:
    column = table.columns[index]
    if pa.types.is_boolean(column.type) or is_numeric(column):
        values = to_floats(column)
        return Reading(values, values, ~np.isnan(values))
    encoded = as_text(column).combine_chunks().dictionary_encode(null_encoding="encode")
    cells, rows = encoded.dictionary.fill_null(""), encoded.indices.to_numpy()
    present = pc.invert(pc.is_in(cells, pa.array([*table.format.marks, *NUMBER_MARKS])))
    if unit:
        cells = pc.replace_substring_regex(cells, rf"\pZ?\Q{unit}\E$", "")
    for pattern, replacement in TIDYING if not _plain(cells.filter(present)) else ():
        cells = pc.replace_substring_regex(cells, pattern, replacement)

    def values_with(decimal: str, group: str) -> Floats:
        valid = pc.and_(present, pc.match_substring_regex(cells, _pattern(decimal, group)))
        plain = pc.replace_substring(pc.replace_substring(pc.if_else(valid, cells, None), group, ""), decimal, ".")
        return np.asarray(to_floats(plain)[rows])

    return Reading(values_with(".", ","), values_with(",", "."), present.to_numpy(zero_copy_only=False)[rows])


def _plain(cells: Column) -> bool:
    with suppress(pa.ArrowInvalid):
        cells.cast(pa.float64())
        return True
    return False


def settle(table: Table, index: int, reading: Reading, remedy: str = "") -> Floats:
    """The values of a numeric column, as doubles. A cell that is no number, or could be two, is an error."""
    point, comma, present = reading
    if point is not comma:
        decimal = table.format.decimal or _decimal_mark(table, index, reading)
        point = comma if decimal == "," else point
    if (stray := present & np.isnan(point)).any():
        row, good = int(stray.argmax()), int((present & ~stray).sum())
        cell = str(table.columns[index][row].as_py()).strip()
        though = f", though {good:,} of {present.sum():,} cells are" if good else ""
        options = "" if table.in_memory else f', or pass --missing "{cell[:40]}"' if cell.isprintable() else ""
        raise table.cell_error(row, index, f"is not a number{though}.\nFix the cell{options}{remedy}.")
    for mark in table.format.missing:  # a number such as -999, however it is spelled or stored
        with suppress(ValueError):
            point = np.where(point == float(mark), np.nan, point)
    return point


def _decimal_mark(table: Table, index: int, reading: Reading) -> str:
    """What the column's own cells show or, failing that, the other columns'."""
    points, commas = reading.votes
    doubtful = abs(reading.point - reading.comma) > 0
    if points or commas or not doubtful.any():
        return "," if commas > points else "."
    others = [read(table, i) for i, column in enumerate(table.columns) if column.type == pa.string()]
    votes = [other.votes for other in others if other.numeric.sum() > other.present.sum() / 2]
    points, commas = map(any, zip(*votes, (0, 0), strict=True))
    if points != commas:
        return "," if commas else "."
    grouped = doubtful & (abs(reading.point) > abs(reading.comma))
    if not grouped.any() and not table.semicolons and not commas:
        return "."
    row = int((grouped if grouped.any() else doubtful).argmax())
    remedy = "Convert the column to numbers" if table.in_memory else 'Pass --decimal "." or --decimal ","'
    raise table.cell_error(
        row, index, f"could be {reading.point[row]:g} or {reading.comma[row]:g}, and nothing settles which.\n{remedy}."
    )


def narrow(values: Floats) -> Floats:
    """To float32, as the numeric contract begins; what is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)

"""What kind of column is this: numbers, categories, or something that a tree should not learn from?"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Floats
from treeforge.tables import numbers
from treeforge.tables.categories import Categories, read_categories, without_slips
from treeforge.tables.table import Table
from treeforge_schemas import TreeforgeError, limits, quoted

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d\d)"
    rf"|\d{{1,2}}\.?[- ]{MONTH}[- ,]+\d{{2,4}}|{MONTH} \d{{1,2}},? \d{{4}}"
)
DATE = re.compile(rf"({DAY})([ T,]+{CLOCK})?|{CLOCK}", re.IGNORECASE)
MEASURED = re.compile(r"[-+\u2212]?\d[\d.,]*\s?([^\W\d_]{1,8}(?:/\w{1,3})?|°[CF]?)")
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: 0"
    r"|(row|sample|serial|record|case|customer|account|order|patient|sr|sl|s)[\W_]*(no|nr|num|number|id)\.?)|.*[a-z]I[Dd]"
)


class Typed(NamedTuple):
    values: Floats  # float32
    levels: list[str] | None
    flaw: str | None  # why it would be left out
    unit: str = ""  # the text after each number


def infer(table: Table, index: int, categorical: bool = False) -> Typed:
    column = table.columns[index]
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return Typed(np.full(len(column), np.nan, np.float32), [], "neither numbers nor text")
    if categorical or pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        found = read_categories(table, index)
        return Typed(found.codes, found.levels, _constant(found.codes))
    if not pa.types.is_temporal(column.type):
        reading = numbers.read(table, index)
        readable, present = np.count_nonzero(reading.numeric), np.count_nonzero(reading.present)
        mostly, some_text = readable > present / 2, readable < present
        if mostly and not _zero_padded(column) and not (some_text and ID_NAME.fullmatch(table.names[index])):
            return _numeric(table, index, reading)
    found = read_categories(table, index)
    if not table.typed and len(found.levels) <= limits.LEVELS:
        found = without_slips(found)
    if not table.typed and (unit := _unit(found)):
        return _numeric(table, index, numbers.read(table, index, unit))._replace(unit=unit)
    flaw = _constant(found.codes) or ("a date" if pa.types.is_temporal(column.type) else _text_flaw(found))
    return Typed(found.codes, found.levels, flaw)


def _numeric(table: Table, index: int, reading: numbers.Reading) -> Typed:
    name = quoted(table.names[index])
    remedy = ", or give the column a categorical type" if table.in_memory else f" or --categorical {name}"
    exact = numbers.settle(table, index, reading, remedy)
    values = numbers.narrow(exact)
    flaw = _constant(values) or (None if table.in_memory else _counter_flaw(table, index, exact))
    if flaw is None and (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        remedy = "Replace it, with NaN if it is unknown" if table.in_memory else f"Pass --missing={exact[row]}"
        raise table.cell_error(row, index, f"is infinite or beyond float32, which training cannot use.\n{remedy}.")
    return Typed(values, None, flaw)


def _unit(found: Categories) -> str:
    """The unit in cells such as 39.1 mm, if they have too many values to be categories."""
    matches = (MEASURED.fullmatch(level) for level in found.levels[:: len(found.levels) // 200 + 1])
    units = Counter(match[1] if match else "" for match in matches)
    unit, count = max(units.items(), key=lambda entry: entry[1], default=("", 0))
    return unit if count > max(10, units.total() / 2) else ""


def _zero_padded(column: pa.ChunkedArray) -> bool:
    """Whole numbers such as 007 are codes."""
    if numbers.is_numeric(column):
        return False
    cells = numbers.as_text(column)
    padded = pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
    return bool(padded and not pc.any(pc.match_substring_regex(cells, r"\d[.,]\d")).as_py())


def _constant(values: Floats) -> str | None:
    """A column that is only ever one value or missing still tells those two apart."""
    missing = np.isnan(values)
    if missing.all():
        return "empty"
    return "constant" if not missing.any() and values.min() == values.max() else None


def _counter_flaw(table: Table, index: int, values: Floats) -> str | None:
    known = values[:100_000][~np.isnan(values[:100_000])]
    if (known != np.round(known)).any():
        return None
    if len(known) >= 10 and known[0] in (0, 1) and (np.diff(known) == 1).all() and len(table.names) > 2:
        return "a row number"
    pandas_index = table.unnamed[index] and not all(table.unnamed)
    if (pandas_index or ID_NAME.fullmatch(table.names[index])) and len(np.unique(known)) > 0.4 * len(known):
        return "an identifier"
    return None


def _text_flaw(found: Categories) -> str | None:
    shown, sizes = found.levels[:: len(found.levels) // 200 + 1], found.sizes
    if sum(bool(DATE.fullmatch(level)) for level in shown) > 0.8 * len(shown):
        return "a date"
    words = np.mean([len(level.split()) for level in shown])
    unique = len(sizes) > max(20, sizes.sum() / 2) or len(sizes) == sizes.sum() >= 10
    if (words >= 3 and unique) or (words >= 5 and (sizes == 1).mean() >= 0.3):
        return "free text"
    return "an identifier" if unique else None


def check_levels(table: Table, index: int, levels: list[str]) -> None:
    where = f"{table.source}, column {quoted(table.names[index])}"
    remedy = "Leave it out" if table.in_memory else "Leave it out with --drop"
    if len(levels) > limits.LEVELS:
        raise TreeforgeError(f"{where} has {len(levels):,} categories, and the limit is {limits.LEVELS:,}. {remedy}.")
    if max(map(len, [table.names[index], *levels])) > limits.NAME_LENGTH:
        raise TreeforgeError(f"{where} has a name or cell of over {limits.NAME_LENGTH:,} characters. {remedy}.")

"""Why a tree should not learn from a column: it is constant, a date, free text, or names each row."""

import re

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.tables.categories import Categories
from treeforge.tables.table import Table

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
DAY = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d\d)"
    rf"|\d{{1,2}}\.?[- ]{MONTH}[- ,]+\d{{2,4}}|{MONTH} \d{{1,2}},? \d{{4}}"
)
DATE = re.compile(rf"({DAY})([ T,]+{CLOCK})?|{CLOCK}|-?\d+ days?,? \+?{CLOCK}", re.IGNORECASE)
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: 0"
    r"|(row|sample|serial|record|case|customer|account|order|patient|sr|sl|s)[\W_]*(no|nr|num|number|id)\.?)|.*[a-z]I[Dd]"
)
SAMPLED_LEVELS = 200  # spread over the sorted levels
LEAST_ROWS = 10  # with fewer, being all different is no sign of anything
FEW_LEVELS = 20  # this many are categories, however few rows each has
IDENTIFYING_SHARE = 0.4  # of different values, in a column that is named like an identifier
GAPS = 0.05  # the share of row numbers that may be absent


def constant_flaw(values: Floats) -> str | None:
    """A column that is only ever one value or missing still tells those two apart."""
    low, high = values.min(), values.max()
    return "constant" if low == high else "empty" if np.isnan(low) and np.isnan(values).all() else None


def number_flaw(table: Table, index: int, values: Floats) -> str | None:
    """The columns of an array have no names, and are taken as they come."""
    if (table.in_memory and all(table.unnamed)) or (values[:SAMPLED_LEVELS] % 1 > 0).any():
        return None
    known, name = values[~np.isnan(values)], table.names[index]
    rows = len(known) if table.counts is None else float(table.counts.sum())
    named = (table.unnamed[index] and not all(table.unnamed)) or ID_NAME.fullmatch(name)  # pandas leaves its index bare
    beside_others = len(table.names) > (1 if table.in_memory else 2)  # a file's columns include the target
    dense = rows >= LEAST_ROWS and _spans_the_rows(known, rows, table.sampled_from)
    if not (named or (dense and beside_others)) or (known % 1 > 0).any():
        return None
    sizes = np.unique(known, return_counts=True)[1]
    if dense and beside_others and len(sizes) == rows:
        return "a row number"
    return "an identifier" if named and _different(table, sizes) > IDENTIFYING_SHARE * rows else None


def _different(table: Table, sizes: Floats | Ints) -> float:
    """How many values have these rows each. Of a sample: its share of those that the file has (Chao and Lin, 2012)."""
    if table.stands_for is None or (share := 1 / float(table.stands_for.mean())) >= 1:
        return len(sizes)
    once, twice = int(np.count_nonzero(sizes == 1)), int(np.count_nonzero(sizes == 2))
    unseen = once**2 / (2 * twice + once * share / (1 - share)) if once else 0
    return share * (len(sizes) + unseen)


def _spans_the_rows(values: Floats, rows: float, sampled_from: int | None) -> bool:
    """Whether they run from the first row's number to the last one's, which a sample only comes near."""
    if sampled_from:
        return bool(0 <= values.min() < GAPS * sampled_from and abs(values.max() / sampled_from - 1) < GAPS)
    return bool(values.min() in (0, 1) and rows - 1 <= np.ptp(values) < rows + int(GAPS * rows))


def some_of(levels: list[str]) -> list[str]:
    return levels[:: len(levels) // SAMPLED_LEVELS + 1]


def text_flaw(table: Table, found: Categories) -> str | None:
    shown, sizes = some_of(found.levels), found.sizes
    if sum(bool(DATE.fullmatch(level)) for level in shown) > 0.8 * len(shown):
        return "a date or time"
    words = np.mean([len(level.split()) for level in shown])
    mostly_unique = len(sizes) > FEW_LEVELS and _different(table, sizes) > float(sizes.sum()) / 2
    unique = mostly_unique or len(sizes) == sizes.sum() >= LEAST_ROWS
    if (words >= 3 and unique) or (words >= 5 and (sizes == 1).mean() >= 0.3):
        return "free text"
    return "an identifier" if unique else None

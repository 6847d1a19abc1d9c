"""Rows among the data that are none: blank lines, repeated headers, comments, titles and totals.

Skipping a real row shifts every prediction after it, so a row is data unless its shape or its place shows otherwise.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.tables.layout import COMMENT, NUMBER_LIKE, Layout, extent, filled
from treeforge.tables.numbers import TRIAL_CELLS
from treeforge.tables.records import Block, Record
from treeforge.tables.table import Column, Expectation, Format, Table
from treeforge_schemas import TreeforgeError, counted, quoted

SUBTOTAL = r"sub-? ?totals?\b.*"
STRONG_TOTAL = re.compile(rf"(?i)({SUBTOTAL}|(grand )?(totals?|totale|totaal|summe|gesamt)\b.*|sum:?\s*$)")
TOTAL = re.compile(rf"{STRONG_TOTAL.pattern}|(average|mean|all|overall):?\s*$")  # the last are also common as levels
FOOTNOTE = re.compile(r"(?i)(sources?|notes?) ?:")
LEAST_ADDED = 2  # rows that a total can be the total of
SILENT = "blank", "header", "comment"  # nobody expects these to be rows


def data_rows(
    source: str,
    block: Block,
    layout: Layout,
    form: Format,
    expected: Expectation,
    unit: str,
    stored: dict[int, Floats] | None = None,
) -> Table:
    """The block as a table, less the rows above the data and those that interrupt it. `unit` is line or row."""

    def place(row: int) -> str:
        return f"{unit} {block.lines[row]}"

    kinds = Interruptions(block, layout, expected).kinds()
    is_data = block.lines >= layout.start
    is_data[list(kinds)] = False
    needed = extent(layout.names) or len(layout.names)
    for row in np.flatnonzero(is_data & (block.spilled | ((block.sizes < needed) & (block.sizes > 0))))[:1]:
        size, [record] = int(block.sizes[row]), block.records(np.array([row]))
        raise TreeforgeError(
            f"{source}, {place(row)}: this row has {counted(size, 'cell')}, but the table has "
            f"{counted(needed, 'column')}. It starts {quoted(*record[: min(3, size)])}. Mend or remove the line; "
            "a cell that holds the delimiter needs double quotes."
        )
    table = Table(
        source,
        layout.names,
        block.columns,
        form,
        block.lines,
        unit,
        stored=stored or {},
        row_labels=[0] * layout.row_names,
    )
    table.typed_in = True
    if block.lines[0] == 1:
        table.skipped += [f"{unit} {line} (a {kind})" for line, kind in layout.skipped.items()]
    table.skipped += [f"{place(row)} (a {kind})" for row, kind in sorted(kinds.items()) if kind not in SILENT]
    if not is_data.all():
        table.keep(np.flatnonzero(is_data))
    return table


class Interruptions:
    """A title or total stands in the first column that is in use, or a total in the first column of text."""

    def __init__(self, block: Block, layout: Layout, expected: Expectation) -> None:
        self.block, self.layout, self.expected = block, layout, expected
        self.lead = next((i for i, name in enumerate(layout.names) if name or layout.numeric[i] is not None), 0)
        self.texts = [i for i, numeric in enumerate(layout.numeric) if numeric is False]

    def kinds(self) -> dict[int, str]:
        """From the bottom up, because a title is known by the header below it, and a total by ending its table."""
        rows, kinds, follower, below = self._suspects(), {}, "end", len(self.block.lines)
        records = dict(zip(rows.tolist(), self.block.records(rows), strict=True))
        for row, record in reversed(records.items()):
            follower = follower if below == row + 1 else "data"
            if kind := self._kind(row, record, follower):
                kinds[row] = kind
            if any(record):
                follower = "data" if not kind else "header" if kind == "header" else follower
            below = row
        # A word that also opens a row of data is a level, unless the rest of its row shows otherwise.
        levels = {_first(record) for row, record in records.items() if row not in kinds}
        for row, record in records.items():
            plainly_total = STRONG_TOTAL.match(_first(record)) and self._lacks_text(record)
            if kinds.get(row) == "total" and _first(record) in levels and not plainly_total:
                del kinds[row]
        return kinds

    def _lacks_text(self, record: Record) -> bool:
        return any(not record[i].strip("-") or NUMBER_LIKE.fullmatch(record[i]) for i in self.texts)

    def _suspects(self) -> Ints:
        block, lead = self.block, self.lead
        suspect = block.sizes != self.layout.usual_width
        others = block.columns[:lead] + block.columns[lead + 1 :]
        if others and all(column.null_count for column in others):
            suspect |= np.all([column.is_null().to_numpy() for column in others], axis=0)
        for i in {lead, *self.texts[:1], *np.flatnonzero(self.layout.names)[:1].tolist()}:
            headings = [rf"\Q{heading[i]}\E\s*$" for heading in self.layout.headings if heading[i : i + 1] > [""]]
            suspect |= _matching(block.columns[i], "|".join([TOTAL.pattern, "# ", *headings]))
        return np.flatnonzero(suspect & (block.lines >= self.layout.start))

    def _kind(self, row: int, record: Record, follower: str) -> str | None:
        """None for data. `follower` is what comes next, past other interruptions: data, a header or the end."""
        size, first = int(self.block.sizes[row]), _first(record)
        short = size < (extent(self.layout.names) or len(record))
        if not first:
            return "blank" if short and len(record) > 1 else None  # with one column, a blank line is a missing value
        cells = [cell.lstrip("\ufeff") for cell in record[: extent(record)]]
        if any(cells == heading[: extent(heading)] for heading in self.layout.headings):
            return "header"
        if first in self.expected.levels or NUMBER_LIKE.fullmatch(first):
            return None
        among_numbers = bool(self.layout.numeric[record.index(first)])
        if first.startswith(("#", "```")) and size != self.layout.usual_width:
            return "comment"
        if len(record) == 1:
            return "comment" if COMMENT.match(first) and among_numbers else None
        if TOTAL.match(first) and self._is_total(row, record, among_numbers, follower):
            return "total"
        alone = filled(record) == 1 and bool(record[self.lead])
        if FOOTNOTE.match(first) and (short or (alone and follower == "end")):
            return "note"
        is_phrase_out_of_place = " " in first and (short or among_numbers)
        return "title" if alone and (follower == "header" or is_phrase_out_of_place) else None

    def _is_total(self, row: int, record: Record, among_numbers: bool, follower: str) -> bool:
        """It has only numbers besides its word, and ends its table, or else is out of place there."""
        word = _first(record)
        rest = [cell for cell in record[record.index(word) + 1 :] if cell.strip("-")]
        if not all(map(NUMBER_LIKE.fullmatch, rest)) or self.block.lines[row] < self.layout.start + LEAST_ADDED:
            return False
        if not STRONG_TOTAL.match(word):
            return follower != "data" and (among_numbers or self._lacks_text(record))
        return follower != "data" or among_numbers or bool(re.match(SUBTOTAL, word.lower()))


def _first(record: Record) -> str:
    return next((cell for cell in record if cell), "")


def _matching(column: Column, pattern: str) -> Mask:
    """The cells that begin as the pattern does, in any case."""
    with suppress(pa.ArrowInvalid):
        for part in (column[:TRIAL_CELLS], column):
            part.cast(pa.float64())
        return np.zeros(len(column), bool)
    pattern = rf"(?i)^[\s\x{{feff}}]*(?:{pattern})"
    few = len(column[:TRIAL_CELLS].unique()) < TRIAL_CELLS / 2
    if few and not pc.any(pc.match_substring_regex(column.unique(), pattern)).as_py():
        return np.zeros(len(column), bool)
    return np.asarray(pc.match_substring_regex(column, pattern).fill_null(False).to_numpy())

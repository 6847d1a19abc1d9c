"""Rows among the data that are none: blank lines, repeated headers, comments, titles and totals.

What a row is never depends on the columns that a model reads, so training and prediction skip the same ones.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Ints
from treeforge.tables.layout import COMMENT, NUMBER_LIKE, Layout, extent, filled
from treeforge.tables.records import Block, Record
from treeforge.tables.table import Column, Expectation, Format, Table
from treeforge_schemas import TreeforgeError, counted, quoted

TOTAL = re.compile(r"(?i)((grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt)|average|mean)( \(.*\))?:?$")
FOOTNOTE = re.compile(r"(?i)(sources?|notes?) ?:")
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
        source, layout.names, block.columns, form, place, stored=stored or {}, row_labels=[0] * layout.row_names
    )
    table.typed_in = True
    if layout.second_heading in block.lines[: layout.start]:
        table.skipped.append(f"{unit} {layout.second_heading} (a second header)")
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
        rows, kinds, follower = self._suspects(), {}, "end"
        records, below = self.block.records(rows), len(self.block.lines)
        for row, record in reversed(list(zip(rows.tolist(), records, strict=True))):
            follower = follower if below == row + 1 else "data"
            if kind := self._kind(record, int(self.block.sizes[row]), follower):
                kinds[row] = kind
            if any(record):
                follower = "data" if not kind else "header" if kind == "header" else follower
            below = row
        return kinds

    def _suspects(self) -> Ints:
        block, lead = self.block, self.lead
        suspect = block.sizes != self.layout.usual_width
        others = block.columns[:lead] + block.columns[lead + 1 :]
        if others and all(column.null_count for column in others):
            suspect |= np.all([column.is_null().to_numpy() for column in others], axis=0)
        headings = [
            re.escape(heading[lead]) for heading in self.layout.headings if lead < len(heading) and heading[lead]
        ]
        for i in {lead, *self.texts[:1], *np.flatnonzero(self.layout.names)[:1].tolist()}:
            own = [re.escape(self.layout.names[i]) + r"\s*$"] if self.layout.names[i] else []
            words = "|".join([TOTAL.pattern.removeprefix("(?i)"), "# ", "(source|note)s? ?:", *own, *headings])
            suspect |= _matching(block.columns[i], re.compile(rf"(?i)[\s\ufeff]*({words})"))
        return np.flatnonzero(suspect & (block.lines >= self.layout.start))

    def _kind(self, record: Record, size: int, follower: str) -> str | None:
        """None for data. `follower` is what comes next, past other interruptions: data, a header or the end."""
        width, first = len(record), next((cell for cell in record if cell), "")
        short = size < (extent(self.layout.names) or width)
        if not first:
            return "blank" if short and width > 1 else None  # with one column, a blank line is a missing value
        cells = [cell.lstrip("\ufeff") for cell in record[: extent(record)]]
        if any(cells == heading[: extent(heading)] for heading in self.layout.headings):
            return "header"
        if first in self.expected.levels or NUMBER_LIKE.fullmatch(first) or width == 1:
            return None
        misplaced = bool(self.layout.numeric[record.index(first)])
        if first.startswith(("#", "```")) and (size != self.layout.usual_width or (COMMENT.match(first) and misplaced)):
            return "comment"
        if TOTAL.match(first) and self._is_total(record, first, misplaced or short, follower):
            return "total"
        alone = filled(record) == 1 and bool(record[self.lead])
        sentence = " " in first and short
        if (alone and (follower == "header" or sentence or (misplaced and " " in first))) or FOOTNOTE.match(first):
            return "title" if follower != "end" else "note"
        return None

    def _is_total(self, record: Record, word: str, misplaced: bool, follower: str) -> bool:
        """Besides the word it has only numbers; and no row of data has that word, that gap or that place."""
        at = record.index(word)
        if not all(NUMBER_LIKE.fullmatch(cell) for cell in record[at + 1 :] if cell):
            return False
        lacks_text = any(not record[i] for i in self.texts)
        only_one = pc.sum(pc.equal(self.block.columns[at], word)).as_py() in (0, 1)
        return misplaced or lacks_text or (follower != "data" and only_one)


def _matching(column: Column, pattern: re.Pattern[str]) -> np.typing.NDArray[np.bool_]:
    with suppress(pa.ArrowInvalid):
        column[:100].cast(pa.float64())
        column.cast(pa.float64())
        return np.zeros(len(column), bool)
    distinct = column.unique().drop_null()
    words = distinct.filter(pc.match_substring_regex(distinct, r"^[\s\x{feff}]*[^\d\s]")).to_pylist()
    found = pa.array([word for word in words if pattern.match(word)], pa.string())
    return np.asarray(pc.is_in(column, found).to_numpy())

"""The one CSV parser: Arrow's, which wants rows of equal length, made to take rows of any."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treeforge.data.arrays import Ints, Mask
from treeforge.tables.table import Column, join

Record = list[str]
QUOTED = '"(?:[^"]|"")*"'
ARROW_BLOCK = 1 << 20  # bytes that one of Arrow's threads parses at a time


class Block(NamedTuple):
    """Rows of text, cut or padded to one width. An empty cell is null."""

    columns: list[Column]
    lines: Ints  # on which each row starts
    sizes: Ints  # the cells that each row had; none for a blank line
    spilled: Mask  # whether a filled cell was cut off

    def records(self, rows: Ints) -> list[Record]:
        if not len(rows):
            return []
        columns = (column.to_pylist() for column in pa.table(self.columns, [""] * len(self.columns)).take(rows))
        return [[(cell or "").strip() for cell in record] for record in zip(*columns, strict=True)]


class Grammar:
    """Quoting. Arrow accepts anything, and would let a quote that is never closed swallow the rows after it."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter, self.blanks = delimiter, delimiter == " "
        self.ends = rf"\x{ord(delimiter):02x}\n"  # of a cell, as part of a character class
        self.cells = f'(?:(?:{QUOTED}|[^"{self.ends}][^{self.ends}]*|)[{self.ends}])*'

    def tidied(self, text: bytes) -> bytes:
        """Without the padding around quoted cells; and where blanks are the delimiter, with one between cells."""
        if self.blanks:
            text = _replaced(text, rf"[ \t]*(?:({QUOTED}|[^ \t\n]+)(?:[ \t]*(\n)|[ \t])|(\n))", "\\1\\2\\3\0")
            return text.replace(b"\n\0", b"\n").replace(b"\0", b" ")
        if b'"' in text and b" " in text and (b' "' in text or b'" ' in text):
            padded = rf'(?:^|[{self.ends}]) +"|" +[{self.ends}]'
            if _matches(text, padded):
                return _replaced(text, f" *({QUOTED}) *([{self.ends}])|([^{self.ends}]*[{self.ends}])", r"\1\2\3")
        return text

    def is_closed(self, text: bytes) -> bool:
        return b'"' not in text or _matches(text, f"^{self.cells}$")

    def ends_inside_a_cell(self, text: bytes) -> bool:
        return b'"' in text and _matches(text, f'^{self.cells} *"(?:[^"]|"")*$')

    def first_fault(self, text: bytes) -> int:
        """The offset of the first quoted cell that is not closed rightly."""
        match = re.match(f"{self.cells}+".encode(), text)
        return match.end() if match else 0


def _matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text, pa.large_binary()), pattern).as_py())


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    return bytes(pc.replace_substring_regex(pa.scalar(text, pa.large_binary()), pattern, replacement).as_py())


def arrow_copy(content: bytes) -> pa.Buffer:
    """Arrow's threads may drop their input late. If Python owned it and were exiting, the process would hang."""
    sink = pa.BufferOutputStream()
    sink.write(content)
    return sink.getvalue()


def _arrow(text: bytes, delimiter: str, width: int, on_other_width: Callable[[Any], None] | None = None) -> pa.Table:
    """Only a single thread can number the rows of another width."""
    keys, alone = [str(i) for i in range(width)], on_other_width is not None

    def handler(row: Any) -> str:
        assert on_other_width
        on_other_width(row)
        return "skip"

    block_size = len(text) + 1 if alone or width > 100 else ARROW_BLOCK
    return pyarrow.csv.read_csv(
        arrow_copy(text),
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=not alone, block_size=block_size),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=handler if alone else None,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def row_widths(text: bytes, delimiter: str) -> list[int]:
    """The number of cells in each row that is not blank, in no order."""
    widths: list[int] = []
    single = _arrow(text, delimiter, 1, lambda row: widths.append(row.actual_columns))[0]
    return widths + [1 for cell in single.to_pylist() if cell and cell.strip()]


def _by_width(text: bytes, delimiter: str, usual: int) -> list[tuple[Ints, pa.Table]]:
    """The rows in groups of one width, each with their positions."""
    try:
        return [(np.arange(len(table := _arrow(text, delimiter, usual))), table)]
    except pa.ArrowInvalid:
        others: dict[int, list[Any]] = defaultdict(list)
        table = _arrow(text, delimiter, usual, lambda row: others[row.actual_columns].append(row))
    groups = []
    for width, rows in others.items():
        their_text = "".join(f"{row.text}\n" for row in rows).encode()
        groups.append(
            (np.array([row.number - 1 for row in rows]), _arrow(their_text, delimiter, width, lambda row: None))
        )
    taken = np.array([row.number - 1 for rows in others.values() for row in rows], int)
    return [(np.delete(np.arange(len(table) + len(taken)), taken), table), *groups]


def parse(text: bytes, delimiter: str, usual: int, width: int, first_line: int) -> Block:
    """`text` is whole lines, most of which have the `usual` number of cells."""
    groups = _by_width(text, delimiter, usual)
    count = sum(len(rows) for rows, _ in groups)
    sizes, spilled, parts = np.zeros(count, int), np.zeros(count, bool), []
    for rows, table in groups:
        sizes[rows] = table.num_columns
        for column in table.columns[width:]:
            spilled[rows] |= pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False).to_numpy()
        parts.append([*table.columns[:width], *[pa.chunked_array([pa.nulls(len(rows), pa.string())])] * width][:width])
    columns = parts[0]
    if len(groups) > 1:
        order = np.argsort(np.concatenate([rows for rows, _ in groups]))
        columns = [join(pieces).take(order) for pieces in zip(*parts, strict=True)]
    lines = _first_lines(text, columns, count)
    if all(column.null_count for column in columns):  # Arrow reads a blank line as a row of empty cells
        line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        sizes[np.diff(line_ends, prepend=-1)[lines] == 1] = 0
    return Block(columns, lines + first_line, sizes, spilled)


def _first_lines(text: bytes, columns: list[Column], count: int) -> Ints:
    """Counted from 0. A quoted cell may span lines."""
    if b'"' not in text or text.count(b"\n") == count:
        return np.arange(count)
    spans = 1 + sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in columns)
    return np.asarray(np.cumsum(spans) - spans)

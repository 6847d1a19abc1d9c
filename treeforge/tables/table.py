"""A table whose cells are not yet interpreted."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge_schemas import Reading, TreeforgeError, counted, limits, quoted
from treeforge_schemas.features import MISSING_MARKS

Column = Any  # a pyarrow ChunkedArray
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Format:
    """How a file is written. What is left as None is worked out from the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    header_row: int | None = None  # counted from 1, as an editor or spreadsheet does
    sheet: str | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()

    @property
    def marks(self) -> list[str]:
        return ["", *(mark for mark in (*MISSING_MARKS, *self.missing) if mark not in self.not_missing)]


class Expectation(NamedTuple):
    """What a model knows about a file before it is read."""

    names: Collection[str] = ()
    levels: Collection[str] = ()  # these are data, however much they look like a heading
    marks: Collection[str] = ()
    headerless: bool = False


@dataclass
class Table:
    source: str
    names: list[str]  # empty where a column has none
    columns: list[Column]
    format: Format = field(default_factory=Format)
    places: Ints | None = None  # each row's line or row in the source, where they are not 1, 2, 3 and so on
    unit: str = "row"  # or line
    in_memory: bool = False  # remedies are worded for Python, not for the command line
    semicolons: bool = False
    typed_in: bool = False  # its cells come from a text file or a sheet, where padding is no part of a value
    # Where a column of text also held real numbers, as a workbook's can: those numbers, and NaN for the other cells.
    stored: dict[int, Floats] = field(default_factory=dict)
    row_labels: Collection[int] = ()  # the columns that hold R's row names or a frame's index
    skipped: list[str] = field(default_factory=list)  # a note on each row that was not data
    counts: Floats | None = None  # how often each row occurs, where the user names a column for that
    done: float = 1.0  # the share of the source that has been read, up to the end of these rows
    # Of a sample: the rows of the whole table, and for how many of them each row was drawn.
    sampled_from: int | None = None
    stands_for: Floats | None = None
    weight_readings: dict[str, Reading] = field(default_factory=dict)  # how the whole writes its weights and counts

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        self.unnamed = [not name for name in self.names]
        self.names = [name or f"column_{i + 1}" for i, name in enumerate(self.names)]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def numbered(self) -> Ints:
        return np.arange(len(self)) + 1 if self.places is None else self.places

    def keep(self, rows: Ints) -> None:
        """Remove all other rows."""
        self.places = self.numbered[rows]
        self.columns = [column.take(rows) for column in self.columns]
        self.stored = {i: numbers[rows] for i, numbers in self.stored.items()}
        self.counts = None if self.counts is None else self.counts[rows]
        self.stands_for = None if self.stands_for is None else self.stands_for[rows]

    def taken(self, rows: Ints) -> Table:
        """These rows, in ascending order. Where they are all, nothing is copied."""
        if len(rows) == len(self):
            return self
        (table := copy(self)).keep(rows)
        return table

    def how_many(self, rows: Mask, noun: str) -> str:
        """Of the whole table, for which a sample gives an estimate."""
        if self.stands_for is None:
            return counted(int(rows.sum()), noun)
        estimate = round(sum(self.stands_for[part].sum() for part in np.atleast_2d(rows)))
        return f"about {counted(estimate, noun)}" if estimate else f"0 {noun}s in the sample"

    def matches(self, name: str) -> list[int]:
        """The columns with this name or, failing that, with this name in another case or behind the # of a comment."""
        exact = [i for i, other in enumerate(self.names) if other == name]
        return exact or [
            i
            for i, other in enumerate(self.names)
            if folded(other).removeprefix("# ") == folded(name).removeprefix("# ")
        ]

    def find(self, name: str) -> int:
        found = self.matches(name)
        if len(found) > 1:
            positions = " and ".join(str(i + 1) for i in found[:2])
            raise TreeforgeError(f"{self.source}: columns {positions} are both named {quoted(name)}. Rename one.")
        if not found:
            close = get_close_matches(name, self.names, 1)
            hint = f"Did you mean {quoted(*close)}?" if close else f"Its columns are {quoted(*self.names)}."
            headless = " It seems to have no header row." if all(self.unnamed) else ""
            raise TreeforgeError(f"{self.source} has no column {quoted(name)}.{headless} {hint}")
        return found[0]

    def cell_error(self, row: int, column: int, problem: str) -> TreeforgeError:
        cell = self.columns[column][row].as_py()
        where = f"{self.source}, {self.unit} {self.numbered[row]}, column {quoted(self.names[column])}"
        return TreeforgeError(f"{where}: {quoted('' if cell is None else str(cell).strip())} {problem}")

    def option(self, name: str, *values: str) -> str:
        """An option with these values, whole and ready to paste into a command or a call."""
        if self.in_memory:
            return f"{name.replace('-', '_')}={list(values)!r}"
        return " ".join(f"--{name} {_shell_word(value)}" for value in values)


def join(pieces: Sequence[Column]) -> Column:
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def joined(parts: Sequence[Table]) -> Table:
    """The parts of one source, as one table."""
    table = copy(parts[0])
    table.columns = [join(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
    table.places = np.concatenate([part.numbered for part in parts])
    table.skipped = [note for part in parts for note in part.skipped]
    if table.counts is not None:
        table.counts = np.concatenate([part.counts for part in parts if part.counts is not None])
    return table


def _shell_word(text: str) -> str:
    """In double quotes, which every shell knows, unless a POSIX one would expand something there."""
    return shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"'


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def check_width(source: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise TreeforgeError(f"{source} has {width:,} columns, and the limit is {limits.COLUMNS:,}.")

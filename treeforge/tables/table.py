"""A table whose cells are not yet interpreted."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal

from treeforge_schemas import TreeforgeError, limits, quoted

Column = Any  # a pyarrow ChunkedArray

MISSING_MARKS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
# These mean missing among numbers, but are common as real categories.
NUMBER_MARKS = ("None", "none", "na", "Na", "N/a", "NAN", "Null")


@dataclass(frozen=True)
class Format:
    """How a file is written. What is left as None is worked out from the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()

    @property
    def marks(self) -> list[str]:
        return ["", *(mark for mark in (*MISSING_MARKS, *self.missing) if mark not in self.not_missing)]


@dataclass
class Table:
    source: str
    names: list[str]  # empty where a column has none
    columns: list[Column]
    format: Format = field(default_factory=Format)
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    typed: bool = True  # whether the source has missing values of its own, so that the text "NA" is a category
    in_memory: bool = False  # remedies are worded for Python, not for the command line
    semicolons: bool = False

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        self.unnamed = [not name for name in self.names]
        self.names = [name or f"column_{i + 1}" for i, name in enumerate(self.names)]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def matches(self, name: str) -> list[int]:
        """The columns with this name or, failing that, with this name in another case."""
        exact = [i for i, other in enumerate(self.names) if other == name]
        return exact or [i for i, other in enumerate(self.names) if folded(other) == folded(name)]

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
        cell = quoted(str(self.columns[column][row].as_py() or "").strip())
        return TreeforgeError(
            f"{self.source}, {self.place(row)}, column {quoted(self.names[column])}: {cell} {problem}"
        )


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def check_width(source: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise TreeforgeError(f"{source} has {width:,} columns, and the limit is {limits.COLUMNS:,}.")

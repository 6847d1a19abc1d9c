"""Rows of text cells become columns."""

from collections.abc import Sequence

import pyarrow as pa

from treeforge.tables.layout import Record, extent
from treeforge.tables.table import Column
from treeforge_schemas import TreeforgeError, counted, quoted


def to_columns(source: str, numbered: Sequence[tuple[int, Record]], names: list[str]) -> tuple[list[Column], list[int]]:
    """The columns and line numbers of records, without blank lines and repeats of the header."""
    width, named = len(names), extent(names)
    rows, lines = [], []
    for line, record in numbered:
        if len(record) <= 1 and not "".join(record).strip():
            if width > 1:
                continue
            record = [""]  # with one column, a blank line is a missing value
        if named and record[0].strip().lstrip("\ufeff") == names[0] and _is_header(record, names[:named]):
            continue
        if len(record) != width:
            if len(record) < (named or width) or "".join(record[width:]).strip():
                if not "".join(record).strip():
                    continue
                raise TreeforgeError(
                    f"{source}, line {line}: this row has {counted(len(record), 'cell')}, but the table has "
                    f"{counted(named or width, 'column')}. It starts {quoted(*record[:3])}. Mend or remove the line; "
                    "a cell that holds the delimiter needs double quotes."
                )
            record = (record + [""] * width)[:width]
        rows.append(record)
        lines.append(line)
    cells = zip(*rows, strict=True) if rows else [()] * width
    return [pa.chunked_array([pa.array(column, pa.string())]) for column in cells], lines


def _is_header(record: Record, names: list[str]) -> bool:
    return [cell.strip() for cell in record[1 : len(names)]] == names[1:]

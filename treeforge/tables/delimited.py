"""Delimited text, a chunk at a time.

The csv module defines how text is read. A chunk in which every line is one plain record goes to Arrow's parser, which
reads it the same way and much faster.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from treeforge.tables.layout import Record, find_layout
from treeforge.tables.records import to_columns
from treeforge.tables.table import Column, Format, Table, check_width, folded
from treeforge_schemas import TreeforgeError, quoted

CHUNK = 1 << 23  # characters
HEAD = 1 << 18  # characters that settle the delimiter and the layout
DELIMITERS = "\t;|,"  # the earlier wins a tie
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


def read_delimited(
    source: str, stream: TextIO, form: Format, expected: Collection[str], verbatim: Collection[str]
) -> Iterator[Table]:
    """`verbatim` names columns whose text must be kept even if it spells numbers."""
    head = _read_lines(stream, HEAD)
    if "\0" in head:
        raise TreeforgeError(f"{source} is not {form.encoding} text. If it is text, try --encoding utf-16.")
    head = re.sub(r"\Asep=.\n", "\n", head.removeprefix("\ufeff"))
    delimiter = form.delimiter or _find_delimiter(head)
    numbered = list(_records(source, head, delimiter, 1))
    records = [[cell.strip() for cell in record] for _, record in numbered]
    if not any(map(any, records)):
        raise TreeforgeError(f"{source} is empty.")
    names, start = find_layout(records, form, expected)
    check_width(source, len(names))

    def table(columns: list[Column], lines: Sequence[int]) -> Table:
        return Table(source, names, columns, form, lambda row: f"line {lines[row]}", False, semicolons=delimiter == ";")

    yield table(*to_columns(source, numbered[start:], names))
    numeric = _plain_numbers(records[start:], names, form, verbatim)
    line = head.count("\n") + 1
    while chunk := _read_lines(stream, CHUNK):
        encoded = chunk.encode()
        count = int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord("\n")))
        if columns := _quickly(encoded, count, delimiter, names, numeric, form):
            yield table(columns, range(line, line + count))
        else:
            yield table(*to_columns(source, list(_records(source, chunk, delimiter, line)), names))
        line += count


def _read_lines(stream: TextIO, size: int) -> str:
    """About `size` characters, ending at the end of a line that is outside quotes."""
    parts = [stream.read(size) + stream.readline()]
    quotes = parts[0].count('"') if '"' in parts[0] else 0
    while quotes % 2 and len(parts) < 10_000 and (line := stream.readline()):
        parts.append(line)
        quotes += line.count('"')
    text = "".join(parts)
    return text if text.endswith("\n") or not text else text.removesuffix("\x1a") + "\n"


def _reader(text: str, delimiter: str, strict: bool) -> "csv._reader.Reader":  # type: ignore[name-defined]
    if delimiter == " ":
        text = re.sub(r"^ +| +$", "", text.replace("\t", " "), flags=re.MULTILINE)
    elif '" ' in text:  # padding after a closing quote
        text = re.sub(rf'("[^"]*") +(?={re.escape(delimiter)}|$)|("[^"]*")', r"\1\2", text, flags=re.MULTILINE)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _records(source: str, text: str, delimiter: str, first_line: int) -> Iterator[tuple[int, Record]]:
    reader, line = _reader(text, delimiter, strict=True), first_line
    try:
        for record in reader:
            yield line, record
            line = first_line + reader.line_num
    except csv.Error:
        start = quoted(text.split("\n")[line - first_line])
        raise TreeforgeError(
            f"{source}, line {line}: a quoted cell in {start} is not closed where it should be. "
            'Close it, and write any " inside it as "".'
        ) from None


def _find_delimiter(head: str) -> str:
    """The delimiter that gives the most lines the same number of cells. A space stands for runs of blanks."""

    def regularity(delimiter: str) -> tuple[float, int]:
        records = islice(_reader(head, delimiter, strict=False), 500)
        widths = Counter(len(record) for record in records if "".join(record).strip())
        width = max((width for width in widths if width > 1), key=lambda width: (widths[width], width), default=0)
        return (widths[width] / widths.total(), width) if width else (0, 0)

    fits = {delimiter: regularity(delimiter) for delimiter in (*DELIMITERS, " ")}
    best = max(DELIMITERS, key=lambda delimiter: fits[delimiter][0])
    (share, width), (blank_share, blank_width) = fits[best], fits[" "]
    padded = best != "\t" and head.count(f"{best} ") + head.count(f" {best}") > head.count(best) / 2
    if blank_share > max(share, 0.8) and (share < 0.5 or (blank_width >= width and not padded)):
        return " "
    return best if share else "\t"


def _plain_numbers(records: Sequence[Record], names: list[str], form: Format, verbatim: Collection[str]) -> list[int]:
    """The columns that Arrow may read as numbers straight away. The last one is usually the label."""
    rows = [record for record in records[:200] if len(record) >= len(names)]
    if form.decimal == "," or not rows or any(re.fullmatch(r"[-\d.]+,\d+", cell) for row in rows for cell in row):
        return []
    kept, marks = set(map(folded, verbatim)), set(form.marks)
    return [
        i
        for i, name in enumerate(names[:-1])
        if folded(name or f"column_{i + 1}") not in kept
        and (cells := [row[i] for row in rows if row[i] not in marks])
        and all(map(PLAIN_NUMBER.fullmatch, cells))
    ]


def _quickly(
    chunk: bytes, lines: int, delimiter: str, names: list[str], numeric: list[int], form: Format
) -> list[Column] | None:
    """The chunk's columns by way of Arrow; None if it has padded quotes, or a line that is not just one record."""
    oddly_quoted = b'"' in chunk and (f'{delimiter} "'.encode() in chunk or chunk.count(b'"') % 2)
    if delimiter == " " or len(names) == 1 or oddly_quoted:
        return None
    keys = [str(i) for i in range(len(names))]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(chunk),
            pyarrow.csv.ReadOptions(column_names=keys),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()) | {keys[i]: pa.float64() for i in numeric},
                null_values=form.marks,
            ),
        )
        repeats_header = not numeric and any(names) and max(names, key=len).encode() in chunk
        if len(table) == lines and not repeats_header:
            return list(table.columns)
    return None

"""Open a file of any supported kind as a series of tables."""

import gzip
import io
import re
import sys
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa

from treeforge.files import PathLike
from treeforge.tables.delimited import read_delimited
from treeforge.tables.layout import find_layout
from treeforge.tables.records import to_columns
from treeforge.tables.table import Format, Table, check_width
from treeforge_schemas import TreeforgeError, quoted

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
PARQUET_ROWS = 1 << 17


def read_tables(
    path: PathLike, form: Format, verbatim: Collection[str] = (), expected: Collection[str] = ()
) -> Iterator[Table]:
    """The file's rows in order, in at least one table. `-` is standard input. `expected` names help find the header."""
    source = "standard input" if str(path) == "-" else str(path)
    ending = Path(str(path).lower().removesuffix(".gz")).suffix
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            if str(path).lower().endswith(".gz"):
                stream = stack.enter_context(gzip.open(stream))  # type: ignore[arg-type]
            if ending in PARQUET:
                yield from _read_parquet(source, stream, form)
            elif ending in WORKBOOKS:
                yield _read_workbook(source, stream, form, expected)
            elif ending == ".arff":
                yield _read_arff(source, io.TextIOWrapper(stream, form.encoding), form)
            else:
                yield from read_delimited(source, io.TextIOWrapper(stream, form.encoding), form, expected, verbatim)
    except UnicodeError:
        raise TreeforgeError(
            f"{source} is not {form.encoding} text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, pa.ArrowException) as error:
        raise TreeforgeError(f"{source} is damaged, or not what its ending says: {error}") from None


def read_table(path: PathLike, form: Format, verbatim: Collection[str] = ()) -> Table:
    """The whole file."""
    parts = list(read_tables(path, form, verbatim))
    starts, places = list(accumulate(map(len, parts), initial=0)), [part.place for part in parts]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return places[part](row - starts[part])

    table = parts[0]
    table.columns = [_joined(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)]
    table.place = place
    return table


def _joined(pieces: tuple[Any, ...]) -> Any:
    """One column from its pieces. Pieces read as numbers stay so if the text ones are plain numbers too."""
    if len({piece.type for piece in pieces}) > 1:
        try:
            pieces = tuple(piece.cast(pa.float64()) for piece in pieces)
        except pa.ArrowInvalid:
            pieces = tuple(piece.cast(pa.string()) for piece in pieces)
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def _read_parquet(source: str, stream: IO[bytes], form: Format) -> Iterator[Table]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream)
    schema = file.schema_arrow
    names = ["" if re.fullmatch(r"__index_level_\d+__", name) else name for name in schema.names]
    order = sorted(range(len(names)), key=lambda i: bool(names[i]))  # pandas saves its index last, where labels go
    check_width(source, len(names))
    done = 0
    for batch in file.iter_batches(PARQUET_ROWS) if file.metadata.num_rows else [schema.empty_table()]:
        columns = pa.table(batch).columns
        table = Table(source, [names[i] for i in order], [columns[i] for i in order], form)
        table.place = lambda row, before=done: f"row {before + row + 1}"  # type: ignore[misc]
        yield table
        done += len(batch)


def _read_workbook(source: str, stream: IO[bytes], form: Format, expected: Collection[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(stream)
        if form.sheet is not None and form.sheet not in book.sheet_names:
            raise TreeforgeError(f"{source} has no sheet {quoted(form.sheet)}. It has {quoted(*book.sheet_names)}.")
        sheets = [book.get_sheet_by_name(name) for name in ([form.sheet] if form.sheet else book.sheet_names)]
    except CalamineError as error:
        raise TreeforgeError(f"{source} is damaged, or not a workbook: {error}") from None
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(sheets) > 1:
        source = f"{source}, sheet {quoted(sheet.name)}"
    rows = sheet.to_python(skip_empty_area=False)
    records = [
        [f"{cell:.17g}" if isinstance(cell, float) and cell.is_integer() else str(cell).strip() for cell in row]
        for row in rows
    ]
    if not any(map(any, records)):
        raise TreeforgeError(f"{source} is empty.")
    names, start = find_layout(records[:2000], form, expected)
    columns, lines = to_columns(source, list(enumerate(records, 1))[start:], names)
    return Table(source, names, columns, form, lambda row: f"row {lines[row]}", typed=False)


def _read_arff(source: str, stream: TextIO, form: Format) -> Table:
    import arff

    # liac-arff would cut 1.5 to 1 in an integer column, and has no date type.
    attribute = r"""(?im)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""
    text = re.sub(attribute + r"integer\b.*", r"\1numeric", stream.read().removeprefix("\ufeff"))
    text = re.sub(r"(?im)^\s*(@\w+)\s+(?=\S)(?<![\r\n])", r"\1 ", re.sub(attribute + r"date\b.*", r"\1string", text))
    try:
        document = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise TreeforgeError(f"{source} is not valid ARFF: {error}") from None
    names, columns = [], []
    for i, (name, kind) in enumerate(document["attributes"]):
        cells = pa.array(
            [row[i] for row in document["data"]], pa.float64() if kind in ("NUMERIC", "REAL") else pa.string()
        )
        names.append(name)
        columns.append(pa.chunked_array([cells.dictionary_encode() if isinstance(kind, list) else cells]))
    return Table(source, names, columns, replace(form, decimal=form.decimal or "."))

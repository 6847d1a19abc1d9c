"""Open a file of any supported kind as a series of tables."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, TextIO

import numpy as np
import pyarrow as pa

from treeforge.files import PathLike, descriptor
from treeforge.tables.delimited import read_delimited
from treeforge.tables.records import arrow_copy
from treeforge.tables.table import Expectation, Format, Table, check_width, joined
from treeforge_schemas import TreeforgeError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
PARQUET_ROWS, PARQUET_CELLS = 1 << 17, 1 << 23  # the most in one table
PARQUET_BUFFER = 1 << 16  # bytes of each column that are read at a time, however large its row group
NOTHING = Expectation()


def read_tables(path: PathLike, form: Format, expected: Expectation = NOTHING) -> Iterator[Table]:
    """The file's rows in order, in at least one table. `-` is standard input."""
    source = "standard input" if str(path) == "-" else str(path)
    ending = Path(str(path).lower().removesuffix(".gz")).suffix
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            stream: IO[bytes] = file
            if str(path).lower().endswith(".gz"):
                stream = stack.enter_context(gzip.open(stream))  # type: ignore[arg-type]
            if ending in PARQUET:
                unpacked = isinstance(stream, gzip.GzipFile)  # no Python file, for the reason that `arrow_copy` gives
                yield from _read_parquet(
                    source, arrow_copy(stream.read()) if unpacked else pa.OSFile(os.fsencode(path)), form
                )
            elif ending in WORKBOOKS:
                from treeforge.tables.workbooks import read_workbook

                yield read_workbook(source, stream, form, expected)
            elif ending == ".arff":
                yield _read_arff(source, io.TextIOWrapper(stream, form.encoding), form)
            else:
                if codecs.lookup(form.encoding).name != "utf-8":
                    stream = io.BufferedReader(
                        pa.transcoding_input_stream(pa.PythonFile(stream, "r"), form.encoding, "utf-8")
                    )
                size = Path(path).stat().st_size if can_be_reread(path) else 0
                for table in read_delimited(source, stream, form, expected):
                    table.done = file.tell() / size if size else 0
                    yield table
    except UnicodeError:
        raise TreeforgeError(
            f"{source} is not {form.encoding} text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (EOFError, OSError, zlib.error, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # from the system; gzip and Arrow give none for bad content
            raise
        raise TreeforgeError(f"{source} is damaged, or not what its ending says: {error}") from None


def can_be_reread(path: PathLike) -> bool:
    return str(path) != "-" and Path(path).is_file() and descriptor(path) is None


def read_table(path: PathLike, form: Format) -> Table:
    """The whole file."""
    return joined(list(read_tables(path, form)))


def _read_parquet(source: str, content: pa.Buffer | pa.NativeFile, form: Format) -> Iterator[Table]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(content, buffer_size=PARQUET_BUFFER, pre_buffer=False)
    schema = file.schema_arrow
    check_width(source, len(schema.names))
    index = [name for name in schema.names if name in (schema.pandas_metadata or {}).get("index_columns", ())]
    order = sorted(range(len(schema.names)), key=lambda i: schema.names[i] not in index)  # pandas saves it last
    names = [re.sub(r"^__index_level_\d+__$", "", schema.names[i]) for i in order]
    described = (schema.pandas_metadata or {}).get(
        "columns", ()
    )  # Parquet itself forgets that integers were categories
    declared, done = {column["name"] for column in described if column["pandas_type"] == "categorical"}, 0
    rows, step = file.metadata.num_rows, min(PARQUET_ROWS, PARQUET_CELLS // max(len(names), 1))
    for batch in file.iter_batches(step) if rows else [schema.empty_table()]:
        columns = pa.table(batch).columns
        columns = [
            c.dictionary_encode() if name in declared else c for name, c in zip(schema.names, columns, strict=True)
        ]
        places, done = done + 1 + np.arange(len(batch)), done + len(batch)
        ordered, share = [columns[i] for i in order], done / max(rows, 1)
        yield Table(source, names, ordered, form, places, row_labels=range(len(index)), done=share)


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

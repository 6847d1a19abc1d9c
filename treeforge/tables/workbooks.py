"""A workbook's sheet as its reader sees it: with merged cells filled in, and percent and currency signs shown."""

import io
import re
import zipfile
from collections.abc import Iterable
from decimal import Decimal
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from treeforge.tables import opendocument
from treeforge.tables.delimited import HEAD_LINES
from treeforge.tables.interruptions import data_rows
from treeforge.tables.layout import find_layout
from treeforge.tables.numbers import SIGNS
from treeforge.tables.records import Block
from treeforge.tables.table import Expectation, Format, Table, check_width
from treeforge_schemas import TreeforgeError, quoted

# In an xlsx file's styles: a built-in format for currency or percent, or a format of its own with such a sign.
SIGNED_STYLE = re.compile(rf'<(\w+:)?xf [^>]*numFmtId="([5-9]|10|4[24])"|formatCode="[^"]*[{SIGNS}]')


def read_workbook(source: str, stream: IO[bytes], form: Format, expected: Expectation) -> Table:
    content = io.BytesIO(stream.read())
    source, sheet, merged = _choose_sheet(source, content, form)
    rows = sheet.to_python(skip_empty_area=False)
    check_width(source, len(rows[0]) if rows else 0)
    signs = _signs(content, sheet.name)
    head = [[_text(cell).strip() for cell in row] for row in rows[: HEAD_LINES + (form.header_row or 0)]]
    layout = find_layout(source, head, list(range(1, len(head) + 1)), form, expected)
    for (top, left), (bottom, right) in merged:
        is_title = top == bottom and sum(cell != "" for row in rows[top : top + 1] for cell in row) < 2
        if layout.start <= top + 1 <= len(rows) and left < len(rows[top]) and not is_title:
            for cells in rows[top : bottom + 1]:
                cells[left : right + 1] = [rows[top][left]] * len(cells[left : right + 1])
    texts = [[_text(cell) or None for cell in column] for column in zip(*rows, strict=True)]
    numbers = np.array([[cell if type(cell) in (int, float) else np.nan for cell in row] for row in rows], float).T
    for (row, column), sign in signs.items():
        if row < len(rows) and column < len(texts) and not np.isnan(numbers[column, row]):
            shown = Decimal(f"{numbers[column, row]:.15g}").scaleb(2 if sign == "%" else 0)  # a sheet keeps 15 digits
            texts[column][row], numbers[column, row] = f"{shown:f}{sign}", shown
    columns = [pa.chunked_array([pa.array(column, pa.string())]) for column in texts]
    block = Block(columns, np.arange(len(rows)) + 1, np.full(len(rows), len(columns)), np.zeros(len(rows), bool))
    return data_rows(source, block, layout, form, expected, "row", dict(enumerate(numbers)))


def _loaded(
    book: CalamineWorkbook, content: IO[bytes], name: str
) -> tuple[CalamineSheet, Iterable[opendocument.Range]]:
    """A sheet, and its merged ranges."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or ()
    except MergedCellsNotSupported:  # in an ODS file
        return book.get_sheet_by_name(name, load_merged_cells=False), opendocument.merged_ranges(content, name)


def _choose_sheet(
    source: str, content: IO[bytes], form: Format
) -> tuple[str, CalamineSheet, Iterable[opendocument.Range]]:
    """The sheet that was named, or the largest visible one: the file's name with it, itself and its merged ranges."""
    try:
        book = CalamineWorkbook.from_filelike(content)
        if form.sheet is not None and form.sheet not in book.sheet_names:
            raise TreeforgeError(f"{source} has no sheet {quoted(form.sheet)}. It has {quoted(*book.sheet_names)}.")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [form.sheet] if form.sheet else visible or book.sheet_names
        sheets = [_loaded(book, content, name) for name in names]
    except CalamineError as error:
        raise TreeforgeError(f"{source} is damaged, or not a workbook: {error}") from None
    sheet, merged = max(sheets, key=lambda one: one[0].height * one[0].width)
    return f"{source}, sheet {quoted(sheet.name)}" if len(sheets) > 1 else source, sheet, merged


def _text(cell: Any) -> str:
    return f"{cell:.17g}" if isinstance(cell, float) and cell.is_integer() else str(cell)


def _signs(content: IO[bytes], sheet: str) -> dict[tuple[int, int], str]:
    """The sign that each cell's format shows. Only openpyxl tells formats, and it is slow, so it is asked last."""
    if not zipfile.is_zipfile(content) or "xl/styles.xml" not in (archive := zipfile.ZipFile(content)).namelist():
        return {}
    if not SIGNED_STYLE.search(archive.read("xl/styles.xml").decode(errors="replace")):
        return {}
    import openpyxl

    worksheet = openpyxl.load_workbook(content, read_only=True, data_only=True)[sheet]
    worksheet.reset_dimensions()
    return {
        (cell.row - 1, cell.column - 1): sign
        for row in worksheet.iter_rows()
        for cell in row
        if cell.value is not None and (sign := _sign_of(cell.number_format))
    }


def _sign_of(number_format: str) -> str | None:
    """[$€-407] shows a euro sign, and [$-409] nothing. A percent sign in quotes is only text, and scales nothing."""
    shown = re.sub(r'\[\$([^-\]]*)[^\]]*\]|_.|"%"|\\%', r"\1", number_format)
    return next((sign for sign in SIGNS if sign in shown), None)

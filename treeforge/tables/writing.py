"""CSV output that a spreadsheet cannot run."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from treeforge.tables.table import Column


def cells(texts: Any) -> Column:
    """Text as CSV cells. An apostrophe goes before what would start a formula; plain numbers need none."""
    texts = (texts if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts, pa.string())).fill_null("")
    number = pc.match_substring_regex(texts, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    texts = pc.if_else(number, texts, pc.replace_substring_regex(texts, r"^(\s*[-+=@]|[\t\r])", r"'\1"))
    wrapped = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, r'[",;\t\r\n]'), wrapped, texts)


def line(texts: Sequence[Any]) -> str:
    return ",".join(cells([str(text) for text in texts]).to_pylist())


def lines(columns: Sequence[Column]) -> bytes:
    """Rows from columns of finished cells."""
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist()
    return "\n".join([*rows, ""]).encode()


def records(rows: Sequence[Mapping[str, Any]]) -> str:
    """A whole small table, with its header."""
    body = (["" if value is None else value for value in row.values()] for row in rows)
    return "".join(f"{line(row)}\n" for row in (list(rows[0]), *body))

"""Delimited text, a chunk at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO

import numpy as np

from treeforge.tables.interruptions import TOTAL, data_rows
from treeforge.tables.layout import MOST_TITLE_ROWS, Layout, find_layout
from treeforge.tables.records import Grammar, parse, row_widths
from treeforge.tables.table import Expectation, Format, Table, check_width, folded
from treeforge_schemas import TreeforgeError, quoted

CHUNK = 1 << 23  # bytes
HEAD_LINES = 300  # that settle the delimiter and the layout
HEAD_BYTES = 1 << 18  # past which fewer lines do
LEAST_HEAD_LINES = 2 * MOST_TITLE_ROWS
LONGEST_CELL = 10_000  # lines; a quote that stays open for longer was never closed
DELIMITERS = "\t;|,"  # the earlier wins a tie
UNIT_SEPARATOR = "\x1f"  # the delimiter of a file with one column, since no text holds it
NUMBERS_APART = re.compile(rb"(?m)(^|\t) *[-+]?[\d.]+(  +[-+]?[\d.]+| +[-+]?\d*\.\d+)")


def read_delimited(source: str, stream: IO[bytes], form: Format, expected: Expectation) -> Iterator[Table]:
    """`stream` gives UTF-8."""
    text = _lines(source, form, _head(stream, form)).removeprefix("\ufeff".encode())
    text = re.sub(rb"\Asep=.\n", b"\n", text)
    if not text.strip():
        raise TreeforgeError(f"{source} is empty.")
    grammar, layout, line = Grammar(form.delimiter or _find_delimiter(text, expected)), None, 1
    while text:
        text = _whole_rows(source, form, stream, grammar, text, line)
        layout = layout or _layout(source, text, grammar.delimiter, form, expected)
        block = parse(text, grammar.delimiter, layout.usual_width, len(layout.names), line)
        table = data_rows(source, block, layout, form, expected, "line")
        table.semicolons = grammar.delimiter == ";"
        yield table
        line += text.count(b"\n") if b'"' in text else len(block.lines)
        text = _lines(source, form, stream.read(CHUNK) + stream.readline())


def _head(stream: IO[bytes], form: Format) -> bytes:
    lines: list[bytes] = []
    size, least = 0, LEAST_HEAD_LINES + (form.header_row or 0)
    while len(lines) < least or (len(lines) < HEAD_LINES and size < HEAD_BYTES):
        if not (line := stream.readline()):
            break
        lines.append(line)
        size += len(line)
    return b"".join(lines)


def _lines(source: str, form: Format, text: bytes) -> bytes:
    """Checked text in which every line ends in a line feed."""
    if not text.isascii():
        text.decode()
    if b"\0" in text:
        raise TreeforgeError(f"{source} is not {form.encoding} text. If it is text, try --encoding utf-16.")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") or not text else text.removesuffix(b"\x1a") + b"\n"


def _whole_rows(source: str, form: Format, stream: IO[bytes], grammar: Grammar, text: bytes, line: int) -> bytes:
    """A chunk, continued until it ends outside quotes and on a row that cannot be a title or total.

    Whether such a row is data depends on what follows it, which must not depend on where the chunk ends.
    """
    for _ in range(MOST_TITLE_ROWS):
        last = text[text.rfind(b"\n", 0, -1) + 1 :].decode()
        filled = [cell for cell in last.split(grammar.delimiter) if cell.strip(' "\n')]
        if len(filled) > 2 and not TOTAL.match(filled[0].strip(' "')):
            break
        text += _lines(source, form, stream.readline())
    lines_left = LONGEST_CELL
    while not grammar.is_closed(tidy := grammar.tidied(text)):
        more = _up_to_a_quote(stream, lines_left) if grammar.ends_inside_a_cell(tidy) else []
        if not more:
            raise _unclosed(source, tidy, grammar.first_fault(tidy), line)
        text, lines_left = text + _lines(source, form, b"".join(more)), lines_left - len(more)
    return tidy


def _up_to_a_quote(stream: IO[bytes], most: int) -> list[bytes]:
    lines = []
    for line in islice(stream, most):
        lines.append(line)
        if b'"' in line:
            break
    return lines


def _unclosed(source: str, text: bytes, offset: int, first_line: int) -> TreeforgeError:
    number = first_line + text.count(b"\n", 0, offset)
    row = text[text.rfind(b"\n", 0, offset) + 1 : text.find(b"\n", offset)].decode()
    return TreeforgeError(
        f"{source}, line {number}: a quoted cell in {quoted(row)} is not closed where it should be. "
        'Close it, and write any " inside it as "".'
    )


def _layout(source: str, head: bytes, delimiter: str, form: Format, expected: Expectation) -> Layout:
    widths = Counter(row_widths(head, delimiter)) or Counter([1])
    check_width(source, max(widths))
    block = parse(head, delimiter, widths.most_common(1)[0][0], max(widths), 1)
    rows = np.arange(min(len(block.lines), HEAD_LINES + (form.header_row or 0)))
    records = [record[:size] for record, size in zip(block.records(rows), block.sizes.tolist(), strict=False)]
    starts_quoted = head[head.rfind(b"\n", 0, -1) + 1 :].startswith(b'"')
    return find_layout(source, records, block.lines[rows].tolist(), form, expected, starts_quoted)


def _find_delimiter(head: bytes, expected: Expectation) -> str:
    """The delimiter that gives the most lines the same number of cells. A space stands for runs of blanks."""
    if folded(head[: head.index(b"\n")].decode().strip('"')) in map(folded, expected.names):
        return UNIT_SEPARATOR
    head = re.sub(rb"(?m)^#[ #].*\n(?=.)", b"", head)  # comments

    def regularity(delimiter: str) -> tuple[float, int]:
        if delimiter.encode() not in head and not (delimiter == " " and b"\t\t" in head):
            return 0, 0
        widths = Counter(row_widths(Grammar(delimiter).tidied(head), delimiter))
        width = max((width for width in widths if width > 1), key=lambda width: (widths[width], width), default=0)
        return (widths[width] / widths.total(), width) if width else (0, 0)

    fits = {delimiter: regularity(delimiter) for delimiter in DELIMITERS}
    best = max(DELIMITERS, key=lambda delimiter: fits[delimiter][0])
    (share, width), (blank_share, blank_width) = fits[best], regularity(" ")
    mark = best.encode()
    padded = best != "\t" and head.count(mark + b" ") + head.count(b" " + mark) > head.count(mark) / 2
    aligned = best == "\t" and blank_share >= share and len(NUMBERS_APART.findall(head)) > head.count(b"\n") / 2
    if aligned or (blank_share > max(share, 0.8) and (share < 0.5 or (blank_width >= width and not padded))):
        return " "
    return best if share else "\t"

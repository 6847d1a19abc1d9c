"""Where a table starts among rows of text: past any title rows, with or without a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from treeforge.tables.table import NUMBER_MARKS, Format, folded

Record = list[str]
MOST_TITLE_ROWS = 30
NUMBER_LIKE = re.compile(r"[-+\u2212(]?[$€£¥]?\s?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?\s?[%$€£¥)]?")


class Layout(NamedTuple):
    names: list[str]  # empty texts when there is no header
    start: int  # the first record of data


def filled(record: Record) -> int:
    return sum(map(bool, record))


def extent(record: Record) -> int:
    """The number of cells up to the last filled one."""
    return next((i + 1 for i in reversed(range(len(record))) if record[i]), 0)


def find_layout(records: Sequence[Record], form: Format, expected: Collection[str]) -> Layout:
    """From a file's first records, with cells stripped. A record that holds `expected` names is the header."""
    first = _first_full(records)
    header = form.header
    if expected and header is not False:
        wanted = set(map(folded, expected))
        hits = [len(wanted.intersection(map(folded, record))) for record in records[: first + 2]]
        if max(hits):
            first, header = hits.index(max(hits)), True
        elif header is None and all(re.fullmatch(r"column_\d+", name) for name in expected):
            header = False
    top, body = records[first], [record for record in records[first + 1 :] if any(record)]
    if header is None:
        header = _is_header(top, [record for record in body if record != top], {*form.marks, *NUMBER_MARKS})
    if header:
        return Layout(top, first + 1)
    if first and len(records[first - 1]) == len(top) and any(records[first - 1][1:]):
        first = next(i for i, record in enumerate(records) if len(record) == len(top) and any(record))  # sparse data
    return Layout([""] * Counter(map(len, [top, *body])).most_common(1)[0][0], first)


def _first_full(records: Sequence[Record]) -> int:
    """The first record that is not blank or a title. A title fills at most two cells and half the width."""
    present = [i for i, record in enumerate(records) if any(record)]
    width = sorted(extent(records[i]) for i in present)[len(present) * 3 // 4]
    for i in present[:MOST_TITLE_ROWS]:
        record = records[i]
        if extent(record) >= width or filled(record) > min(2, width / 2):
            return i
    return present[0]


def _is_header(top: Record, body: Sequence[Record], marks: set[str]) -> bool:
    """Each column votes: a header is text above numbers, or a word that a column of repeated words never repeats."""
    above_numbers, above_words = [], []
    for i, cell in enumerate(top):
        below = [record[i] for record in body if i < len(record) and record[i] not in marks]
        if cell in marks or not below:
            continue
        if sum(bool(NUMBER_LIKE.fullmatch(other)) for other in below[:100]) > len(below[:100]) / 2:
            above_numbers.append(not NUMBER_LIKE.fullmatch(cell))
        elif len(set(below)) <= len(below) / 2:
            above_words.append(cell not in below)
    if any(above_numbers):
        return all(above_words) or sum(above_numbers + above_words) >= len(above_numbers + above_words) / 2
    cells = [cell for cell in top if cell]
    if cells == [str(i) for i in range(len(cells))] and len(cells) > 2:  # how pandas names unnamed columns
        return True
    if not above_numbers:
        return sum(above_words) >= len(above_words) / 2
    # Numbers on top are names, such as years or wavelengths, only if they run in order beside names of other columns.
    numbers = [float(cell) for cell in top if re.fullmatch(r"\d+(\.\d+)?", cell)]
    ordered = len(numbers) == len(above_numbers) and sorted(set(numbers)) in (numbers, numbers[::-1])
    return ordered and bool(above_words) and all(above_words)

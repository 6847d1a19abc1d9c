"""Columns that say how rows may be split into folds: each row's group, or its time."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.tables.cells import Distinct, is_numeric
from treeforge.tables.flaws import MONTH
from treeforge.tables.measures import Survey, is_measure
from treeforge.tables.table import Table

# Formats of a day once its parts are joined by spaces. A column may mix the plain ones with those of one convention.
PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y", "%b %Y")
CONVENTIONS = {
    "day first": ("%d %m %Y", "%d %m %y"),
    "month first": ("%m %d %Y", "%m %d %y"),
    "year first": ("%y %m %d",),  # considered only with dashes, since 13/02/21 is nearly never meant so
}
CLOCK = re.compile(
    r"(?:[ t,]+|^)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
ORNAMENT = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
DAY_SECONDS = 86_400
REMEDY = "Write dates as 2024-03-01."


def read_groups(table: Table, index: int) -> Ints:
    """A code for each row's group."""
    texts, rows = _cells(table, index, "group")
    return np.unique(np.array(texts, object), return_inverse=True)[1][rows]


def read_times(table: Table, index: int) -> Ints:
    """The rank of each row's time among the different times, from dates or from numbers."""
    texts, rows = _cells(table, index, "time")
    if pa.types.is_temporal(table.columns[index].type):
        return _ranks(pc.rank(table.columns[index], tiebreaker="dense").to_numpy())
    if is_numeric(table.columns[index]):
        return _ranks(table.columns[index].to_numpy())
    if np.isnan(numbers := np.array([_number(text) for text in texts]))[rows].mean() > 0.5:
        return _ranks(_dates(table, index, texts, rows))
    _refuse_unread(table, index, np.isnan(numbers)[rows])
    survey = Survey(table)  # which knows the decimal mark, but takes 01 for a code
    return _ranks(survey.values(index) if is_measure(survey.cells[index]) else numbers[rows])


def _dates(table: Table, index: int, texts: list[str], rows: Ints) -> Floats:
    """Each row's time in seconds. Conventions that read every cell must agree on the order."""
    moments = [_day_and_seconds(text.lower()) for text in texts]
    days, readings = {day for day, _ in moments}, {}
    for convention in CONVENTIONS:
        starts = {day: _start_of(day, convention) for day in days} if days != {""} else {"": 0.0}  # clock times alone
        readings[convention] = np.array([starts[day] + seconds for day, seconds in moments])[rows]
    _refuse_unread(table, index, min(map(np.isnan, readings.values()), key=np.count_nonzero))
    (first, times), *others = ((name, times) for name, times in readings.items() if not np.isnan(times).any())
    for second, other in others:
        if (_ranks(times) != _ranks(other)).any():
            problem = f"could have its {first} or its {second}, and the order of the rows depends on which. {REMEDY}"
            raise table.cell_error(int((times != other).argmax()), index, problem)
    return times


def _refuse_unread(table: Table, index: int, unread: Mask) -> None:
    if unread.any():
        problem = f"cannot be read as a time, in a column of all dates or all numbers. {REMEDY}"
        raise table.cell_error(int(unread.argmax()), index, problem)


def _cells(table: Table, index: int, what: str) -> tuple[list[str], Ints]:
    distinct = Distinct.of(table.columns[index])
    texts, marks = [text.strip() for text in distinct.texts.to_pylist()], set(table.format.marks)
    if (missing := np.array([text in marks for text in texts])[distinct.rows]).any():
        raise table.cell_error(
            int(missing.argmax()), index, f"is missing, and folds need each row's {what}. Fill it in."
        )
    return texts, distinct.rows


def _ranks(times: Floats) -> Ints:
    return np.unique(times, return_inverse=True)[1]


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return np.nan


def _day_and_seconds(text: str) -> tuple[str, float]:
    """What stands before the time of day, and that time in seconds after midnight in UTC."""
    if not (clock := CLOCK.search(text)):
        return text, 0.0
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"] == "pm") if clock["half"] else int(clock["hour"])
    zone = (60 * int(clock["zone_hours"] or 0) + int(clock["zone_minutes"] or 0)) * (-1 if clock["sign"] == "-" else 1)
    minutes = 60 * hour + int(clock["minute"]) - zone
    return text[: clock.start()], 60 * minutes + float((clock["second"] or "0").replace(",", "."))


def _start_of(day: str, convention: str) -> float:
    """In seconds, or NaN if it is no day."""
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(MONTH, r"\1 ", ORNAMENT.sub("", day)))
    own = CONVENTIONS[convention] if convention != "year first" or "-" in day else ()
    for form in (*PLAIN_DAYS, *own):
        with suppress(ValueError):
            return float(DAY_SECONDS * datetime.strptime(" ".join(parts), form).toordinal())
    return np.nan

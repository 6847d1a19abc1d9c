"""Settle, from all its cells, whether a column holds numbers, and how they are to be read."""

import math
import re
from collections import defaultdict
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc

from treeforge.data.arrays import Floats, Mask
from treeforge.tables.cells import is_text
from treeforge.tables.numbers import OTHER_MARK, SIGNS, TRIAL_CELLS, UNITS, NumberCells, has_fraction, numbers_among
from treeforge.tables.table import Table
from treeforge_schemas import Reading
from treeforge_schemas.float32 import LARGEST, WHOLE_FLOAT32, storable

Mark = Literal[".", ","]

FEW_AMOUNTS = 10  # with no more, "36 months" and "60 months" are categories
FEW_BINS = 30  # values, among which "3+" or "more" is a category and no slip
BIN = re.compile(r"(?i)[<>≤≥]=? ?\d+|\d+ ?(\+|plus|(or |and )?(more|less|over))|\d+ ?(-|\u2013|to) ?\d+")
HABIT = 0.05  # the share of rows from which a way of writing is no slip
SAME_WIDTH = 0.9  # the share of codes that are as long as those with a leading zero
SHORTEST_CODE = 4  # digits; among shorter numbers a lone leading zero is a slip

FIRST_CELLS = 12  # that usually show a column's decimal mark
COARSEST_STEP = 1e-4  # between float32 values, as a share of a column's spread, that needs no origin
LEAST_GAIN = 2  # how many of their spreads most values must lie from zero, for an origin to help
GLANCE = 1_000  # rows that rule an origin out for most columns
BULK = (0.1, 0.9)  # quantiles; a few outliers neither call for an origin nor rule one out


def is_measure(cells: NumberCells) -> bool:
    """Whether the column is one of numbers. It may still have stray cells, which reading it reports."""
    if cells.typed:
        return True
    if not is_text(cells.column):
        return False
    if cells.plain:
        return not _are_codes(cells)
    sizes = cells.sizes
    amounts = _amounts(cells)
    if sizes @ amounts <= sizes.sum() / 2 or _are_codes(cells):
        return False
    strays = cells.present & ~amounts
    return not (strays.any() and _are_categories(cells, strays, sizes))


def _amounts(cells: NumberCells) -> Mask:
    """The distinct texts that are a number: bare, with a sign, or with what is plainly a unit."""
    spelled, units = cells.spelled, cells.spelled.units
    worded = spelled.is_number & ~np.isin(units, ["", *SIGNS])
    if np.count_nonzero(worded) <= FEW_AMOUNTS:
        return spelled.is_number & (~worded | _is_top_code(cells))
    shared = len(set(units[spelled.is_number])) == 1  # dropping it merges nothing
    with np.errstate(invalid="ignore"):
        fractional = (np.fmin(*spelled.values.values())[worded] % 1 > 0).any()
    all_worded = not (
        spelled.is_number & cells.present & ~worded
    ).any()  # else 13.5k or 28 bis would equal a bare number
    plainly_unit = np.isin(units, UNITS) | (all_worded & (spelled.spaced | shared | fractional))
    return spelled.is_number & (~worded | plainly_unit)


def _is_top_code(cells: NumberCells) -> Mask:
    """The 90+ that closes a column of many ages. Reading it as 90 merges nothing."""
    values, plus = np.fmin(*cells.spelled.values.values()), cells.spelled.units == "+"
    is_last = np.count_nonzero(plus) == 1 and values[plus].item() > np.nanmax(values[~plus], initial=-np.inf)
    return plus & is_last & (np.count_nonzero(cells.present) > FEW_BINS)  # type: ignore[no-any-return]


def _are_categories(cells: NumberCells, strays: Mask, sizes: Floats) -> bool:
    """These make a column one of categories: bins such as 3+ and, beside whole numbers, codes such as QZ 361."""
    texts, values = cells.distinct.texts.filter(strays).to_pylist(), np.fmin(*cells.spelled.values.values())
    if np.count_nonzero(cells.present) <= FEW_BINS and all(map(BIN.fullmatch, texts)):
        return True
    if (values[cells.present & ~strays & np.isfinite(values)] % 1 > 0).any():
        return False
    is_code = np.array([bool(re.search(r"\d", text) and re.search(r"[^\W\d]|\d[-/]\d", text)) for text in texts])
    return bool(is_code.sum() > 2 and sizes[strays] @ is_code >= HABIT * sizes.sum())


def _are_codes(cells: NumberCells) -> bool:
    """Whole numbers such as 007 or +4917012345 are, if they are often written so, or are of one length."""
    if cells.plain and (cells.plain[1] or cells.stored is not None):
        return False
    if cells.plain:
        marked = pc.or_(pc.starts_with(cells.text, "0"), pc.starts_with(cells.text, "+")).fill_null(False).to_numpy()
        if not (cells.plain[0][marked] > 0).any():
            return False
    texts, sizes = cells.distinct.texts, cells.sizes
    padded, lengths = pc.match_substring_regex(texts, r"^(0\d+|\+\d{9,})$").to_numpy(), pc.utf8_length(texts).to_numpy()
    if not padded.any() or pc.any(pc.match_substring_regex(texts, r"\d[.,]\d")).as_py():
        return False
    alike = np.isin(lengths, lengths[padded]) & (lengths >= SHORTEST_CODE)
    return bool(sizes @ padded >= HABIT * sizes.sum() or sizes @ alike >= SAME_WIDTH * sizes.sum())


class Survey:
    """A table's columns as numbers. One that does not show its decimal mark takes that of the others."""

    def __init__(self, table: Table) -> None:
        self.table, self.cells = table, [NumberCells(table, i) for i in range(len(table.names))]

    def reading(self, index: int) -> Reading:
        """Of a column of numbers, but for its origin."""
        cells, decimal = self.cells[index], self.decimal(index)
        stored = decimal if self.table.format.decimal == "," or not _is_whole(cells) else None
        missing_numbers = list(map(storable, numbers_among(tuple(cells.own_marks), decimal)))
        return Reading(
            missing_marks=cells.own_marks, decimal=stored, unit=unit_of(cells), missing_numbers=missing_numbers
        )

    def values(self, index: int, reading: Reading | None = None) -> Floats:
        """Of a column that must be numbers, with NaN for every missing one."""
        return self.cells[index].read((reading or self.reading(index)).model_copy(update={"missing_numbers": []}))

    @cached_property
    def _marks_shown(self) -> set[Mark]:
        return {mark for cells in self.cells if is_measure(cells) and (mark := _mark_shown(cells))}

    def decimal(self, index: int) -> Mark:
        table, cells = self.table, self.cells[index]
        if table.format.decimal:
            return table.format.decimal
        if mark := _mark_shown(cells):
            return mark
        if cells.plain and cells.plain[1] is None:
            return "."
        if len(self._marks_shown) == 1:
            return next(iter(self._marks_shown))
        point, comma = cells.spelled.values["."], cells.spelled.values[","]
        doubtful = cells.present & (abs(point - comma) > 0)
        grouped = doubtful & (abs(point) > abs(comma))  # such as 1,234
        if not doubtful.any() or not (grouped.any() or table.semicolons or self._marks_shown):
            return "."
        row = int((grouped if grouped.any() else doubtful)[cells.distinct.rows].argmax())
        text = cells.distinct.rows[row]
        remedy = "Convert the column to numbers" if table.in_memory else 'Pass --decimal "." or --decimal ","'
        problem = f"could be {point[text]:g} or {comma[text]:g}, and nothing settles which."
        raise table.cell_error(row, index, f"{problem}\n{remedy}.")


def completed(reading: Reading, cells: NumberCells) -> Reading:
    """The reading with what training left open, which then holds for the rest of the table.

    Bare numbers may come with one currency sign, which changes no value, and whole ones did not show a decimal mark. A
    migrated model recorded neither its decimal mark nor a percent sign.
    """
    if cells.typed:
        return reading
    table, migrated, update = cells.table, reading.decimal == "unknown", dict[str, Any]()
    if not reading.unit and (unit := unit_of(cells)) and unit in (SIGNS if migrated else SIGNS[1:]):
        update["unit"] = unit
    if table.format.decimal:
        update["decimal"] = table.format.decimal
    elif reading.decimal in (None, "unknown") and not (cells.plain and cells.plain[1] is None):
        update["decimal"] = Survey(table).decimal(cells.index)
    return reading.model_copy(update=update)


def _is_whole(cells: NumberCells) -> bool:
    """Whether the column has only whole numbers that read alike under both decimal marks."""
    if not cells.plain:
        point, comma = (values[cells.present] for values in cells.spelled.values.values())
        return bool(((point == comma) | np.isnan(point) & np.isnan(comma)).all() and not has_fraction(point))
    values, mark = cells.plain
    if has_fraction(values[:TRIAL_CELLS]) or has_fraction(values):
        return False
    return mark is None or (
        mark == "." and _mark_shown(cells) is not None
    )  # 5.0, as a whole number beside a NaN is saved


def _mark_shown(cells: NumberCells) -> Mark | None:
    """The decimal mark that most of the cells which can have only one have."""
    if cells.plain:
        if not (mark := cells.plain[1]):
            return None
        telling = rf"[{mark}](\d{{0,2}}|\d{{4,}}|\d*[eE].*)\s*$|(^[-+\s]*0?|\d{{4}})[{mark}]"
        first = filter(None, cells.text[:FIRST_CELLS].to_pylist())  # Arrow would compile the pattern for each column
        shown = (
            any(map(re.compile(telling).search, first)) or pc.any(pc.match_substring_regex(cells.text, telling)).as_py()
        )
        return ("," if mark == "," else ".") if shown else None
    reads = {mark: ~np.isnan(values) & cells.present for mark, values in cells.spelled.values.items()}
    votes = {
        mark: np.count_nonzero((reads[mark] & ~reads[other])[cells.distinct.rows]) for mark, other in OTHER_MARK.items()
    }
    return None if not any(votes.values()) else "," if votes[","] > votes["."] else "."


def unit_of(cells: NumberCells) -> str | None:
    """The commonest sign or unit. A word counts only if most numbers have one."""
    if cells.plain:
        return None
    sizes = cells.sizes * cells.spelled.is_number
    units: dict[str, float] = defaultdict(float)
    for unit, size in zip(cells.spelled.units[sizes > 0].tolist(), sizes[sizes > 0].tolist(), strict=True):
        units[unit] += size
    usual = units.pop("", 0) < sum(units.values())
    return max(sorted(unit for unit in units if usual or unit in (*SIGNS, "+")), key=units.__getitem__, default=None)


def origin_of(values: Floats) -> float:
    """A round number among the values, if float32 would blur them and counting from there helps. Otherwise 0."""
    if values.dtype == np.float32 or _surrounds_zero(values):
        return 0.0
    if len(values) > GLANCE and not _is_narrow(
        values[np.random.default_rng(0).integers(len(values), size=GLANCE)], 0.5
    ):
        return 0.0  # by a wide margin, so that the choice of rows cannot matter
    if not (finite := values[np.isfinite(values)]).size or not _is_narrow(finite, LEAST_GAIN) or not np.ptp(finite):
        return 0.0
    low, high = _bulk(finite)
    spread, size = high - low or float(np.ptp(finite)), max(abs(low), abs(high))
    if size > LARGEST or (size <= WHOLE_FLOAT32 and float(np.spacing(np.float32(size))) <= COARSEST_STEP * spread):
        return 0.0
    if (finite.astype(np.float32) == finite).all() and size <= WHOLE_FLOAT32:  # nothing is lost
        return 0.0
    return float(round((low + high) / 2, -math.floor(math.log10(spread))))


def _surrounds_zero(values: Floats) -> bool:
    """Whether zero lies within the bulk of the values, which a count shows faster than their quantiles do."""
    return bool(min(np.count_nonzero(values <= 0), np.count_nonzero(values >= 0)) > BULK[0] * len(values) + 1)


def _is_narrow(values: Floats, gain: float) -> bool:
    """Whether most values lie so close together that they are this many spreads from zero."""
    if not (finite := values[np.isfinite(values)]).size:
        return True
    low, high = _bulk(finite)
    return bool(gain * (high - low) < min(abs(low), abs(high)))


def _bulk(values: Floats) -> list[float]:
    ranks = [round(quantile * (len(values) - 1)) for quantile in BULK]
    return [float(value) for value in np.partition(values, ranks)[ranks]]

"""Numbers as people write them: with decimal commas, thousands separators, a Unicode minus, a sign or a unit."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Mask, narrow, tally
from treeforge.tables.cells import Distinct, as_text, is_numeric, to_floats
from treeforge.tables.table import Column, Table
from treeforge_schemas import Reading, TreeforgeError, limits
from treeforge_schemas.float32 import WHOLE_FLOAT32, storable

# These mean missing among numbers: words that are common as real categories, and a spreadsheet's errors.
NUMBER_MARKS = ("None", "none", "na", "Na", "N/a", "NAN", "Null", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?")
SIGNS = "%$€£¥₹"
# Behind only some of a column's numbers, these are still units. Other letters there make a code, such as 12A.
UNITS = [
    *("mm", "cm", "m", "km", "in", "ft", "mi", "mg", "g", "kg", "t", "oz", "lb", "lbs", "ml", "cl", "dl", "l"),
    *("ms", "s", "min", "h", "hr", "hrs", "d", "y", "yr", "yrs", "days", "years"),
    *("V", "W", "kW", "kWh", "Hz", "kB", "MB", "GB", "°C", "°F", "°", "EUR", "USD", "GBP", "CHF"),
]
OTHER_MARK = {".": ",", ",": "."}
MOST_LISTED = 12  # different cells that a remedy names
TRIAL_CELLS = 100  # tried first, so that a column of text fails quickly
LONG_COLUMN = 1_000  # cells; a shorter one fails about as quickly without a trial

CELL = (
    rf"^(?P<bracket>\(?)(?P<sign>[-+]?)(?P<before>[{SIGNS[1:]}]?)\pZ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[\pZ'\x{2019}]\d{3})*(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    rf"(?P<gap>\pZ?)(?P<after>[{SIGNS}+]|[\pL°]{{1,8}}[²³]?(?:/\w{{1,3}})?|)(?P<close>\)?)$"
)


def _pattern(decimal: str) -> str:
    group = OTHER_MARK[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    return rf"^(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


class Spelled(NamedTuple):
    """Some texts as numbers under each decimal mark, with NaN where they are none, and what stands beside them."""

    values: dict[str, Floats]
    units: NDArray[Any]
    spaced: Mask  # a blank parts the number from its unit

    @property
    def is_number(self) -> Mask:
        return ~(np.isnan(self.values["."]) & np.isnan(self.values[","]))


def spell_out(texts: Column) -> Spelled:
    texts = pc.replace_substring(pc.replace_substring(texts, "\u2212", "-"), "\u2013", "-")
    if pc.any(wide := pc.match_substring_regex(texts, r"[\x{ff10}-\x{ff19}]")).as_py():  # full-width digits
        texts = pc.if_else(wide, pc.utf8_normalize(texts, "NFKC"), texts)
    texts = pc.replace_substring_regex(texts, r"^([\d.,]*\d)-$", r"-\1")  # as ledgers write a minus
    found = pc.extract_regex(pc.if_else(pc.match_substring_regex(texts, r"^\PL{0,5}(\d|(?i:inf))"), texts, None), CELL)

    def part(name: str) -> Column:
        return pc.struct_field(found, name).fill_null("")

    def has(name: str, text: str) -> Mask:
        return np.asarray(pc.equal(part(name), text).to_numpy())

    negative = has("bracket", "(") | has("sign", "-") | has("late_sign", "-")
    sound = (has("bracket", "") == has("close", "")) & (has("sign", "") | has("late_sign", ""))
    digits, values = pc.replace_substring_regex(part("digits"), r"[\pZ'\x{2019}]", ""), {}
    for decimal, group in OTHER_MARK.items():
        valid = pc.if_else(pc.match_substring_regex(digits, _pattern(decimal)), digits, None)
        sizes = to_floats(pc.replace_substring(pc.replace_substring(valid, group, ""), decimal, "."))
        values[decimal] = np.where(sound, np.where(negative, -sizes, sizes), np.nan)
    units = pc.binary_join_element_wise(part("before"), part("after"), "")
    return Spelled(values, units.to_numpy(), ~has("gap", ""))


@cache  # Arrow compiles the patterns anew at each call, which takes longer than reading a short file
def numbers_among(marks: tuple[str, ...], decimal: str) -> list[float]:
    """The numbers that these marks spell, with the column's decimal mark or else with a point."""
    if not marks:
        return []
    values, units, _ = spell_out(pa.chunked_array([[mark.strip() for mark in marks]]))
    numbers = np.where(np.isnan(values[decimal]), values["."], values[decimal])
    return sorted(set(numbers[~np.isnan(numbers) & (units == "")].tolist()))


def has_fraction(values: Floats) -> bool:
    return bool((np.floor(values) < values).any())


def _as_it_is(text: Column) -> Column:
    return text


def _cast(text: Column, tidy: Callable[[Column], Column] = _as_it_is) -> Floats:
    """Raises ArrowInvalid unless every cell is a plain number. In a long column the first cells are tried first."""
    if len(text) > LONG_COLUMN:
        to_floats(tidy(text[:TRIAL_CELLS]))
    return to_floats(tidy(text))


class NumberCells:
    """A column's cells as numbers. Most columns are plain, and are read by one cast; the others cell by cell."""

    def __init__(self, table: Table, index: int, marks: Sequence[str] = ()) -> None:
        self.table, self.index, self.column = table, index, table.columns[index]
        number_marks = (mark for mark in NUMBER_MARKS if mark not in table.format.not_missing)
        self.own_marks = [
            mark for mark in dict.fromkeys([*table.format.missing, *marks]) if mark not in table.format.not_missing
        ]
        self.marks = [*table.format.marks, *number_marks, *self.own_marks]
        self.typed = is_numeric(self.column) or pa.types.is_boolean(self.column.type)
        self.stored, self.is_target = table.stored.get(index), False

    @cached_property
    def text(self) -> Column:
        return as_text(self.column)

    @cached_property
    def plain(self) -> tuple[Floats, str | None] | None:
        """The values and the decimal mark that they are written with, if any; None unless all cells are plain."""
        if self.typed:
            return to_floats(self.column), None
        if self.stored is not None:
            is_typed = ~np.isnan(self.stored)
            rest = pc.utf8_trim_whitespace(self.text.filter(~is_typed)).drop_null()
            bare = not pc.any(pc.match_substring_regex(self.text.filter(is_typed), f"[{SIGNS}]$")).as_py()
            return (self.stored, None) if bare and set(rest.unique().to_pylist()) <= set(self._word_marks) else None
        with suppress(pa.ArrowInvalid):
            values = _cast(self.text)
            return values, "." if has_fraction(values[:TRIAL_CELLS]) or self._holds(".") else None
        marks = [mark for mark in OTHER_MARK if self._holds(mark)]
        if len(marks) > 1:
            return None
        text = pc.replace_substring(self.text, ",", ".") if marks == [","] else self.text
        for tidy in (_as_it_is, self._without_marks) if marks == [","] else (self._without_marks,):
            with suppress(pa.ArrowInvalid):
                return _cast(text, tidy), next(iter(marks), None)
        return None

    def _holds(self, mark: str) -> bool:
        """Whether any cell has this character, by a look at the bytes of them all."""
        for chunk in self.text.chunks:
            _, offsets, content = chunk.buffers()
            start, stop = (
                np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]] if len(chunk) else (0, 0)
            )
            if stop > start and mark.encode() in content[start:stop].to_pybytes():
                return True
        return False

    @cached_property
    def _word_marks(self) -> list[str]:
        """A mark that is a number is read as one, for the model and its exports to recognise."""
        return [mark for mark in self.marks if not re.fullmatch(r"[-+]?[\d.,]*\d", mark)]

    def _without_marks(self, text: Column) -> Column:
        text = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.is_in(text, pa.array(self._word_marks)), None, text)

    @cached_property
    def distinct(self) -> Distinct:
        """A stored number is kept apart from text that looks the same, by a blank that is then trimmed."""
        text = self.text
        if self.stored is not None:
            text = pc.binary_join_element_wise(text, pa.array(np.where(np.isnan(self.stored), "", "\v")), "")
        texts, rows = Distinct.of(text)
        return Distinct(pc.utf8_trim_whitespace(texts), rows)

    @cached_property
    def spelled(self) -> Spelled:
        """For each distinct text. A number that the source stored as one has no decimal mark to doubt."""
        spelled = spell_out(self.distinct.texts)
        worded = pc.is_in(self.distinct.texts, pa.array(self._word_marks)).to_numpy()
        for values in spelled.values.values():
            values[worded] = np.nan
            if self.stored is not None:
                is_typed = ~np.isnan(self.stored)
                values[self.distinct.rows[is_typed]] = self.stored[is_typed]
        return spelled

    @cached_property
    def present(self) -> Mask:
        """For each distinct text."""
        return ~pc.is_in(self.distinct.texts, pa.array(self.marks)).to_numpy()  # type: ignore[no-any-return]

    @cached_property
    def sizes(self) -> Floats:
        """The rows of each distinct text; none for a missing one."""
        return np.where(self.present, tally(self.distinct.rows, self.table.counts, len(self.present)), 0)

    def read(self, reading: Reading, training: bool = False) -> Floats:
        """The cells as the reading has them. Numbers that it knows to mean missing stay, and other marks become NaN."""
        decimal = "," if reading.decimal == "," else "."
        if self.plain and self.plain[1] in (None, decimal):
            values = self.plain[0]
        else:
            spelled, rows = self.spelled, self.distinct.rows
            fits = ~np.isnan(spelled.values[decimal]) & np.isin(spelled.units, ["", reading.unit or ""])
            if (strays := self.present & ~fits).any():
                raise self._stray_error(reading, strays, training)
            values = np.where(fits, spelled.values[decimal], np.nan)[rows]
        if reading.unit == "%":
            self.check_percent(values, largest_fraction=1)
        self.check_marks_stand_alone(reading, values)
        others = [
            mark
            for mark in numbers_among(tuple(self.own_marks), decimal)
            if storable(mark) not in reading.missing_numbers
        ]
        return np.where(np.isin(values, others), np.nan, values) if others else values

    def check_marks_stand_alone(self, reading: Reading, values: Floats) -> None:
        """A model knows a missing number by its float32 value, which 100000000 shares with 99999999."""
        for mark in reading.missing_numbers:
            if WHOLE_FLOAT32 <= abs(mark - reading.origin) < 2**53 and values.dtype != np.float32:
                taken = (
                    np.isnan(narrow(values, reading)) & np.isfinite(values) & ~np.isin(values, reading.missing_numbers)
                )
                if taken.any():
                    problem = f"is too near the missing mark {mark:.17g} for a model to tell them apart."
                    remedy = "Empty the cells that hold the mark, and train without naming it."
                    raise self.table.cell_error(int(taken.argmax()), self.index, f"{problem}\n{remedy}")

    def check_percent(self, values: Floats, largest_fraction: float) -> None:
        """A small number without its sign may be a percentage, or the same as a fraction."""
        bare = True if self.plain else ((self.spelled.units == "") & self.present)[self.distinct.rows]
        if (doubtful := bare & (abs(values) <= largest_fraction) & (values != 0)).any():
            value = values[row := int(doubtful.argmax())]
            problem = f"could be {value:g}% or {100 * value:g}%, in a column of percentages."
            raise self.table.cell_error(row, self.index, f"{problem}\nWrite the % sign in every cell of the column.")

    def _stray_error(self, reading: Reading, strays: Mask, training: bool) -> TreeforgeError:
        """Each remedy that it offers settles every stray cell of the column."""
        table, spelled, rows = self.table, self.spelled, self.distinct.rows
        row, decimal = int(strays[rows].argmax()), "," if reading.decimal == "," else "."
        other, unit, name = OTHER_MARK[decimal], spelled.units[rows[row]], table.names[self.index]
        texts, remedies = sorted(set(self.distinct.texts.filter(strays).to_pylist())), []
        if not spelled.is_number[rows[row]] or (unit and not reading.unit and unit not in SIGNS):
            good, present = np.count_nonzero((self.present & ~strays)[rows]), np.count_nonzero(self.present[rows])
            problem = "is not a number" + (f", though {good:,} of {present:,} cells are" if good else "")
        elif unit not in ("", reading.unit):
            problem = (
                f"is in {unit}, but the column is in {reading.unit}"
                if reading.unit
                else f"is in {unit}, and the column is not"
            )
        else:
            problem = f'is not a number with the decimal mark "{decimal}", which the column ' + (
                "has" if training else "had in training"
            )
            if not (table.in_memory or np.isnan(spelled.values[other][self.present]).any()):
                remedies.append(table.option("decimal", other))
        pastable = len(texts) <= MOST_LISTED and all(map(str.isprintable, texts))
        if pastable and not remedies and (training or not table.in_memory):
            remedies.append(table.option("missing", *texts))
        if training and not self.is_target:
            few = len(self.distinct.texts) <= limits.LEVELS
            remedies += (
                [table.option("categorical", name)] if few else [] if table.in_memory else [table.option("drop", name)]
            )
        count = np.count_nonzero(strays[rows])
        cells = "the cell" if count == 1 else f"it and {count - 1:,} more"
        return table.cell_error(
            row, self.index, f"{problem}.\nFix {cells}{', or pass ' * bool(remedies)}{' or '.join(remedies)}."
        )

"""The columns that a model reads, and how each was read in training."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from treeforge_schemas.float32 import to_float32
from treeforge_schemas.parts import Double, Float32, Index, Levels, Name, Part, omitted

MISSING_MARKS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
BOOLEAN_DIGITS = {"true": "1", "false": "0"}
INDICATOR_SPREAD = 0.5  # the standard deviation of a 0/1 column that is evenly split


class Reading(Part):
    """How a column's cells become values.

    The reader of files needs `position` (in a file without a header, from 0), `missing_marks` (further texts that mean
    missing), and for numbers the `decimal` mark and the `unit` beside them, which may be a currency or percent sign.
    There is no decimal mark where training saw only whole numbers, and a migrated model's is unknown.

    Every export obeys the rest. A number's value is `float32(x - origin)`, unless that is the value of one of
    `missing_numbers`. `aliases` maps other spellings to their levels, and a `boolean` column also takes 1 and 0.
    """

    position: Index | None = None
    missing_marks: list[str] = omitted([])
    decimal: Literal[".", ",", "unknown"] | None = None
    unit: Name | None = None
    origin: Double = omitted(0.0)
    missing_numbers: list[Double] = omitted([])
    aliases: dict[Name, Name] = omitted({})
    boolean: bool = omitted(False)

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether a stored number is its own value: it can be neither a missing mark nor a fraction of 100%."""
        return not self.missing_marks and self.unit != "%"

    @property
    def missing_values(self) -> list[float]:
        """The missing numbers as the float32 values that they become, which may be infinite."""
        return sorted({to_float32(number - self.origin) for number in self.missing_numbers})


PLAIN = Reading.model_construct()


def other_cases(levels: Sequence[str], marks: Collection[str]) -> dict[str, str]:
    """Each level under its lower, upper and title case, unless that could as well mean another level, or missing."""
    alike = Counter(level.casefold() for level in levels)
    return {
        text: level
        for level in levels
        if len(level) > 1 and alike[level.casefold()] == 1
        for text in (level.lower(), level.upper(), level.capitalize(), level.title())
        if text != level and text.casefold() == level.casefold() and text not in (*MISSING_MARKS, *marks)
    }


class NumericFeature(Part):
    """A column of numbers. `fill` is imputed for a missing value in a sum. `spread` is the standard deviation with the
    extremes clipped; it weighs terms against each other, and never steers a row.

    In a model with int16 inputs, a value first becomes a code by `scale` and `offset`, and all else is in codes.
    """

    kind: Literal["numeric"] = "numeric"
    name: Name
    min: Float32
    max: Float32
    fill: Float32
    spread: Annotated[Float32, Field(gt=0)]
    scale: Double | None = None
    offset: Double | None = None
    reading: Reading = omitted(PLAIN)

    @property
    def zero(self) -> int:
        """The offset, in steps of the scale."""
        return int((self.offset or 0) / (self.scale or 1))

    def unscaled(self, value: float) -> float:
        """A value or a code, in the user's own units."""
        return value * (self.scale or 1) + (self.offset or 0) + self.reading.origin

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reading.aliases or self.reading.boolean:
            raise ValueError("a column of numbers has no spellings")
        return self


class CategoricalFeature(Part):
    """A column of categories. A level's code is its position in `levels`. Any other value is missing.

    `rare_share` is the share of training rows whose level was too rare to be stored.
    """

    kind: Literal["categorical"] = "categorical"
    name: Name
    levels: Levels
    rare_share: Annotated[Double, Field(ge=0, le=1)] = omitted(0.0)
    reading: Reading = omitted(PLAIN)

    @cached_property
    def trims(self) -> bool:
        """Whether spaces around a cell are ignored. They are unless a spelling has some, which no trained one does."""
        return all(text == text.strip(" ") for text in self.spellings)

    def code(self, cell: str | float) -> int | None:
        """The position of the level that a cell names."""
        return self.codes.get(cell.strip(" ") if self.trims and isinstance(cell, str) else cell)

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The code of every text that names a level."""
        codes = {level: code for code, level in enumerate(self.levels)}
        digits = {BOOLEAN_DIGITS[level.lower()]: level for level in self.levels if self.reading.boolean}
        others = other_cases(self.levels, self.reading.missing_marks) | digits | self.reading.aliases
        return codes | {text: codes[level] for text, level in others.items()}

    @cached_property
    def codes(self) -> dict[str | float, int]:
        """The code of each spelling, and of the number or boolean that it spells."""
        codes: dict[str | float, int] = dict(self.spellings.items())
        for text, code in sorted(self.spellings.items(), key=lambda entry: len(entry[0])):  # so 7 is not 007
            if text.lower() in BOOLEAN_DIGITS:
                codes.setdefault(text.lower() == "true", code)
            with suppress(ValueError):
                if math.isfinite(number := float(text)) and "_" not in text:
                    codes.setdefault(int(text) if text.isdecimal() else number, code)
        return codes

    @model_validator(mode="after")
    def _check(self) -> Self:
        reading, levels = self.reading, set(self.levels)
        if reading.origin or reading.missing_numbers or reading.decimal or reading.unit:
            raise ValueError("a column of categories is not read as numbers")
        if levels & reading.aliases.keys() or not levels >= set(reading.aliases.values()):
            raise ValueError("an alias must lead to a level, and not be one")
        if reading.boolean and not {level.lower() for level in levels} <= BOOLEAN_DIGITS.keys():
            raise ValueError("a boolean column has no levels but true and false")
        return self


Feature = NumericFeature | CategoricalFeature

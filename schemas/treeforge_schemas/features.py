"""The columns that a model reads, and how each was read in training."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from treeforge_schemas.float32 import to_float32
from treeforge_schemas.parts import Double, Float32, Index, Levels, Name, Part, omitted

BOOLEAN_SPELLINGS = {"true": ("True", "true", "TRUE", "1"), "false": ("False", "false", "FALSE", "0")}
INDICATOR_SPREAD = 0.5  # the standard deviation of a 0/1 column that is evenly split


class Reading(Part):
    """How a column's cells become values.

    The reader of files needs `position` (in a file without a header, from 0), `missing_marks` (further texts that mean
    missing), and for numbers the `decimal` mark and the `unit` beside them, which may be a currency or percent sign.

    Every export obeys the rest. A number's value is `float32(x - origin)`, unless that is the value of one of
    `missing_numbers`. `aliases` maps other spellings to their levels, and a `boolean` column also takes the usual
    spellings of true and false.
    """

    position: Index | None = None
    missing_marks: list[str] = omitted([])
    decimal: Literal[".", ","] | None = None
    unit: Name | None = None
    origin: Double = omitted(0.0)
    missing_numbers: list[Double] = omitted([])
    aliases: dict[Name, Name] = omitted({})
    boolean: bool = omitted(False)

    @property
    def missing_values(self) -> list[float]:
        """The missing numbers as the float32 values that they become."""
        return sorted({to_float32(number - self.origin) for number in self.missing_numbers})


PLAIN = Reading.model_construct()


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reading.aliases or self.reading.boolean:
            raise ValueError("a column of numbers has no spellings")
        if not all(map(math.isfinite, self.reading.missing_values)):
            raise ValueError("a number that means missing is too large for float32")
        return self


class CategoricalFeature(Part):
    """A column of categories. A level's code is its position in `levels`. Any other value is missing."""

    kind: Literal["categorical"] = "categorical"
    name: Name
    levels: Levels
    reading: Reading = omitted(PLAIN)

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The code of every text that names a level."""
        codes = {level: code for code, level in enumerate(self.levels)}
        codes |= {alias: codes[level] for alias, level in self.reading.aliases.items()}
        for code, level in enumerate(self.levels if self.reading.boolean else ()):
            for text in BOOLEAN_SPELLINGS[level.lower()]:
                codes.setdefault(text, code)
        return codes

    @cached_property
    def codes(self) -> dict[str | float, int]:
        """The code of each spelling, and of the number or boolean that it spells."""
        codes: dict[str | float, int] = dict(self.spellings.items())
        for text, code in self.spellings.items():
            if text.lower() in BOOLEAN_SPELLINGS:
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
        if reading.boolean and not {level.lower() for level in levels} <= BOOLEAN_SPELLINGS.keys():
            raise ValueError("a boolean column has no levels but true and false")
        return self


Feature = NumericFeature | CategoricalFeature

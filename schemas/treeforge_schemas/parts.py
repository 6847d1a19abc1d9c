"""The base class and the scalar types from which a model document is built."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer

from treeforge_schemas import limits
from treeforge_schemas.float32 import decimal, to_float32


def _finite_float32(value: float) -> float:
    if math.isinf(rounded := to_float32(value)):
        raise ValueError("the number is too large for float32")
    return rounded


def distinct(values: Sequence[Hashable]) -> Sequence[Hashable]:
    if len(set(values)) < len(values):
        raise ValueError("an entry is repeated")
    return values


def _whole_as_int(value: float) -> int | float:
    return int(value) if abs(value) < 2**53 and value == int(value) else value


def omitted(default: Any) -> Any:
    """A field that the file leaves out while it has this value."""
    return Field(default, exclude_if=lambda value: value == default)


Float32 = Annotated[
    float,
    AfterValidator(_finite_float32),
    PlainSerializer(lambda value: _whole_as_int(float(decimal(value))), when_used="json"),
]
Double = Annotated[float, PlainSerializer(_whole_as_int, when_used="json")]
Index = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Levels = Annotated[list[Name], Field(max_length=limits.LEVELS), AfterValidator(distinct)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy that works its cached properties out afresh."""
        copy = super().model_copy(update=update, deep=deep)
        for cached in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[cached]
        return copy

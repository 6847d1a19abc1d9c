"""Version 1 of the model document."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, model_validator

from treeforge_schemas import int16, limits
from treeforge_schemas.errors import quoted
from treeforge_schemas.float32 import decimal, to_float32

VERSION = 1


def _finite_float32(value: float) -> float:
    if math.isinf(rounded := to_float32(value)):
        raise ValueError("the number is too large for float32")
    return rounded


def _distinct(values: Sequence[Hashable]) -> Sequence[Hashable]:
    if len(set(values)) < len(values):
        raise ValueError("an entry is repeated")
    return values


def _plain(value: float) -> int | float:
    return int(value) if abs(value) < 2**53 and value == int(value) else value


Float32 = Annotated[
    float, AfterValidator(_finite_float32), PlainSerializer(lambda v: _plain(float(decimal(v))), when_used="json")
]
Double = Annotated[float, PlainSerializer(_plain, when_used="json")]
Count = Annotated[Double, Field(ge=0)]
Index = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Levels = Annotated[list[Name], Field(max_length=limits.LEVELS), AfterValidator(_distinct)]
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Label = str | int | bool
Side = Literal["yes", "no"]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class NumericFeature(Part):
    """A column of numbers. In a linear split, `fill` stands in for a missing value. `spread` is the column's
    standard deviation with its extremes clipped; it weighs terms against each other, and never steers a row.

    In a model with int16 inputs, a reading first becomes a code by `scale` and `offset`, and all else is in codes.
    """

    kind: Literal["numeric"] = "numeric"
    name: Name
    min: Float32
    max: Float32
    fill: Float32
    spread: Annotated[Float32, Field(gt=0)]
    scale: Double | None = None
    offset: Double | None = None

    @property
    def zero(self) -> int:
        """The offset, in steps of the scale."""
        return int((self.offset or 0) / (self.scale or 1))


class CategoricalFeature(Part):
    """A column of categories. A level's code is its position in `levels`."""

    kind: Literal["categorical"] = "categorical"
    name: Name
    levels: Levels

    @cached_property
    def codes(self) -> dict[str | float, int]:
        """The code of each level, by its text and by the number or boolean that the text spells."""
        codes: dict[str | float, int] = {level: code for code, level in enumerate(self.levels)}
        for code, level in enumerate(self.levels):
            if level.lower() in ("true", "false"):
                codes.setdefault(level.lower() == "true", code)
            with suppress(ValueError):
                if math.isfinite(number := float(level)) and "_" not in level:
                    codes.setdefault(int(level) if level.isdecimal() else number, code)
        return codes


Feature = NumericFeature | CategoricalFeature


def spread_of(feature: Feature) -> float:
    """How much a term on this feature varies. An indicator counts as varying by a half."""
    return feature.spread if isinstance(feature, NumericFeature) else 0.5


class Threshold(Part):
    """Asks `x > threshold`. A missing value takes the side named by `missing`."""

    kind: Literal["threshold"] = "threshold"
    feature: Index
    threshold: Float32
    missing: Side


class Category(Part):
    """Asks `x in levels`. A missing or unseen value takes the side named by `missing`."""

    kind: Literal["category"] = "category"
    feature: Index
    levels: Levels
    missing: Side


class Term(Part):
    """`weight` times a numeric feature or, with `levels`, times the indicator `x in levels`."""

    feature: Index
    weight: Float32
    levels: Annotated[Levels, Field(min_length=1)] | None = None


class Linear(Part):
    """Asks whether the terms, added left to right in double precision, exceed `threshold`."""

    kind: Literal["linear"] = "linear"
    terms: Annotated[list[Term], Field(min_length=1)]
    threshold: Float32


Split = Threshold | Category | Linear


def mentions(split: Split) -> Sequence[Threshold | Category | Term]:
    """The parts of a split that each read one feature."""
    return split.terms if isinstance(split, Linear) else [split]


def terms_of(split: Threshold | Linear) -> list[Term]:
    """A threshold split is a sum of one term, except in where it sends missing values."""
    return split.terms if isinstance(split, Linear) else [Term(feature=split.feature, weight=1)]


def fits_integers(split: Split) -> bool:
    """Whether its numbers are whole, and small enough that no int16 input can overflow an int32."""
    if isinstance(split, Category):
        return True
    if isinstance(split, Threshold):
        return split.threshold % 1 == 0 and -int16.MOST <= split.threshold < int16.MOST
    reach = sum(abs(term.weight) * (1 if term.levels else -int16.MISSING) for term in split.terms)
    whole = all(number % 1 == 0 for number in (split.threshold, *(term.weight for term in split.terms)))
    return whole and max(reach, abs(split.threshold)) <= int16.MOST_SUM


def _scaled_rightly(feature: NumericFeature, quantized: bool) -> bool:
    if feature.scale is None or feature.offset is None:
        return not quantized and feature.scale is feature.offset
    in_range = feature.fill % 1 == 0 and abs(feature.fill) <= int16.MOST
    return quantized and in_range and int16.is_exact(feature.scale, feature.offset)


class Branch(Part):
    """A question. `yes` and `no` are positions in the node list, after this node's own."""

    kind: Literal["branch"] = "branch"
    split: Annotated[Split, Field(discriminator="kind")]
    yes: Index
    no: Index
    counts: list[Count]


class Leaf(Part):
    """An answer: the first class with the highest probability."""

    kind: Literal["leaf"] = "leaf"
    counts: list[Count]
    probabilities: list[Annotated[Float32, Field(ge=0, le=1)]]

    @property
    def label(self) -> int:
        """The position of the predicted class."""
        return self.probabilities.index(max(self.probabilities))


class Training(Part):
    """How the model was made. `missing_marks` are further cell texts that its training file used for missing, and
    `units` the text that followed a column's numbers there."""

    method: Name
    options: dict[str, bool | int | float | str]
    seed: Index
    rows: Index
    data_hash: str
    missing_marks: list[str] = []
    units: dict[Name, Name] = {}
    treeforge_version: Name


class Model(Part):
    """A decision tree with everything needed to run, explain and export it. The first node is the root."""

    format: Literal["treeforge"]
    version: Literal[1]
    task: Literal["classification"]
    inputs: Literal["float32", "int16"] = "float32"
    target: Name
    classes: Annotated[
        list[Name] | list[Int64] | list[bool], Field(min_length=1, max_length=limits.CLASSES), AfterValidator(_distinct)
    ]
    features: Annotated[
        list[Annotated[Feature, Field(discriminator="kind")]], Field(min_length=1, max_length=limits.COLUMNS)
    ]
    nodes: Annotated[
        list[Annotated[Branch | Leaf, Field(discriminator="kind")]], Field(min_length=1, max_length=limits.NODES)
    ]
    training: Training

    @classmethod
    def of(
        cls, target: str, classes: list[Any], features: list[Feature], nodes: list[Branch | Leaf], training: Training
    ) -> Self:
        """A model in the current format."""
        parts: Any = {"target": target, "classes": classes, "features": features, "nodes": nodes, "training": training}
        return cls(format="treeforge", version=1, task="classification", **parts)

    @cached_property
    def splits(self) -> list[Split]:
        return [node.split for node in self.nodes if isinstance(node, Branch)]

    @cached_property
    def leaves(self) -> dict[int, Leaf]:
        """The leaves, by position in the node list."""
        return {index: node for index, node in enumerate(self.nodes) if isinstance(node, Leaf)}

    @cached_property
    def used_features(self) -> list[int]:
        return sorted({part.feature for split in self.splits for part in mentions(split)})

    @property
    def quantized(self) -> bool:
        return self.inputs == "int16"

    @property
    def n_leaves(self) -> int:
        return len(self.leaves)

    @property
    def n_terms(self) -> int:
        """Column mentions in all splits."""
        return sum(len(mentions(split)) for split in self.splits)

    @property
    def depth(self) -> int:
        depths = [0] * len(self.nodes)
        for index, node in enumerate(self.nodes):
            if isinstance(node, Branch):
                depths[node.yes] = depths[node.no] = depths[index] + 1
        return max(depths)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        for feature in self.features:
            if isinstance(feature, NumericFeature) and not _scaled_rightly(feature, self.quantized):
                raise ValueError(
                    f"the scale, offset or fill of {quoted(feature.name)} does not suit {self.inputs} inputs"
                )
        if self.quantized and not all(map(fits_integers, self.splits)):
            raise ValueError("a split has a fraction, or could overflow, which int16 inputs rule out")
        parents = [0] * len(self.nodes)
        for index, node in enumerate(self.nodes):
            if len(node.counts) != len(self.classes):
                raise ValueError(f"node {index} needs one count for each class")
            if isinstance(node, Leaf):
                if len(node.probabilities) != len(self.classes) or abs(sum(node.probabilities) - 1) > 1e-3:
                    raise ValueError(f"node {index} needs one probability for each class, adding up to 1")
                continue
            for child in (node.yes, node.no):
                if not index < child < len(self.nodes):
                    raise ValueError(f"node {index} points to node {child}, which does not come after it in the list")
                parents[child] += 1
            for part in mentions(node.split):
                if problem := self._problem(part):
                    raise ValueError(f"node {index} {problem}")
        for index, count in enumerate(parents[1:], 1):
            if count != 1:
                raise ValueError(f"node {index} has {count} parents instead of one")
        return self

    def _problem(self, part: Threshold | Category | Term) -> str | None:
        if part.feature >= len(self.features):
            return f"reads feature {part.feature}, which does not exist"
        if isinstance(part, Term) and part.weight == 0:
            return "has a term of weight zero"
        feature = self.features[part.feature]
        levels = None if isinstance(part, Threshold) else part.levels
        if (levels is None) != isinstance(feature, NumericFeature):
            return f"reads {quoted(feature.name)} as if it were not {feature.kind}"
        if isinstance(feature, CategoricalFeature) and any(level not in feature.codes for level in levels or ()):
            return f"names a level that {quoted(feature.name)} does not have"
        return None

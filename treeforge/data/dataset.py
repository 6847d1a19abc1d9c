"""Labelled rows as the reader hands them over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask, input_type, recode
from treeforge_schemas import CategoricalFeature, Model, Reading
from treeforge_schemas.features import PLAIN

Task = Literal["classification", "regression"]


class Batch(NamedTuple):
    """Some rows of a file, as a model reads them."""

    inputs: Floats
    actual: Floats  # each row's number, or the position of its class
    weights: Floats  # times the counts
    counts: Floats
    done: float  # the share of the file that has been read


@dataclass(frozen=True)
class Dataset:
    """Typed columns with a label for each row. Nothing in it is fitted, so it can be split into folds."""

    names: list[str]
    levels: list[list[str] | None]  # None for a numeric column
    columns: Floats  # float32 [features, rows]; a number counts from its origin, a category is its code, NaN is missing
    target: str
    classes: list[Any]  # none in a regression
    labels: Ints  # positions in `classes`; in a regression, zeros
    weights: Floats  # which say only how rows compare
    counts: Floats | None = None  # how many rows each one stands for, where that is not one
    readings: dict[str, Reading] = field(default_factory=dict)  # by name; a column without one was read plainly
    target_reading: Reading = PLAIN
    headerless_columns: int | None = None
    groups: Ints | None = None  # rows of one code stay in one fold
    times: Ints | None = None  # ranks; a fold is tested on later rows than it trains on
    targets: Floats | None = None  # doubles: a regression's numbers, or a teacher's probabilities of the second class
    augmented: Dataset | None = None  # these rows and more, all labelled by a teacher
    share: float = 1.0  # of a file's rows, where these are a sample of them
    reread: Callable[[Model], Iterator[Batch]] | None = None  # then gives all its rows

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def row_weights(self) -> Floats:
        """What each row weighs in a score."""
        return self.weights if self.counts is None else self.weights * self.counts

    @property
    def class_totals(self) -> Floats:
        """What the rows of each class weigh together."""
        return np.bincount(self.labels, self.row_weights, len(self.classes)).astype(float)

    @property
    def prior(self) -> Floats:
        """What a constant answer knows: the weight of each class or, in a regression, the mean."""
        if self.targets is None or self.classes:
            return self.class_totals
        return np.array([np.average(self.targets, weights=self.row_weights)])

    def take(self, rows: Ints | Mask) -> Self:
        names = "labels", "weights", "counts", "groups", "times", "targets"
        taken = {name: array[rows] for name in names if (array := getattr(self, name)) is not None}
        return replace(self, columns=self.columns[:, rows], reread=None, **taken)

    def inputs_for(self, model: Model) -> Floats:
        """The columns as the inputs of a model that was trained on some of these rows."""
        columns = self.columns.astype(input_type(model))
        for column, levels, feature in zip(columns, self.levels, model.features, strict=True):
            if isinstance(feature, CategoricalFeature):
                column[:] = recode(column, [feature.spellings.get(level, np.nan) for level in levels or []])
            elif feature.reading.origin:
                column += feature.reading.origin
        return columns

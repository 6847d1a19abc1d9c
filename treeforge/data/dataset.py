"""Labelled rows as the reader hands them over."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask, recode
from treeforge_schemas import CategoricalFeature, Model, Reading
from treeforge_schemas.features import PLAIN


@dataclass(frozen=True)
class Dataset:
    """Typed columns with a label for each row. Nothing in it is fitted, so it can be split into folds."""

    names: list[str]
    levels: list[list[str] | None]  # None for a numeric column
    columns: Floats  # float32 [features, rows]; a category is its code, and NaN is missing
    target: str
    classes: list[Any]
    labels: Ints
    weights: Floats
    readings: dict[str, Reading] = field(default_factory=dict)  # by name; a column without one was read plainly
    target_reading: Reading = PLAIN

    def take(self, rows: Ints | Mask) -> Self:
        return replace(self, columns=self.columns[:, rows], labels=self.labels[rows], weights=self.weights[rows])

    def inputs_for(self, model: Model) -> Floats:
        """The columns in the category codes of a model that was trained on some of these rows."""
        columns = self.columns.copy()
        for column, levels, feature in zip(columns, self.levels, model.features, strict=True):
            if isinstance(feature, CategoricalFeature):
                column[:] = recode(column, [feature.codes.get(level, np.nan) for level in levels or []])
        return columns

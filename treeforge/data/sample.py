"""The sample that inducers search: distinct rows, their weights, and a description of each column."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints, recode
from treeforge.data.dataset import Dataset
from treeforge_schemas import CategoricalFeature, Feature, Label, NumericFeature, TreeforgeError, quoted
from treeforge_schemas.float32 import LARGEST, SMALLEST_NORMAL, shortest

ClassWeight = Literal["balanced"] | Mapping[Any, float] | None

SUMMARY_ROWS = 32_768  # medians and spreads are taken from this many rows of a shuffled sample
TAIL = 0.02  # the share of rows at each end that cannot widen a column's spread
FILL_SLACK = 0.02  # spreads by which rounding may move a median, so that a model holds no row's own number
NO_WEIGHT = "Every row weight is zero; at least one must be positive."


@dataclass(frozen=True)
class Sample:
    """Distinct training rows, in a scrambled order that depends only on their content."""

    features: list[Feature]
    usable: list[int]  # the features that vary and repeat no earlier one
    columns: Floats
    labels: Ints
    n_classes: int  # 1 in a regression
    multiplicity: Floats  # how many rows each one stands for
    weights: Floats  # the same, times the weight of its class
    min_leaf_rows: float = 0  # the least multiplicity that a split may leave on either side
    costs: Floats | None = None  # [actual, predicted], with the class weights in them; None where all errors cost alike
    targets: Floats | None = None  # a regression's numbers, or a teacher's probabilities of the second class
    augmented: Sample | None = None  # these rows and more, all labelled by a teacher, with the same total weight

    def __len__(self) -> int:
        return len(self.labels)

    def counts(self, rows: Ints) -> Floats:
        return np.bincount(self.labels[rows], self.weights[rows], self.n_classes).astype(float)

    def fills_leaf(self, size: Any) -> Any:
        """Whether a multiplicity, or each of an array of them, is enough for a leaf, but for a sum's rounding error."""
        return size >= self.min_leaf_rows - 1e-7

    @property
    def is_regression(self) -> bool:
        return self.targets is not None and self.n_classes == 1

    def take(self, rows: Ints, scale: Floats | float = 1.0) -> Self:
        """These rows, each standing for `scale` times as many as it did."""
        return replace(
            self,
            columns=self.columns[:, rows],
            labels=self.labels[rows],
            multiplicity=self.multiplicity[rows] * scale,
            weights=self.weights[rows] * scale,
            targets=None if self.targets is None else self.targets[rows],
        )

    def thinned(self, most: int) -> Self:
        """At most about `most` rows. Rare classes keep all of theirs, and every class keeps its share of the weight."""
        if len(self) <= most:
            return self
        rows, stands_for = first_of_each_class(self.labels, most)
        thin = self.take(rows, stands_for * most / len(self))
        return replace(thin, min_leaf_rows=self.min_leaf_rows * most / len(self))

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256(np.ascontiguousarray(self.columns).data)
        content.update((self.labels.astype(np.int64) if self.targets is None else self.targets).data)
        content.update(self.weights.data)
        return content.hexdigest()[:16]


def first_of_each_class(labels: Ints, most: int) -> tuple[Ints, Floats]:
    """About `most` positions, with rare classes spared, and how many rows each stands for."""
    sizes = np.bincount(labels)
    kept = np.minimum(sizes, np.maximum(sizes * most // len(labels), most // (8 * np.count_nonzero(sizes)) + 1))
    order = np.argsort(labels.astype(np.int16), kind="stable")
    rows = np.sort(order[np.arange(len(labels)) < np.repeat(sizes.cumsum() - sizes + kept, sizes)])
    return rows, (sizes / np.maximum(kept, 1))[labels[rows]]


def prepare(
    data: Dataset, class_weight: ClassWeight = None, min_leaf_rows: float = 0, costs: Floats | None = None
) -> Sample:
    """Describe the features, merge identical rows and apply weights.

    `costs` are those of each error, [actual, predicted]. A class weighs as much as its errors cost.
    """
    if not data.row_weights.any():
        raise TreeforgeError(NO_WEIGHT)
    if not data.row_weights.all():
        data = data.take(data.row_weights > 0)
    usable = _usable(data.columns)
    rows, multiplicity = _merge(data, usable)
    columns, labels = data.columns.take(rows, axis=1), data.labels[rows]
    features = [
        _describe(name, levels, column, multiplicity)
        for name, levels, column in zip(data.names, data.levels, columns, strict=True)
    ]
    by_class = class_weights(data, class_weight)
    if class_weight or costs is not None:
        costs = by_class[:, None] * (1 - np.eye(len(by_class)) if costs is None else costs)
        by_class = costs.max(axis=1) if costs.any() else by_class
    weights = multiplicity * (by_class[labels] if by_class[labels].any() else 1)
    weights *= multiplicity.sum() / weights.sum()
    return Sample(
        features=features,
        usable=usable,
        columns=columns,
        labels=labels,
        n_classes=len(data.classes) or 1,
        multiplicity=multiplicity,
        weights=weights,
        min_leaf_rows=min_leaf_rows,
        costs=costs,
        targets=None if data.targets is None else data.targets[rows],
    )


def _usable(columns: Floats) -> list[int]:
    usable: list[int] = []
    alike: dict[bytes, list[int]] = {}
    for i, column in enumerate(columns):
        missing = np.isnan(column)
        if missing.all() or (not missing.any() and column.min() == column.max()):
            continue
        earlier = alike.setdefault(column[:: len(column) // 256 + 1].tobytes(), [])
        if not any(np.array_equal(column, columns[j], equal_nan=True) for j in earlier):
            earlier.append(i)
            usable.append(i)
    return usable


def _merge(data: Dataset, usable: list[int]) -> tuple[Ints, Floats]:
    """One row for each group of identical ones, in the order of their 64-bit hashes, and each group's weight.

    The weights add up to the number of rows.
    """
    labels = data.labels if data.targets is None else np.unique(data.targets, return_inverse=True)[1]  # in any units
    keys = labels.astype(np.uint64) + np.uint64(1)
    for i in usable:
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
        keys += (data.columns[i] + np.float32(0)).view(np.uint32)  # adding zero turns -0.0 into 0.0
    keys *= np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    # Rounding removes the last digits, in which weights that differ only by a factor would still disagree.
    relative = (data.weights / data.weights.max()).astype(np.float32).clip(min=SMALLEST_NORMAL).astype(float)
    counts = np.ones(len(relative)) if data.counts is None else data.counts
    merged = np.add.reduceat((relative * counts)[order], starts)
    return order[starts], merged * (counts.sum() / merged.sum())


def _describe(name: str, levels: list[str] | None, column: Floats, weights: Floats) -> Feature:
    """The feature of a column. Levels that no row has are dropped, and the column is recoded in place."""
    if levels is None:
        low, high = rounded_outwards(*np.nan_to_num([np.fmin.reduce(column), np.fmax.reduce(column)]).tolist())
        median, spread = _summary(column[:SUMMARY_ROWS], weights[:SUMMARY_ROWS])
        fill = shortest(median, FILL_SLACK * spread) if spread else low
        return NumericFeature(name=name, min=low, max=high, fill=fill, spread=shortest(spread, spread / 1e3) or 1)
    seen = np.bincount(column[~np.isnan(column)].astype(np.intp), minlength=len(levels)) > 0
    column[:] = recode(column, np.cumsum(seen) - 1)
    return CategoricalFeature(name=name, levels=[level for level, kept in zip(levels, seen, strict=True) if kept])


def rounded_outwards(low: float, high: float, parts: int = 10) -> tuple[float, float]:
    """To one of so many parts of the range, or finer. An extreme is the very value that singles a row out."""
    places = -math.floor(math.log10((high - low) / parts or abs(high) or 1))
    unit = 10.0**-places
    low, high = round(math.floor(low / unit) * unit, places), round(math.ceil(high / unit) * unit, places)
    return max(low, -LARGEST), min(high, LARGEST)


def _summary(column: Floats, weights: Floats) -> tuple[float, float]:
    """The median, and the standard deviation with the tails clipped."""
    if not (known := np.count_nonzero(column == column)):
        return 0.0, 0.0
    if np.ptp(weights):
        order = np.argsort(column)
        column, weights = column[order], weights[order]
    else:
        column = np.sort(column)  # several times faster
    x, shares = column[:known].astype(float), weights[:known] / weights[:known].sum()
    low, median, high = x[np.searchsorted(shares.cumsum(), [TAIL, 0.5 - 1e-9, 1 - TAIL])]
    x = x.clip(low, high) if low < high else x
    return float(median), float((x - x @ shares) ** 2 @ shares) ** 0.5 if x[0] < x[-1] else 0.0


def class_weights(data: Dataset, class_weight: ClassWeight) -> Floats:
    totals = np.bincount(data.labels, data.row_weights, len(data.classes))
    if class_weight is None:
        return np.ones(len(totals))
    if class_weight == "balanced":
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, Mapping):
        raise TreeforgeError(f'Class weights must be "balanced" or a weight for each class, not {class_weight!r}.')
    position: dict[Label, int] = {key: i for i, label in enumerate(data.classes) for key in (label, str(label))}
    weights = np.ones(len(totals))
    for label, weight in class_weight.items():
        if label not in position:
            raise TreeforgeError(f"There is no class {quoted(label)} to weigh. There are {quoted(*data.classes)}.")
        weights[position[label]] = weight
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights @ totals > 0):
        raise TreeforgeError("Class weights must be finite, not negative and not all zero.")
    return weights

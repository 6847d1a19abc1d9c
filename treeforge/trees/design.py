"""The standardised matrix in which linear splits are searched, and the way back to users' units."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import SUMMARY_ROWS, Sample
from treeforge.runtime.contract import operand
from treeforge_schemas import CategoricalFeature, Category, Linear, NumericFeature, Term, Threshold
from treeforge_schemas.float32 import to_float32

MOST_INDICATORS = 32  # a category's most frequent levels get a column each
FARTHEST = 1e6


class Axis(NamedTuple):
    term: Term
    centre: float
    scale: float


class Clamp(NamedTuple):
    low: float
    high: float


class Design:
    """One column for each usable numeric feature and frequent level, then a column of ones.

    The features in `clamps` are clamped in the matrix, and so in the terms of its splits.
    """

    def __init__(self, sample: Sample, clamps: Mapping[int, Clamp] | None = None) -> None:
        self.sample, self.clamps = sample, clamps or {}
        self.axes = [self._axis(term) for i in sample.usable for term in self._terms(i)]
        self.width = len(self.axes) + 1

    def _terms(self, index: int) -> list[Term]:
        sample = self.sample
        if not isinstance(feature := sample.features[index], CategoricalFeature):
            low, high = self.clamps.get(index, (None, None))
            return [Term(feature=index, weight=1, low=low, high=high)]
        known = ~np.isnan(sample.columns[index])
        sizes = np.bincount(sample.columns[index][known].astype(np.intp), sample.multiplicity[known])
        codes = np.argsort(-sizes, kind="stable")[:MOST_INDICATORS]
        if len(codes) == 2 and known.all():
            codes = codes[1:]
        return [Term(feature=index, weight=1, levels=[feature.levels[code]]) for code in codes]

    def _axis(self, term: Term) -> Axis:
        if isinstance(feature := self.sample.features[term.feature], NumericFeature):
            return Axis(term, feature.fill, feature.spread)
        rows = np.arange(min(len(self.sample), SUMMARY_ROWS))
        x = operand(term, self.sample.features, self.sample.columns, rows)
        return Axis(term, float(np.average(x, weights=self.sample.multiplicity[rows])), term.operand.spread(feature))

    def matrix(self, rows: Ints, columns: Floats | None = None) -> Floats:
        """float32 [rows, width], from the sample's columns or from others like them."""
        result = np.ones((self.width, len(rows)), np.float32)
        for column, (term, centre, scale) in zip(result, self.axes, strict=False):
            x = operand(term, self.sample.features, self.sample.columns if columns is None else columns, rows)
            column[:] = ((x - centre) / scale).clip(-FARTHEST, FARTHEST)
        return result.T

    def thinned(self, most: int) -> Self:
        """The same axes, on fewer rows."""
        design = copy(self)
        design.sample = self.sample.thinned(most)
        return design

    def clamped(self) -> Sample:
        """The sample within the clamps."""
        columns = self.sample.columns.copy()
        for index, (low, high) in self.clamps.items():
            columns[index] = columns[index].clip(low, high)
        return replace(self.sample, columns=columns)

    def split(self, plane: Floats) -> Linear | bool:
        """`matrix @ plane > 0` in users' units; its constant answer when that reads no column."""
        weights = plane[:-1] / np.array([axis.scale for axis in self.axes])
        unit = abs(weights).max(initial=0)
        if not unit > 0:
            return bool(plane[-1] > 0)
        weights = (weights / unit).astype(np.float32)
        threshold = weights @ np.array([axis.centre for axis in self.axes]) - plane[-1] / unit
        terms = [self.axes[k].term.model_copy(update={"weight": float(weights[k])}) for k in np.flatnonzero(weights)]
        return Linear(terms=terms, threshold=to_float32(np.clip(threshold, -3.4e38, 3.4e38)))

    def plane(self, split: Threshold | Category) -> Floats:
        """The hyperplane nearest a split on one column. It differs only for missing, rare and clamped values."""
        plane = np.zeros(self.width)
        plane[-1] = -split.threshold if isinstance(split, Threshold) else -0.5
        for k, (term, centre, scale) in enumerate(self.axes):
            chosen = isinstance(split, Threshold) or set(term.levels or []) <= set(split.levels)
            if term.feature == split.feature and chosen:
                plane[k] = scale
                plane[-1] += centre
        if isinstance(split, Category) and not plane[:-1].any():  # a two-level column has the other level's indicator
            k = next(k for k, axis in enumerate(self.axes) if axis.term.feature == split.feature)
            plane[k], plane[-1] = -self.axes[k].scale, 0.5 - self.axes[k].centre
        result: Floats = plane / np.linalg.norm(plane[:-1])
        return result

"""Bounds for the columns with far tails, so that an extreme cell moves a gate no more than a large one does."""

import math

import numpy as np

from treeforge.data.sample import SUMMARY_ROWS, Sample
from treeforge.objectives.classes import Classes
from treeforge.trees import axis
from treeforge.trees.design import Clamp
from treeforge.trees.draft import Node
from treeforge_schemas import NumericFeature
from treeforge_schemas.float32 import shortest

FAR = 1.0  # spreads beyond the largest of as many normal values; a normal column in a hundred goes so far
TAIL = 0.02  # the share of rows at each end that a clamp may cut off
MARGIN = 0.5  # spreads beyond those rows, where its bounds lie; rounding may move one by half of that
TELLING = 5.0  # nats that a split within a tail must gain, which luck seldom does, for the bound to move out


def clamps_for(sample: Sample) -> dict[int, Clamp]:
    found = {i: _clamp(sample, i, one) for i in sample.usable if isinstance(one := sample.features[i], NumericFeature)}
    return {index: clamp for index, clamp in found.items() if clamp}


def _clamp(sample: Sample, index: int, feature: NumericFeature) -> Clamp | None:
    """Both ends, since a column with one extreme cell may well bring another. None if its bulk is a single value."""
    column = sample.columns[index]
    known = column[~np.isnan(column)].astype(float)
    if abs(known - feature.fill).max() <= (math.sqrt(2 * math.log(len(known))) + FAR) * feature.spread:
        return None
    least, greatest = np.quantile(known[:SUMMARY_ROWS], [TAIL, 1 - TAIL], method="inverted_cdf").tolist()
    if least == greatest:
        return None
    margin = MARGIN * feature.spread
    low, high = _bound(sample, index, least, -margin), _bound(sample, index, greatest, margin)
    return Clamp(low=max(low, feature.min), high=min(high, feature.max))


def _bound(sample: Sample, index: int, edge: float, margin: float) -> float:
    """A short number near `edge + margin`. The margin doubles while the values beyond still tell classes apart."""
    column = sample.columns[index].astype(float)
    while True:
        bound = shortest(edge + margin, abs(margin) / 2)
        tail = Node(sample, Classes(), np.flatnonzero((column - bound) * margin > 0))
        best = axis.best_split(tail, [index])
        if not best or best.score * tail.weight < TELLING:
            return bound
        margin *= 2

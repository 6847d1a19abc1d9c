"""The constants of the cost in `fitting`, and how they grow with the data. Penalties are in nats, like the loss."""

import math
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample
from treeforge_schemas import CategoricalFeature, Feature

FLOOR = 0.005  # added to a row's likelihood, which bounds what one wrong label can cost
BEND = 2.0  # log odds for each spread of a column; beyond this the sparsity penalty flattens, and spares strong weights

# These were tuned by cross-validation; `penalties_for` scales them with the number of rows.
LEAF = 0.15
TERM = 0.3
SPARSITY = 0.5
RIDGE = 0.02
BASE_ROWS = 500  # up to which the last three hold as they are

ALL_CONTESTED = 2_048  # rows, up to which any of them may bear on a leaf
FIRST_LEAF = 3.0  # the most that a class's only leaf costs, so that a rare class can afford one
CAPPED_LEAF = 1.6  # times the penalty under a cap on terms, lest a tree make up for the cap with many weak leaves
RELEVANT = 0.12  # a column that matters less to the teacher, as a share of the best one, has more sparsity penalty
LEAST_RELEVANCE = 0.1  # as a share of that, which bounds the rise
FROZEN_SPLIT = 2.0  # in place of the penalties on weights, which it does not have
LEVEL = 0.5  # for each level that a split could choose from, which is what such a choice gains by luck


class Penalties(NamedTuple):
    leaf: float
    term: float
    ridge: float
    sparsity: Floats  # for each feature

    @property
    def first_leaf(self) -> float:
        return min(self.leaf, FIRST_LEAF)

    def of_leaves(self, labels: Ints) -> float:
        firsts = len(set(labels.tolist()))
        return firsts * self.first_leaf + (len(labels) - firsts) * self.leaf

    def of_each_leaf(self, labels: Ints) -> Floats:
        """What removing each leaf would save."""
        return np.where(np.bincount(labels)[labels] == 1, self.first_leaf, self.leaf)


def penalties_for(sample: Sample, relevance: Floats, terms_capped: bool) -> Penalties:
    """Those of leaves and terms grow with the square root of the rows, as the gain from fitting noise does."""
    rows = float(sample.weights.sum())
    contested = min(rows, max(ALL_CONTESTED, 2 * rows / sample.n_classes))  # a leaf mostly parts two classes
    scale = max(1.0, contested / BASE_ROWS) ** 0.25
    return Penalties(
        leaf=LEAF * math.sqrt(contested) * (CAPPED_LEAF if terms_capped else 1),
        term=TERM * scale**2,
        ridge=RIDGE / scale**2,
        sparsity=SPARSITY * scale * (relevance / RELEVANT).clip(LEAST_RELEVANCE, 1) ** -0.5,
    )


def of_levels(feature: Feature) -> float:
    return LEVEL * len(feature.levels) if isinstance(feature, CategoricalFeature) else 0.0

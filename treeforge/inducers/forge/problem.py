"""What one restart works on: the rows as a matrix, the caps, and the penalty on each of the matrix's columns."""

import sys

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge import penalties
from treeforge.inducers.forge.augmentation import Augmented
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.objectives.objective import Objective
from treeforge.runtime.contract import goes_yes
from treeforge.trees.axis import AxisSplit
from treeforge.trees.design import MOST_INDICATORS, Design
from treeforge.trees.draft import LEAST_FILL
from treeforge_schemas import CategoricalFeature, Split

FARTHEST = 100.0  # spreads; this bounds what an outlier can do to a mean or a gradient
RESERVED_COLUMNS = 15  # for frozen splits, set aside at the start so that adding one compiles nothing
FROZEN_LOG_ODDS = 12.0  # makes a frozen split's gate all but hard

SPREAD_ROWS = 512  # enough to estimate a column's spread at a gate
SPREAD_CLIP = 4  # keeps outliers out of that estimate
LEAST_VARIANCE = 0.01  # steadies it where a column hardly varies
LEAST_VARIANCE_RATIO = 1e-3  # bounds how much larger a weight's steps can be at a gate than overall


def _widened(array: Floats, more: int) -> Floats:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(more, 0)])


class Problem:
    """The matrix holds `reserved` columns for frozen splits, then the design's columns, then ones.

    A frozen split is one that no plane can express, because it is abrupt, gives missing values a side of their own, or
    names rare levels. Its answers fill a reserved column, from the last to the first, and its gate reads only that
    column and is never fitted.
    """

    def __init__(self, design: Design, data: Augmented, objective: Objective, options: ForgeOptions) -> None:
        self.design, self.sample, self.objective = design, data.sample, objective
        self.max_leaves, self.max_depth = options.affordable(options.leaf_cap(self.sample.n_classes)), options.depth_cap
        self.max_total_terms = options.max_total_terms or sys.maxsize
        self.max_terms = options.max_terms or design.width
        gates_capped = self.max_terms < design.width - 1
        self.terms_capped = gates_capped or options.max_total_terms is not None
        self.penalties = penalties.penalties_for(self.sample, data.relevance, gates_capped)
        self.feature_of = np.array([axis.term.feature for axis in design.axes])  # each of the design's columns
        self.irregular_features = [i for i in self.sample.usable if self._is_irregular(i)]

        self.frozen: list[Split] = []
        self.reserved = RESERVED_COLUMNS if any(map(self._needs_freezing, self.irregular_features)) else 0
        self.matrix = np.zeros((len(self.sample), self.reserved + design.width), np.float32)
        standardised = design.matrix(np.arange(len(self.sample)), self.sample.columns)
        self.matrix[:, self.reserved :] = standardised.clip(-FARTHEST, FARTHEST)
        self.sparsity, self.term_penalties = np.zeros((2, self.width), np.float32)
        self.sparsity[self.design_columns] = self.penalties.sparsity[self.feature_of]
        self.term_penalties[self.design_columns] = self.penalties.term

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def design_columns(self) -> slice:
        return slice(self.reserved, -1)

    def _is_irregular(self, index: int) -> bool:
        """Whether it is a category or has missing values."""
        return self.sample.features[index].kind == "categorical" or bool(np.isnan(self.sample.columns[index]).any())

    def _needs_freezing(self, irregular: int) -> bool:
        feature = self.sample.features[irregular]
        return not isinstance(feature, CategoricalFeature) or len(feature.levels) > MOST_INDICATORS

    def room(self, tree: SoftTree) -> int:
        """The splits on one column that the caps on leaves and terms still allow."""
        return min(self.max_leaves - tree.n_leaves, self.max_total_terms - int(tree.n_terms.sum()))

    def starved(self, tree: SoftTree) -> Mask:
        """The leaves with too few training rows even to be filled up."""
        sample = self.sample
        if not sample.min_leaf_rows:
            return np.zeros(tree.n_leaves, bool)
        sizes = np.bincount(tree.route(self.matrix), sample.multiplicity, tree.n_leaves)
        return sizes < LEAST_FILL * sample.min_leaf_rows

    def nearest_plane(self, split: AxisSplit) -> Floats:
        return _widened(self.design.plane(split), self.reserved).astype(np.float32)

    def freeze(self, split: AxisSplit) -> Floats | None:
        """The plane that asks exactly this question; None once the reserved columns are used up."""
        column = self.reserved - 1 - [*self.frozen, split].index(split)
        if column < 0:
            return None
        if split not in self.frozen:
            features = self.sample.features
            yes = goes_yes(split, features, self.sample.columns, np.arange(len(self.sample)))
            self.matrix[:, column] = np.where(yes, 1, -1)
            self.term_penalties[column] = penalties.FROZEN_SPLIT + penalties.of_levels(features[split.feature])
            self.frozen.append(split)
        plane = np.zeros(self.width, np.float32)
        plane[column] = FROZEN_LOG_ODDS
        return plane

    def reserve(self, splits: int) -> None:
        """Make sure that this many more splits can be frozen. Older trees must then be `widened`."""
        if more := max(0, len(self.frozen) + splits - self.reserved):
            self.reserved += more
            self.matrix = _widened(self.matrix, more)
            self.sparsity, self.term_penalties = _widened(self.sparsity, more), _widened(self.term_penalties, more)

    def widened(self, tree: SoftTree) -> SoftTree:
        more = self.width - tree.planes.shape[1]
        return tree._replace(planes=_widened(tree.planes, more), centres=_widened(tree.centres, more))

    def split(self, plane: Floats) -> Split | bool:
        """A gate as a hard split, in users' units."""
        frozen = np.flatnonzero(plane[: self.reserved][::-1])
        return self.frozen[frozen[0]] if len(frozen) else self.design.split(plane[self.reserved :].astype(float))

    def local_spreads(self, tree: SoftTree) -> Floats:
        """[gates, width]: each column's spread among the rows that reach each gate, if below its spread overall."""
        x = self.matrix[:SPREAD_ROWS].clip(-SPREAD_CLIP, SPREAD_CLIP)
        row_shares = abs(tree.paths)[tree.route(self.matrix[:SPREAD_ROWS])].T
        row_shares /= row_shares.sum(1, keepdims=True) + 1e-9
        variances = row_shares @ x**2 - (row_shares @ x) ** 2
        ratios = (variances + LEAST_VARIANCE) / (x.var(0) + LEAST_VARIANCE)
        spreads: Floats = np.ones_like(tree.planes)
        spreads[:, self.design_columns] = ratios[:, self.design_columns].clip(LEAST_VARIANCE_RATIO, 1) ** 0.5
        return spreads

    def gate_penalties(self, tree: SoftTree, spreads: Floats) -> Floats:
        """For each gate, the penalties on its weights."""
        sizes = abs(tree.planes) * spreads
        sparsity = np.log1p(sizes / penalties.BEND) @ (penalties.BEND * self.sparsity)
        terms = (sizes > 0) @ self.term_penalties
        ridge = self.penalties.ridge / 2 * (sizes[:, self.design_columns] ** 2).sum(1)
        return np.asarray(sparsity + terms + ridge)

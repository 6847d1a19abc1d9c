"""What growing, pruning and finishing need to know about a target."""

from abc import ABC, abstractmethod
from typing import Any

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample

# NumPy or JAX arrays.
Totals = Any  # [*batch, statistics]
Scores = Any  # [*batch]

EMPTY_SHARE = 1e-9  # a side with less of a node's weight holds only the rounding error of a subtraction


class Objective(ABC):
    """Each row has a few statistics. Their totals over a node's rows are all that is known about the node."""

    is_concave = False  # whether moving rows of one class across a cut is best done for all of them, or for none

    @abstractmethod
    def row_statistics(self, sample: Sample, rows: Ints) -> Floats:
        """[statistics, rows], for the split search. One that cannot change any split's gain may be left out."""

    @abstractmethod
    def totals(self, sample: Sample, rows: Ints) -> Floats:
        """Every statistic, summed over these rows."""

    @abstractmethod
    def weight(self, totals: Totals) -> Scores:
        """The weight of the rows."""

    @abstractmethod
    def impurity(self, totals: Totals) -> Scores:
        """What splitting tries to lower, summed over the rows."""

    @abstractmethod
    def loss(self, totals: Totals) -> Scores:
        """What pruning tries to lower: the cost of making the rows one leaf, summed over them."""

    @abstractmethod
    def leaf_value(self, totals: Floats, prior: Floats | None) -> Floats:
        """What a leaf of these rows holds. `prior` is a value from the nodes above, which the root lacks."""

    @abstractmethod
    def decision(self, value: Floats) -> Any:
        """What a leaf with this value answers. A split between two equal answers is removed."""

    def gain(self, left: Totals, right: Totals) -> Scores:
        """How good a split is; higher is better. By default, the fall in impurity for each unit of weight."""
        whole = left + right
        return (self.impurity(whole) - self.impurity(left) - self.impurity(right)) / self.weight(whole)

    def split_score(self, left: Totals, right: Totals) -> Scores:
        """The gain, or minus infinity where a side is empty."""
        n_left, n_right = self.weight(left), self.weight(right)
        least = EMPTY_SHARE * (n_left + n_right)
        divides = (n_left > least) & (n_right > least)
        return left.__array_namespace__().where(divides, self.gain(left, right), -float("inf"))

"""A tree under construction: linked nodes that know their training rows."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Ints, Mask
from treeforge.data.sample import Sample
from treeforge.objectives.objective import Objective
from treeforge.runtime.contract import goes_yes, total
from treeforge_schemas import Linear, Points, Split, Threshold
from treeforge_schemas.float32 import between

# A boolean stands for a split that always gives this answer.
type Fork[Place] = tuple[Split | bool, Place, Place]

LEAST_FILL = 0.6  # of the rows that a leaf needs; a side with these still outnumbers the rows that would fill it up


class Node:
    """A leaf until it is divided."""

    def __init__(self, sample: Sample, objective: Objective, rows: Ints | None = None, depth: int = 0) -> None:
        self.sample, self.objective, self.depth = sample, objective, depth
        self.rows = np.arange(len(sample)) if rows is None else rows
        self.totals = objective.totals(sample, self.rows)
        self.split: Split | None = None
        self.children: list[Self] = []  # yes, no

    @property
    def weight(self) -> float:
        return float(self.objective.weight(self.totals))

    @property
    def size(self) -> float:
        """The training rows that it stands for, whatever their classes' weights."""
        return float(self.sample.multiplicity[self.rows].sum())

    @property
    def loss(self) -> float:
        """What this node would cost as a leaf."""
        return float(self.objective.loss(self.totals))

    @property
    def pure(self) -> bool:
        return self.loss <= 0

    def scaled_down(self, rows: Ints) -> Self:
        """A leaf of some of the rows, whose own leaves may be smaller in proportion."""
        least = self.sample.min_leaf_rows * len(rows) / len(self.rows)
        return type(self)(replace(self.sample, min_leaf_rows=least), self.objective, rows)

    def answers(self, split: Split) -> Mask:
        return goes_yes(split, self.sample.features, self.sample.columns, self.rows)

    def sizes(self, yes: Mask) -> tuple[float, float]:
        """Of the yes side and the no side."""
        multiplicity = self.sample.multiplicity[self.rows]
        return float(multiplicity @ yes), float(multiplicity @ ~yes)

    def allows(self, yes: Mask) -> bool:
        """Whether these answers leave enough rows on both sides."""
        if yes.all() or not yes.any():
            return False
        return not self.sample.min_leaf_rows or bool(self.sample.fills_leaf(min(self.sizes(yes))))

    def filled(self, split: Split) -> Split:
        """The split, with its threshold moved to fill up a side that has nearly enough rows for a leaf."""
        sample = self.sample
        if not sample.min_leaf_rows or not isinstance(split, Threshold | Linear):
            return split
        yes, no = self.sizes(self.answers(split))
        if sample.fills_leaf(min(yes, no)) or min(yes, no) < LEAST_FILL * sample.min_leaf_rows:
            return split
        if isinstance(split, Linear):
            values = total(split.terms, sample.features, sample.columns, self.rows)
        else:
            values = sample.columns[split.feature][self.rows].astype(float)
            values[np.isnan(values)] = np.inf if split.missing == "yes" else -np.inf
        distinct, ranks = np.unique(values, return_inverse=True)
        below = np.bincount(ranks, sample.multiplicity[self.rows]).cumsum()[:-1]
        cuts = np.flatnonzero(sample.fills_leaf(np.minimum(below, yes + no - below)))
        if not len(cuts):
            return split
        cut = cuts[-1 if yes < no else 0]
        gap = distinct[cut : cut + 2]
        threshold = between(*gap.tolist()) if np.isfinite(gap).all() else None
        return split if threshold is None else split.model_copy(update={"threshold": threshold})

    def divide(self, split: Split) -> list[Self]:
        """Give this node two new leaves and return them. A split that leaves a side too few rows changes nothing."""
        yes = self.answers(split)
        if not self.allows(yes):
            return []
        self.split = split
        sides = self.rows[yes], self.rows[~yes]
        self.children = [type(self)(self.sample, self.objective, rows, self.depth + 1) for rows in sides]
        return self.children

    def collapse(self) -> None:
        self.split, self.children = None, []

    def unfold[Place](
        self, start: Place, read: Callable[[Place], Fork[Place] | None], found: dict[Place, Self] | None = None
    ) -> Self:
        """Replace the subtree here by a tree held in any form, as far as its rows allow.

        A split that leaves a side too few rows is `filled` or, failing that, gives way to its larger side.
        `read` gives the split at a place and the places on its yes and no sides, or None at a leaf. `found` is told the
        node at which each place ends up.
        """
        self.collapse()
        stack = [(self, start)]
        while stack:
            node, place = stack.pop()
            if found is not None:
                found[place] = node
            if fork := read(place):
                split, yes, no = fork
                if isinstance(split, bool):
                    stack.append((node, yes if split else no))
                elif children := node.divide(node.filled(split)):
                    stack += zip(children, (yes, no), strict=True)
                else:
                    answers = node.answers(split)
                    yes_size, no_size = node.sizes(answers)
                    stack.append((node, yes if yes_size > no_size or answers.all() else no))
        return self

    def graft(self, pattern: Self) -> Self:
        """Replace the subtree here by the splits under `pattern`, which may be this node or one below it."""
        return self.unfold(copy(pattern), type(self).fork)

    def fork(self) -> Fork[Self] | None:
        return (self.split, self.children[0], self.children[1]) if self.split else None

    def walk(self) -> Iterator[Self]:
        """Parents before children. A node may be changed when it is reached; the walk follows the change."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def upward(self) -> list[Self]:
        """Children before parents."""
        return list(self.walk())[::-1]

    def leaves(self) -> list[Self]:
        return [node for node in self.walk() if not node.children]


class Regression(NamedTuple):
    """What finishing needs to know about a number, in its own units."""

    noise: float  # the size of a usual error, which tells how far points may be rounded
    low: float
    high: float
    wild_rows: float  # whose targets were set aside, by weight


class Draft(NamedTuple):
    """What an inducer returns, for `training` to finish."""

    root: Node  # on all the rows of the sample
    has_rounded_sums: bool = False  # in its splits, which finishing then leaves alone
    tables: dict[Node, Points] | None = None  # of a tree that holds points, which add up to its score
    risks: dict[Node, float] | None = None  # or each leaf's probability of the second class, in place of its rows' own
    regression: Regression | None = None

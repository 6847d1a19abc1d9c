"""A tree under construction: linked nodes that know their training rows."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple, Self, TypeVar

import numpy as np

from treeforge.data.arrays import Ints, Mask
from treeforge.data.sample import Sample
from treeforge.objectives.objective import Objective
from treeforge.runtime.contract import goes_yes
from treeforge_schemas import Split

Place = TypeVar("Place")
Fork = tuple[Split | bool, Place, Place]  # a boolean stands for a split that always gives this answer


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
    def loss(self) -> float:
        """What this node would cost as a leaf."""
        return float(self.objective.loss(self.totals))

    @property
    def pure(self) -> bool:
        return self.loss <= 0

    def answers(self, split: Split) -> Mask:
        return goes_yes(split, self.sample.features, self.sample.columns, self.rows)

    def divide(self, split: Split) -> list[Self]:
        """Give this node two new leaves and return them. A split that leaves a side empty changes nothing."""
        yes = self.answers(split)
        if yes.all() or not yes.any():
            return []
        self.split = split
        sides = self.rows[yes], self.rows[~yes]
        self.children = [type(self)(self.sample, self.objective, rows, self.depth + 1) for rows in sides]
        return self.children

    def collapse(self) -> None:
        self.split, self.children = None, []

    def unfold(self, start: Place, read: Callable[[Place], Fork[Place] | None]) -> Self:
        """Replace the subtree here by a tree held in any form, passing over splits that separate none of its rows.

        `read` gives the split at a place and the places on its yes and no sides, or None at a leaf.
        """
        self.collapse()
        stack = [(self, start)]
        while stack:
            node, place = stack.pop()
            if fork := read(place):
                split, yes, no = fork
                if isinstance(split, bool):
                    stack.append((node, yes if split else no))
                elif children := node.divide(split):
                    stack += zip(children, (yes, no), strict=True)
                else:
                    stack.append((node, yes if node.answers(split).all() else no))
        return self

    def graft(self, pattern: Self) -> Self:
        """Replace the subtree here by the splits under `pattern`, which may be this node or one below it."""
        return self.unfold(
            copy(pattern), lambda old: (old.split, old.children[0], old.children[1]) if old.split else None
        )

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


class Draft(NamedTuple):
    """What an inducer returns, for `training` to finish."""

    root: Node  # on all the rows of the sample
    rounding_tolerance: float = 0.0  # the share of a node's rows that rounding may send the other way

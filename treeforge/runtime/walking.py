"""The contract for one row, in plain Python. On a few rows, NumPy's calls cost far more than the arithmetic."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from treeforge_schemas import Category, Feature, Linear, Missing, Model, Split, Term


class Step(NamedTuple):
    """A term, with what it needs to know of its feature."""

    feature: int
    weight: float
    fill: float | None  # None for an indicator
    low: float
    high: float
    codes: frozenset[int]  # of its levels


def _codes(feature: Feature, levels: Sequence[str]) -> frozenset[int]:
    return frozenset(feature.codes[level] for level in levels) if feature.kind == "categorical" else frozenset()


def _step(term: Term, feature: Feature) -> Step:
    _, low, high, levels, missing = term.operand
    fill = feature.fill if feature.kind == "numeric" and not missing else None
    return Step(feature=term.feature, weight=term.weight, fill=fill, low=low, high=high, codes=_codes(feature, levels))


def _total(steps: list[Step], row: list[float], total: float) -> float:
    for feature, weight, fill, low, high, codes in steps:
        x = row[feature]
        if fill is None:
            total += weight * (x in codes if codes else x != x)
        else:
            x = fill if x != x else x
            total += weight * (low if x < low else high if x > high else x)
    return total


class Walker:
    def __init__(self, model: Model) -> None:
        self.features, self.nodes = features, nodes = model.features, model.nodes

        @cache
        def steps_at(index: int) -> tuple[list[Step], list[Step]]:
            """Of the node's table, and of its split."""
            sums = nodes[index].points, getattr(nodes[index], "split", None)
            table, split = ([_step(t, features[t.feature]) for t in getattr(one, "terms", ())] for one in sums)
            return table, split

        self.steps_at = steps_at

    def walk(self, row: list[float]) -> tuple[int, float]:
        """The leaf that these values reach, and the total of the points on the way."""
        index, total = 0, 0.0
        while True:
            node, (table, split) = self.nodes[index], self.steps_at(index)
            if node.points:
                total = _total(table, row, total + node.points.start)
            if node.kind == "leaf":
                return index, total
            index = node.yes if self._goes_yes(node.split, split, row) else node.no

    def _goes_yes(self, split: Split, steps: list[Step], row: list[float]) -> bool:
        if isinstance(split, Linear):
            return _total(steps, row, 0.0) > split.threshold
        if (x := row[split.feature]) != x:
            return isinstance(split, Missing) or split.missing == "yes"
        if isinstance(split, Category):
            return x in _codes(self.features[split.feature], split.levels)
        return not isinstance(split, Missing) and x > split.threshold

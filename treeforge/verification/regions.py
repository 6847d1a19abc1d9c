"""Find a row that answers a path's questions in a given way, by mixed-integer programming."""

from collections.abc import Sequence

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.runtime.contract import goes_yes, member
from treeforge_schemas import CategoricalFeature, Feature, Linear, NumericFeature, Split, Threshold
from treeforge_schemas.model import mentions, terms_of

Path = Sequence[tuple[Split, bool]]
REACH = 1e4  # a row may lie this many times a column's range from its stand-in


def follows(path: Path, features: Sequence[Feature], columns: Floats) -> Floats:
    """The rows of `columns` that give these answers."""
    rows = np.arange(columns.shape[1])
    for split, answer in reversed(path):
        rows = rows[goes_yes(split, features, columns, rows) == answer]
    return columns[:, rows]


class Program:
    """Unknown 0 is the margin. A category has a 0/1 unknown for each level and for missing. A number has its scaled
    distance from its stand-in, and a 0/1 that says it is present."""

    def __init__(self, features: Sequence[Feature], splits: Sequence[Split]) -> None:
        self.features, self.slots, self.scales, size = features, {}, {}, 1
        for i in sorted({part.feature for split in splits for part in mentions(split)}):
            if isinstance(feature := features[i], NumericFeature):
                cuts = [abs(s.threshold - feature.fill) for s in splits if isinstance(s, Threshold) and s.feature == i]
                self.scales[i] = max([feature.max - feature.min, *cuts]) or 1.0
            self.slots[i] = np.arange(size, size := size + (2 if i in self.scales else len(feature.levels) + 1))  # type: ignore[union-attr]
        self.low, self.high, self.whole = np.zeros(size), np.ones(size), np.ones(size)
        self.whole[0], self.high[0] = 0, 0.1
        self.rows: list[tuple[Floats, float, float]] = []
        for i, slots in self.slots.items():
            if i in self.scales:
                self.whole[slots[0]], self.low[slots[0]], self.high[slots[0]] = 0, -REACH, REACH
                self.require(slots, [1, REACH], 0, np.inf)
                self.require(slots, [-1, REACH], 0, np.inf)
            else:
                self.require(slots, np.ones(len(slots)), 1, 1)

    def require(self, slots: Ints, weights: Sequence[float] | Floats, low: float, high: float) -> None:
        row = np.zeros(len(self.low))
        row[slots] = weights
        self.rows.append((row, low, high))

    def excess(self, split: Threshold | Linear) -> tuple[Floats, float]:
        """The split's sum minus its threshold, as weights on the unknowns and a constant, scaled to unit length."""
        row, constant = np.zeros(len(self.low)), -split.threshold
        for term in terms_of(split):
            feature, slots = self.features[term.feature], self.slots[term.feature]
            if isinstance(feature, CategoricalFeature):
                row[slots] += term.weight * member(np.arange(len(slots), dtype=float), feature, term.levels or [])
            else:
                row[slots[0]] += term.weight * self.scales[term.feature]
                constant += term.weight * feature.fill
        length = float(np.linalg.norm(row)) or 1.0
        return row / length, constant / length

    def answer(self, split: Split, yes: bool) -> None:
        if split.kind == "category":
            slots = self.slots[split.feature]
            says = member(
                np.arange(len(slots), dtype=float), self.features[split.feature], split.levels, split.missing == "yes"
            )
            self.high[slots[says != yes]] = 0
            return
        (row, constant), sign = self.excess(split), 1 if yes else -1
        row, least = sign * row, -sign * constant
        row[0] = -1
        if isinstance(split, Threshold):
            present = self.slots[split.feature][1]
            if (split.missing == "yes") == yes:  # a missing value is excused
                row[present], least = -2, least - 2
            else:
                self.low[present] = 1
        self.rows.append((row, least, np.inf))

    def solve(self, base: Floats) -> Floats:
        from scipy.optimize import milp

        cost = np.zeros(len(self.low))
        cost[0] = -1
        constraints = tuple(np.array(part) for part in zip(*self.rows, strict=True))
        found = milp(cost, integrality=self.whole, bounds=(self.low, self.high), constraints=[constraints]).x
        if found is None:
            return base[:, :0]
        row = base.copy()
        for i, slots in self.slots.items():
            if isinstance(feature := self.features[i], NumericFeature):
                value = np.clip(feature.fill + found[slots[0]] * self.scales[i], -3.4e38, 3.4e38)
                row[i] = value if found[slots[1]] > 0.5 else np.nan
            else:
                row[i] = code if (code := found[slots].argmax()) < len(feature.levels) else np.nan
        return row


def witness(features: Sequence[Feature], path: Path, base: Floats, on: Threshold | Linear | None = None) -> Floats:
    """`base` [features, 1] changed to follow the path and to lie `on` a boundary; no row if that cannot be done."""
    program = Program(features, [split for split, _ in path] + ([on] if on else []))
    for split, answer in path:
        program.answer(split, answer)
    if on:
        row, constant = program.excess(on)
        program.rows.append((row, -constant, -constant))
    return follows(path, features, program.solve(base))

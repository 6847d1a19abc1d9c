"""Find a row that answers a path's questions in a given way, by mixed-integer programming."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.runtime.contract import goes_yes, member
from treeforge_schemas import Category, Feature, Linear, Missing, NumericFeature, Split, Term, Threshold
from treeforge_schemas.float32 import LARGEST
from treeforge_schemas.sums import terms_of

Path = Sequence[tuple[Split, bool]]
REACH = 1e4  # a row may lie this many times a column's range from its imputed value
WIDEST_MARGIN = 0.1  # in the same unit; any wider is no safer
ONE = -1  # in a linear form, the key of the constant
Form = dict[int, float]  # weights on unknowns


class Boundary(NamedTuple):
    """Where a sum equals a threshold."""

    terms: list[Term]
    threshold: float


def boundary_of(split: Split) -> Boundary | None:
    return Boundary(terms_of(split), split.threshold) if isinstance(split, Threshold | Linear) else None


def follows(path: Path, features: Sequence[Feature], columns: Floats) -> Floats:
    """The rows of `columns` that give these answers."""
    rows = np.arange(columns.shape[1])
    for split, answer in reversed(path):
        rows = rows[goes_yes(split, features, columns, rows) == answer]
    return columns[:, rows]


class Number(NamedTuple):
    """A numeric column is `fill + unit * distance`. Where it is not `present`, its distance is zero."""

    distance: int
    present: int
    fill: float
    unit: float


class Program:
    """Maximises the margin by which a row satisfies every answer. A category has a 0/1 unknown for each level, and a
    last one for missing."""

    def __init__(self, features: Sequence[Feature], splits: Sequence[Split]) -> None:
        self.features = features
        self.unknowns: list[tuple[float, float, bool]] = []  # the bounds of each, and whether it is whole
        self.constraints: list[tuple[Form, float]] = []  # each form lies between zero and this
        self.margin = self.unknown(0, WIDEST_MARGIN)
        self.numbers: dict[int, Number] = {}
        self.levels: dict[int, list[int]] = {}
        self.cuts = [split for split in splits if isinstance(split, Threshold)]

    def unknown(self, low: float, high: float, whole: bool = False) -> int:
        self.unknowns.append((low, high, whole))
        return len(self.unknowns) - 1

    def require(self, form: Mapping[int, float], equal: bool = False) -> None:
        """The form is at least zero, or equals it."""
        self.constraints.append((dict(form), 0 if equal else np.inf))

    def number(self, index: int) -> Number:
        feature = self.features[index]
        assert isinstance(feature, NumericFeature)
        if index not in self.numbers:
            cuts = [abs(cut.threshold - feature.fill) for cut in self.cuts if cut.feature == index]
            distance, present = self.unknown(-REACH, REACH), self.unknown(0, 1, whole=True)
            self.require({distance: 1, present: REACH})
            self.require({distance: -1, present: REACH})
            self.numbers[index] = Number(distance, present, feature.fill, max([feature.max - feature.min, *cuts]) or 1)
        return self.numbers[index]

    def indicator(self, index: int, levels: Sequence[str], missing: bool) -> Form:
        """That a category is one of these levels or, if `missing` says so, none at all."""
        feature = self.features[index]
        if index not in self.levels:
            self.levels[index] = [
                self.unknown(0, 1, whole=True) for _ in range(len(getattr(feature, "levels", ())) + 1)
            ]
            self.require(dict.fromkeys(self.levels[index], 1) | {ONE: -1}, equal=True)
        chosen = member(np.arange(len(self.levels[index]), dtype=float), feature, levels, missing)
        return dict(zip(self.levels[index], chosen.astype(float), strict=True))

    def clamped(self, distance: int, low: float, high: float) -> int:
        """An unknown that equals the distance, clamped. It may differ from it only while it lies on a bound."""
        result, big = self.unknown(low, high), 2 * REACH
        below, above = self.unknown(0, 1, whole=True), self.unknown(0, 1, whole=True)
        self.require({distance: 1, result: -1, below: big})
        self.require({distance: -1, result: 1, above: big})
        self.require({result: -1, below: low - high, ONE: high})
        self.require({result: 1, above: low - high, ONE: -low})
        return result

    def operand(self, term: Term) -> Form:
        if not isinstance(self.features[term.feature], NumericFeature):
            return self.indicator(term.feature, term.levels or [], term.missing)
        distance, present, fill, unit = self.number(term.feature)
        if term.missing:
            return {present: -1, ONE: 1}
        if term.operand.is_clamped:
            low, high = np.clip((np.array([term.operand.low, term.operand.high]) - fill) / unit, -REACH, REACH)
            distance = self.clamped(distance, low, high)
        return {distance: unit, ONE: fill}

    def excess(self, boundary: Boundary, sign: int = 1) -> Form:
        """The sum minus its threshold, scaled so that the weights have unit length."""
        form: Form = defaultdict(float, {ONE: -boundary.threshold})
        for term in boundary.terms:
            for unknown, weight in self.operand(term).items():
                form[unknown] += term.weight * weight
        length = float(np.linalg.norm([weight for unknown, weight in form.items() if unknown != ONE])) or 1.0
        return {unknown: sign * weight / length for unknown, weight in form.items()}

    def answer(self, split: Split, yes: bool) -> None:
        if isinstance(split, Category):
            self.require(self.indicator(split.feature, split.levels, split.missing == "yes") | {ONE: -yes}, equal=True)
        elif isinstance(split, Missing):
            self.require({self.number(split.feature).present: 1, ONE: yes - 1}, equal=True)
        else:
            form = self.excess(Boundary(terms_of(split), split.threshold), 1 if yes else -1) | {self.margin: -1}
            if isinstance(split, Threshold):
                present = self.number(split.feature).present
                if (split.missing == "yes") == yes:  # a missing value is excused; no threshold is over 1 unit away
                    form |= {present: -2, ONE: form[ONE] + 2}
                else:
                    self.require({present: 1, ONE: -1})
            self.require(form)

    def solve(self, base: Floats) -> Floats:
        from scipy.optimize import milp

        matrix = np.zeros((len(self.constraints), len(self.unknowns) + 1))
        for weights, (form, _) in zip(matrix, self.constraints, strict=True):
            weights[list(form)] = list(form.values())
        constraints = matrix[:, :ONE], -matrix[:, ONE], [most for _, most in self.constraints] - matrix[:, ONE]
        low, high, whole = np.array(self.unknowns).T
        cost = -1.0 * (np.arange(len(low)) == self.margin)
        found = milp(cost, integrality=whole, bounds=(low, high), constraints=[constraints]).x
        if found is None:
            return base[:, :0]
        row = base.copy()
        for i, (distance, present, fill, unit) in self.numbers.items():
            row[i] = np.clip(fill + found[distance] * unit, -LARGEST, LARGEST) if found[present] > 0.5 else np.nan
        for i, levels in self.levels.items():
            row[i] = code if (code := found[levels].argmax()) < len(levels) - 1 else np.nan
        return row


def feasible_row(features: Sequence[Feature], path: Path, base: Floats, on: Boundary | None = None) -> Floats:
    """`base` [features, 1] changed to follow the path and to lie `on` a boundary; no row if that cannot be done."""
    program = Program(features, [split for split, _ in path])
    for split, answer in path:
        program.answer(split, answer)
    if on:
        program.require(program.excess(on), equal=True)
    return follows(path, features, program.solve(base))

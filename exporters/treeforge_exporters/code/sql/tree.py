"""The tree as a CASE, and its sums, over columns that a subclass names."""

import math
from abc import abstractmethod
from collections.abc import Callable

from treeforge_exporters import sums, wording
from treeforge_exporters.code.sql import categories
from treeforge_exporters.code.sql.dialects import Dialect
from treeforge_exporters.code.sql.layout import case, hanging
from treeforge_exporters.code.sql.numbers import Number
from treeforge_exporters.code.syntax import WIDTH, Syntax, joined
from treeforge_schemas import CategoricalFeature, Linear, Model, Points, Term, Threshold


class Tree(Syntax):
    closing = "END"

    def __init__(self, model: Model, dialect: Dialect) -> None:
        super().__init__(model)
        self.dialect = dialect
        self.easy_nesting = 4 if dialect.deepest_case == math.inf else 0  # SQLite's parser too has a short stack

    @abstractmethod
    def column(self, feature: int) -> str:
        """A feature's name in the query."""

    @abstractmethod
    def unrounded(self, feature: int) -> Number:
        """A numeric feature."""

    def literal(self, value: float) -> str:
        return self.dialect.literal(value)

    def above(self, split: Threshold) -> list[str]:
        return self.unrounded(split.feature).above(split)

    def among(self, feature: int, levels: list[str]) -> list[str]:
        column = self.model.features[feature]
        assert isinstance(column, CategoricalFeature)
        return [categories.among(self.dialect, column, self.column(feature), levels)]

    def missing(self, feature: int) -> list[str]:
        if isinstance(column := self.model.features[feature], CategoricalFeature):
            return self.negated(self.among(feature, column.levels))
        return joined("OR", self.unrounded(feature).missing)

    def negated(self, condition: list[str]) -> list[str]:
        return [self.dialect.not_true("\n".join(wording.wrap(condition, WIDTH)))]

    def indicator(self, condition: list[str]) -> str:
        return case([("\n".join(condition), "1")], "0")

    def comment(self, text: str) -> str:
        """Never for users' text, which could end it."""
        return f"/* {text} */"

    def summing(self, index: int, split: Linear) -> list[str]:
        return [self.comment(self.sum_names[index])]

    def exceeds(self, index: int, split: Linear) -> list[str]:
        first, addends = split.terms[0], [" ".join(self.addend(term)) for term in split.terms]
        if first.operand.is_indicator:  # or the sum might begin in DECIMAL
            addends.insert(0, self.start(0))
        else:
            addends[0] = self.product(first.weight, first)
        total = self.without_nan("\n".join(addends), sums.may_be_nan(self.model, split.terms))
        return [total, f"> {self.literal(split.threshold)}"]

    def without_nan(self, total: str, may_be_nan: bool) -> str:
        """NaN must exceed nothing."""
        return self.dialect.without_nan.format(total) if may_be_nan else total

    def start(self, value: float) -> str:
        """A constant that begins a sum in doubles."""
        return self.dialect.double.format(self.literal(value))

    def adding(self, points: Points) -> list[str]:
        """SQL has no variable to add to on the way down."""
        return []

    def root_points(self) -> list[str]:
        """The lines of the root's table."""
        points = self.model.tables.get(0, Points())
        return [self.start(points.start), *(" ".join(self.addend(term)) for term in points.terms)]

    def further_points(self, leaf: int) -> list[str]:
        """The lines of the other tables on a leaf's path, each with its sign."""
        tables = [self.model.tables[index] for index in self.model.path(leaf)[1:] if index in self.model.tables]
        addends: list[Term | float] = []
        for table in tables:
            addends += [table.start, *table.terms] if table.start else table.terms
        return [" ".join(self.addend(one)) for one in addends]

    def points(self, total: str) -> str:
        """The sum of a path's tables, NULL in place of NaN."""
        return self.without_nan(total, sums.points_may_be_nan(self.model))

    def test(self, condition: list[str], width: int) -> list[str]:
        return f"WHEN {hanging(*wording.wrap(condition, width))} THEN".split("\n")

    def branch(self, test: list[str], result: list[str] | None) -> tuple[list[str], bool]:
        first, *rest = result or ["CASE"]
        return [*test[:-1], f"{test[-1]} {first.removeprefix('ELSE ')}", *rest], result is None

    def by_leaf(self, answer: Callable[[int], str]) -> str:
        """The tree as a CASE, with `answer` at each leaf."""

        def result(index: int) -> list[str]:
            rows = wording.rows_at(self.model.leaves[index])
            return f"ELSE {answer(index)} {self.comment(f'leaf {index}: {rows}')}".split("\n")

        return f"CASE\n{self.body(result)}\nEND" if self.model.splits else answer(0)

    def label(self, leaf: int) -> str:
        return self.dialect.constant(self.model.classes[self.model.leaves[leaf].label or 0])

    def score(self, points: str) -> str:
        output = self.model.output
        points = self.within_bounds(points)
        scaled = points if output.scale == 1 else f"{self.literal(output.scale)} * ({points})"
        return f"{scaled} + {self.literal(output.offset)}" if output.offset else scaled

    def within_bounds(self, points: str) -> str:
        bounds = self.model.output.bounds
        return self.bounded(points, *bounds, may_be_null=sums.points_may_be_nan(self.model)) if bounds else points

    def bounded(self, x: str, low: float, high: float, may_be_null: bool) -> str:
        """NULL stays NULL, which GREATEST would drop in most engines."""
        least, most = self.start(low), self.start(high)
        if self.dialect.bounded and not may_be_null:
            return self.dialect.bounded.format(x, least, most)
        return case([(f"{x} < {least}", least), (f"{x} > {most}", most)], x)

    def decision(self, points: str) -> str:
        """A scored model's prediction."""
        if not self.model.classes:
            return self.score(points)
        no, yes = map(self.dialect.constant, self.model.classes)
        return case([(f"{points} > {self.literal(self.model.output.cut)}", yes)], no)

"""A whole SELECT in steps: read each column, round those in sums, find the leaf, add the points."""

from collections import defaultdict
from collections.abc import Sequence

from treeforge_exporters import wording
from treeforge_exporters.code.sql.dialects import Dialect
from treeforge_exporters.code.sql.layout import case, hanging
from treeforge_exporters.code.sql.numbers import Number, clamped
from treeforge_exporters.code.sql.tree import Tree
from treeforge_exporters.names import Namespace, identifier
from treeforge_schemas import Model, NumericFeature, Operand, Term

LARGEST_LOG_ODDS = 700  # some engines raise an error where EXP would overflow


def summed(model: Model) -> dict[int, Operand]:
    """Each numeric feature in a sum, with the narrowest clamp that holds all of its terms' clamps."""
    sums = [
        *(split.terms for split in model.splits if split.kind == "linear"),
        *(t.terms for t in model.tables.values()),
    ]
    operands = defaultdict(list)
    for operand in (term.operand for terms in sums for term in terms):
        if not operand.is_indicator:
            operands[operand.feature].append(operand)
    return {
        feature: Operand(feature, low=min(one.low for one in found), high=max(one.high for one in found))
        for feature, found in sorted(operands.items())
    }


class Query(Tree):
    def __init__(self, model: Model, dialect: Dialect, ids: Sequence[str]) -> None:
        super().__init__(model, dialect)
        claim = Namespace().claim
        self.stems = {i: claim(identifier(model.features[i].name, str(i)).lower()) for i in model.used_features}
        self.ids = {f"id_{k}": dialect.name(column) for k, column in enumerate(ids, 1)}
        self.summed = summed(model)

    def column(self, feature: int) -> str:
        return f"x_{self.stems[feature]}"

    def rounded_column(self, feature: int) -> str:
        return f"{'code' if self.model.quantized else 'f32'}_{self.stems[feature]}"

    def unrounded(self, feature: int) -> Number:
        x = self.column(feature)
        return Number(dialect=self.dialect, feature=wording.numeric(self.model, feature), double=x, factor=x)

    def number(self, term: Term) -> str:
        fill = term.operand.clamp(wording.numeric(self.model, term.feature).fill)
        remaining = Operand(term.feature) if term.operand == self.summed[term.feature] else term.operand
        return clamped(self.dialect, self.rounded_column(term.feature), remaining, fill)

    def text(self, table: str) -> str:
        claim, named = Namespace(table.lower().split(".")).claim, []
        source = f"{'.'.join(map(self.dialect.name, table.split('.')))} AS t"
        for step, columns in self._steps().items():
            query = f"{_select(columns, source)}\n{self.dialect.fence}"
            source = claim(step)
            named.append(hanging(f"{source} AS (", query) + "\n)")
        return f"WITH {', '.join(named)}\n{_select(self._outputs(), source)}"

    def _steps(self) -> dict[str, list[str]]:
        model = self.model
        columns = [f"t.{column} AS {alias}" for alias, column in self.ids.items()]
        columns += [f"{self._read(i)} AS {self.column(i)}" for i in model.used_features]
        steps = {"read_values": columns or ["1 AS one"]}
        if self.summed:
            rounded = {i: self.unrounded(i).rounded(operand, missing=[]) for i, operand in self.summed.items()}
            steps["rounded_values"] = ["*", *(f"{x} AS {self.rounded_column(i)}" for i, x in rounded.items())]
        steps["with_leaf"] = ["*", f"{self.by_leaf(str)} AS leaf"]
        if model.scored:
            steps["with_leaf"].append(f"{hanging(*self.root_points())} AS root_points")
            paths = {leaf: hanging("root_points", *self.further_points(leaf)) for leaf in model.leaves}
            steps["with_points"] = ["*", f"{self.points(_per_leaf(paths))} AS points"]
        return steps

    def _read(self, index: int) -> str:
        feature = self.model.features[index]
        column = f"t.{self.dialect.name(feature.name)}"  # SQLite never takes a qualified name for text
        guards = self.dialect.guards(self.dialect.checks(feature, column))
        if not isinstance(feature, NumericFeature):
            return case(guards, column)
        return Number.read(self.dialect, feature, column).present(guards)

    def _outputs(self) -> list[str]:
        model = self.model
        if model.scored:
            score = self.score("points")
            answers = [f"{self.decision('points')} AS prediction", "leaf", f"{score} AS score"]
            probabilities = [self._logistic(f"-({score})"), self._logistic(score)][: len(model.classes)]
        else:
            answers = [f"{_per_leaf({leaf: self.label(leaf) for leaf in model.leaves})} AS prediction", "leaf"]
            probabilities = [
                _per_leaf({index: self.start((leaf.probabilities or [])[k]) for index, leaf in model.leaves.items()})
                for k in range(len(model.classes))
            ]
        names = [self.dialect.name(f"probability_{label}") for label in model.classes]
        answers += [f"{probability} AS {name}" for probability, name in zip(probabilities, names, strict=True)]
        return [*answers, *(f"{alias} AS {column}" for alias, column in self.ids.items())]

    def _logistic(self, log_odds: str) -> str:
        ends = [(f"{log_odds} < -{LARGEST_LOG_ODDS}", "0"), (f"{log_odds} > {LARGEST_LOG_ODDS}", "1")]
        return case(ends, f"1 / (1 + EXP(-({log_odds})))")


def _per_leaf(values: dict[int, str]) -> str:
    arms = [(str(leaf), value) for leaf, value in values.items()]
    return case(arms, "NULL", subject="leaf") if len(arms) > 1 else values[0]


def _select(columns: Sequence[str], source: str) -> str:
    return hanging("SELECT", ",\n".join(columns)) + f"\nFROM {source}"

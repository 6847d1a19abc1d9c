"""One expression that gives the prediction or, for a named table, a whole SELECT with every output."""

import math
from collections import Counter
from collections.abc import Sequence

from treeforge_exporters import wording
from treeforge_exporters.code.syntax import INDENT, WIDTH, Result, Syntax, enclosed, separated
from treeforge_exporters.names import Namespace, identifier
from treeforge_schemas import (
    CategoricalFeature,
    Label,
    Model,
    NumericFeature,
    Operand,
    Points,
    Term,
    Threshold,
    TreeforgeError,
    int16,
    quoted,
)
from treeforge_schemas.float32 import LARGEST, SMALLEST_NORMAL, rounding_boundary, step

LONGEST_SUM = 900  # SQLite and DuckDB nest an expression at most 1,000 deep
VELTKAMP = 2**29 + 1  # with c = x * VELTKAMP, c - (c - x) is x rounded to a float32's 24 bits
SUBNORMAL_SHIFT = 1.5 * 2.0**-97  # adding and subtracting it rounds to a multiple of the least float32
LARGEST_LOG_ODDS = 700  # some engines raise an error where EXP would overflow


def constant(value: Label) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).upper()


def name_of(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def double(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    if math.isinf(value):
        return f"CAST({'-' * (value < 0)}1e308 AS DOUBLE PRECISION) * 10"
    text = repr(float(value)).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def rounds_above(x: str, value: float) -> str:
    """SQL compares doubles, so the test moves to where rounding to float32 would cross `value`."""
    boundary, crosses = rounding_boundary(value)
    return f"{x} {'>=' if crosses else '>'} {double(boundary)}"


def case(arms: Sequence[tuple[str, str]], otherwise: str) -> str:
    whens = " ".join(f"WHEN {test} THEN {value}" for test, value in arms)
    return f"CASE {whens} ELSE {otherwise} END" if arms else otherwise


class Expression(Syntax):
    """The tree over the table's own columns, each read where it is used."""

    easy_nesting = 4  # SQLite's parser has a short stack
    closing = "END"

    def column(self, feature: int) -> str:
        return name_of(self.model.features[feature].name)

    def unrounded(self, feature: int) -> str:
        """A number less its origin. Where an engine has NaN, it exceeds everything, so it is turned into NULL."""
        x, reading = f"CAST({self.column(feature)} AS DOUBLE PRECISION)", self.model.features[feature].reading
        return f"({x} - ({double(reading.origin)}))" if reading.origin else x

    def present(self, feature: int) -> str:
        """The same, or NULL where it is missing."""
        x = self.unrounded(feature)
        marks = self.model.features[feature].reading.missing_values
        marked = [(f"{rounds_above(x, step(mark, -1))} AND NOT {rounds_above(x, mark)}", "NULL") for mark in marks]
        return case(marked, f"NULLIF({x}, 'NaN')")

    def value(self, operand: Operand, missing: str) -> str:
        """A number as the contract has it: rounded to float32, coded if the model is quantized, and clamped."""
        feature, x = wording.numeric(self.model, operand.feature), self.unrounded(operand.feature)
        rounded = f"({x} * {double(VELTKAMP)} - ({x} * {double(VELTKAMP)} - {x}))"
        if feature.scale:
            low, high = max(operand.low, -int16.MOST), min(operand.high, int16.MOST)
            least, most = ((end + feature.zero) * feature.scale for end in (low, high))
            tests, ends = [f"{x} < {double(least)}", f"{x} > {double(most)}"], [low, high]
            rounded = f"FLOOR({rounded} / {double(feature.scale)} + 0.5e0) - ({feature.zero})"
        else:
            below = f"{x} < {double(operand.low)}" if operand.low > -math.inf else rounds_above(f"-{x}", LARGEST)
            above = f"{x} > {double(operand.high)}" if operand.high < math.inf else rounds_above(x, LARGEST)
            tests, ends = [below, above], [operand.low, operand.high]
        arms = [(f"{self.present(operand.feature)} IS NULL", missing), *zip(tests, map(double, ends), strict=True)]
        if not feature.scale and operand.low < SMALLEST_NORMAL and operand.high > -SMALLEST_NORMAL:
            shift = double(SUBNORMAL_SHIFT)
            arms.append((f"ABS({x}) < {double(SMALLEST_NORMAL)}", f"{x} + {shift} - {shift}"))
        return case(arms, rounded)

    def literal(self, value: float) -> str:
        return double(value)

    def above(self, split: Threshold) -> list[str]:
        feature, threshold = wording.numeric(self.model, split.feature), split.threshold
        if feature.scale:  # the last value whose code does not exceed the threshold
            threshold = step((threshold + feature.zero + 0.5) * feature.scale, -1)
        test = rounds_above(self.present(split.feature), threshold)
        return [f"({test}) IS NOT FALSE" if split.missing == "yes" else test]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        column, chosen = self.model.features[feature], set(levels)
        assert isinstance(column, CategoricalFeature)
        texts = [constant(text) for text, code in column.spellings.items() if column.levels[code] in chosen]
        return enclosed(f"{self.column(feature)} IN (", separated(texts), ")") if texts else ["FALSE"]

    def missing(self, feature: int) -> list[str]:
        if isinstance(column := self.model.features[feature], CategoricalFeature):
            return self.negated(self.among(feature, column.levels))
        return [f"{self.present(feature)} IS NULL"]

    def number(self, term: Term) -> str:
        return self.value(term.operand, double(term.operand.clamp(wording.numeric(self.model, term.feature).fill)))

    def negated(self, condition: list[str]) -> list[str]:
        return enclosed("(", condition, ") IS NOT TRUE")

    def indicator(self, condition: list[str]) -> str:
        return case([(" ".join(condition), "1e0")], "0e0")

    def total(self, terms: list[Term]) -> list[str]:
        return enclosed("NULLIF(", super().total(terms), ", 'NaN')")

    def adding(self, points: Points) -> list[str]:
        """An expression has no variable to add to, so each leaf adds up its own path."""
        return []

    def sum_of(self, first: str, nodes: Sequence[int]) -> list[str]:
        """The lines that add the points of these nodes to `first`."""
        tables = [self.model.tables[index] for index in nodes if index in self.model.tables]
        return [first, *(f"{INDENT}{sign} {magnitude}" for table in tables for sign, magnitude in self.addends(table))]

    def test(self, condition: list[str], width: int) -> list[str]:
        return ("WHEN " + f"\0{INDENT * 2}".join(wording.wrap(condition, width)) + " THEN").split("\0")

    def branch(self, test: list[str], result: list[str] | None) -> tuple[list[str], bool]:
        first, *rest = result or ["CASE"]
        return [*test[:-1], f"{test[-1]} {first.removeprefix('ELSE ')}", *rest], result is None

    def by_leaf(self, answer: Result) -> str:
        """The tree as a CASE."""

        def result(index: int) -> list[str]:
            return enclosed("ELSE ", answer(index), f" /* {_commented(self.model, index)} */")

        return f"CASE\n{self.body(result)}\nEND" if self.model.splits else "\n".join(answer(0))

    def score(self, total: str) -> str:
        output = self.model.output
        scaled = total if output.scale == 1 else f"{double(output.scale)} * {total}"
        return f"{scaled} + ({double(output.offset)})" if output.offset else scaled

    def decision(self, total: str) -> str:
        """A scored model's prediction."""
        if not self.model.classes:
            return self.score(total)
        no, yes = map(constant, self.model.classes)
        return case([(f"{total} > {double(self.model.output.cut)}", yes)], no)

    def prediction(self) -> str:
        model = self.model
        if not model.scored:
            return self.by_leaf(lambda index: [constant(model.classes[model.leaves[index].label or 0])])
        total = self.by_leaf(lambda index: self.sum_of("0e0", model.path(index)))
        return self.decision(f"NULLIF({total}, 'NaN')")


class Query(Expression):
    """A SELECT in steps: each column is read once, then the leaf is found, then the points are added."""

    def __init__(self, model: Model, ids: Sequence[str]) -> None:
        super().__init__(model)
        claim = Namespace().claim
        self.aliases = {
            i: claim(f"x_{identifier(model.features[i].name, str(i)).lower()}") for i in model.used_features
        }
        self.ids = {f"id_{k}": name_of(column) for k, column in enumerate(ids, 1)}
        self.source = Expression(model)

    def column(self, feature: int) -> str:
        return self.aliases[feature]

    def present(self, feature: int) -> str:
        return self.aliases[feature]

    def above(self, split: Threshold) -> list[str]:
        test = f"{self.aliases[split.feature]} > {double(split.threshold)}"
        return [f"({test}) IS NOT FALSE" if split.missing == "yes" else test]

    def number(self, term: Term) -> str:
        x, operand = self.aliases[term.feature], term.operand
        fill = double(operand.clamp(wording.numeric(self.model, term.feature).fill))
        bounds = [(sign, double(end)) for sign, end in (("<", term.low), (">", term.high)) if end is not None]
        return case([(f"{x} {sign} {end}", end) for sign, end in bounds], f"COALESCE({x}, {fill})")

    def select(self, table: str) -> str:
        model, claim = self.model, Namespace(table.lower().split(".")).claim
        source = ".".join(map(name_of, table.split(".")))
        steps = {claim("read_values"): self._values(), claim("with_leaf"): ["*", self._leaf()]}
        if model.scored:
            root = "\n".join(self.sum_of("0e0", [0]))
            steps[list(steps)[-1]].append(f"{root} AS root_points")
            paths = {index: "\n".join(self.sum_of("root_points", model.path(index)[1:])) for index in model.leaves}
            steps[claim("with_points")] = ["*", f"NULLIF({_per_leaf(paths)}, 'NaN') AS points"]
        sources = [source, *steps]
        queries = [_select(columns, before) for columns, before in zip(steps.values(), sources, strict=False)]
        named = ",\n".join(f"{step} AS (\n{query}\n)" for step, query in zip(steps, queries, strict=True))
        return f"WITH {named}\n{_select(self._outputs(), sources[-1])}"

    def _values(self) -> list[str]:
        columns = [f"{column} AS {alias}" for alias, column in self.ids.items()]
        for i, alias in self.aliases.items():
            numeric = isinstance(self.model.features[i], NumericFeature)
            columns.append(f"{self.source.value(Operand(i), 'NULL') if numeric else self.source.column(i)} AS {alias}")
        return columns or ["1 AS one"]

    def _leaf(self) -> str:
        return f"{self.by_leaf(lambda index: [str(index)])} AS leaf"

    def _outputs(self) -> list[str]:
        model, leaves = self.model, self.model.leaves.items()
        if model.scored:
            score = self.score("points")
            answers = [f"{self.decision('points')} AS prediction", "leaf", f"{score} AS score"]
            probabilities = [_logistic(f"-({score})"), _logistic(score)][: len(model.classes)]
        else:
            labels = {index: constant(model.classes[leaf.label or 0]) for index, leaf in leaves}
            answers = [f"{_per_leaf(labels)} AS prediction", "leaf"]
            probabilities = [
                _per_leaf({index: double((leaf.probabilities or [])[k]) for index, leaf in leaves})
                for k in range(len(model.classes))
            ]
        names = [name_of(f"probability_{label}") for label in model.classes]
        answers += [f"{probability} AS {name}" for probability, name in zip(probabilities, names, strict=True)]
        return [*answers, *(f"{alias} AS {column}" for alias, column in self.ids.items())]


def _commented(model: Model, index: int) -> str:
    """A leaf's rows, without the class name, which could end the comment."""
    leaf = model.leaves[index]
    return f"{wording.count(sum(leaf.counts))} rows" if model.scored else wording.support(model, leaf)


def _per_leaf(values: dict[int, str]) -> str:
    arms = [f"WHEN {index} THEN {value}" for index, value in values.items()]
    return f"\n{INDENT}".join(["CASE leaf", *wording.wrap(arms, WIDTH)]) + "\nEND"


def _logistic(log_odds: str) -> str:
    ends = [(f"{log_odds} < -{LARGEST_LOG_ODDS}", "0e0"), (f"{log_odds} > {LARGEST_LOG_ODDS}", "1e0")]
    return case(ends, f"1e0 / (1e0 + EXP(-({log_odds})))")


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n" + ",\n".join(columns) + f"\nFROM {source}"


def _check_names(kind: str, names: Sequence[str]) -> None:
    spellings = Counter(name.encode().lower() for name in names)
    if alike := [name for name in names if spellings[name.encode().lower()] > 1]:
        raise TreeforgeError(f"SQL cannot tell the {kind} {quoted(*alike)} apart. Rename one, and train again.")


def _check(model: Model) -> None:
    used = [model.features[i] for i in model.used_features]
    texts = [*(f.name for f in used), *map(str, model.classes), *(t for f in used for t in getattr(f, "spellings", ()))]
    if unwritable := [text for text in texts if "\0" in text]:
        raise TreeforgeError(f"SQL cannot hold the NUL character in {quoted(*unwritable)}.")
    _check_names("columns", [feature.name for feature in used])
    lengths = [len(split.terms) for split in model.splits if split.kind == "linear"]
    for leaf in model.leaves if model.scored else ():
        lengths.append(sum(1 + len(model.tables[index].terms) for index in model.path(leaf) if index in model.tables))
    if max(lengths, default=0) > LONGEST_SUM:
        raise TreeforgeError(f"SQL cannot add more than {LONGEST_SUM} terms. Train with a lower --max-terms.")


def render(model: Model, name: str, table: str | None = None, ids: Sequence[str] = ()) -> str:
    _check(model)
    heading = "".join(f"-- {line}\n" for line in wording.heading(model))
    if table is None:
        if ids:
            raise TreeforgeError("Columns to copy over need a whole SELECT. Name its table with --table.")
        return f"{heading}{Expression(model).prediction()}\n"
    if not all(table.split(".")):
        raise TreeforgeError(f"{quoted(table)} is not the name of a table. Write it as in sales or shop.sales.")
    _check_names("classes", list(map(str, model.classes)))
    return f"{heading}{Query(model, ids).select(table)}\n"

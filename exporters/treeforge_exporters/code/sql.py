"""One CASE expression. SQL compares doubles, so each threshold moves to where rounding to float32 would cross it."""

from collections import Counter

from treeforge_exporters import wording
from treeforge_exporters.code.syntax import INDENT, Syntax, enclosed, separated
from treeforge_schemas import Label, Linear, Model, Threshold, TreeforgeError, int16, quoted
from treeforge_schemas.float32 import rounding_boundary, step

LONGEST_SUM = 900  # SQLite and DuckDB nest an expression at most 1,000 deep


def constant(value: Label) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).upper()


class SQL(Syntax):
    easy_nesting = 4  # SQLite's parser has a short stack
    closing = "END"

    def column(self, feature: int) -> str:
        return '"' + self.model.features[feature].name.replace('"', '""') + '"'

    def number(self, feature: int) -> str:
        """Where an engine has NaN, it exceeds everything, so it is turned into NULL."""
        return f"NULLIF(CAST({self.column(feature)} AS DOUBLE PRECISION), 'NaN')"

    def literal(self, value: float) -> str:
        """With an exponent, which makes it a double and not a decimal."""
        text = repr(float(value)).removesuffix(".0")
        return text if "e" in text else f"{text}e0"

    def above(self, split: Threshold) -> list[str]:
        feature, threshold = wording.numeric(self.model, split.feature), split.threshold
        if feature.scale:  # the last reading whose code does not exceed the threshold
            threshold = step((threshold + feature.zero + 0.5) * feature.scale, -1)
        boundary, crosses = rounding_boundary(threshold)
        test = f"{self.number(split.feature)} {'>=' if crosses else '>'} {self.literal(boundary)}"
        return [f"({test}) IS NOT FALSE" if split.missing == "yes" else test]

    def among(self, feature: int, levels: list[str]) -> list[str]:
        if not levels:
            return ["FALSE"]
        return enclosed(f"{self.column(feature)} IN (", separated([constant(level) for level in levels]), ")")

    def filled(self, feature: int, fill: float) -> str:
        x, column = self.number(feature), wording.numeric(self.model, feature)
        if column.scale:
            most, scale = int16.MOST, column.scale
            low, high = (self.literal((column.zero + end) * scale) for end in (-most, most))
            code = f"FLOOR({x} / {self.literal(scale)} + 0.5e0) - ({column.zero})"
            x = f"CASE WHEN {x} < {low} THEN -{most} WHEN {x} > {high} THEN {most} ELSE {code} END"
        return f"COALESCE({x}, {self.literal(fill)})"

    def negated(self, condition: list[str]) -> list[str]:
        return enclosed("(", condition, ") IS NOT TRUE")

    def indicator(self, condition: list[str]) -> str:
        return f"CASE WHEN {' '.join(condition)} THEN 1e0 ELSE 0e0 END"

    def total(self, split: Linear) -> list[str]:
        return enclosed("NULLIF(", super().total(split), ", 'NaN')")

    def test(self, condition: list[str], width: int) -> list[str]:
        return ("WHEN " + f"\0{INDENT * 2}".join(wording.wrap(condition, width)) + " THEN").split("\0")

    def branch(self, test: list[str], result: str | None) -> tuple[list[str], bool]:
        return [*test[:-1], f"{test[-1]} {result.removeprefix('ELSE ') if result else 'CASE'}"], result is None


def _check(model: Model) -> None:
    names = [model.features[i].name for i in model.used_features]
    texts = [*names, *map(str, model.classes), *(v for i in model.used_features for v in wording.levels_of(model, i))]
    if unwritable := [text for text in texts if "\0" in text]:
        raise TreeforgeError(f"SQL cannot hold the NUL character in {quoted(*unwritable)}.")
    spellings = Counter(name.encode().lower() for name in names)
    if alike := [name for name in names if spellings[name.encode().lower()] > 1]:
        raise TreeforgeError(f"SQL cannot tell the columns {quoted(*alike)} apart. Rename one, and train again.")
    if any(isinstance(split, Linear) and len(split.terms) > LONGEST_SUM for split in model.splits):
        raise TreeforgeError(f"SQL cannot add more than {LONGEST_SUM} terms. Train with --max-terms {LONGEST_SUM}.")


def render(model: Model, name: str) -> str:
    _check(model)
    heading = "".join(f"-- {line}\n" for line in wording.heading(model))
    if not model.splits:
        return f"{heading}{constant(model.classes[model.leaves[0].label])}\n"
    tree = SQL(model).body(lambda _, leaf: f"ELSE {constant(model.classes[leaf.label])} /* {wording.support(leaf)} */")
    return f"{heading}CASE\n{tree}\nEND\n"

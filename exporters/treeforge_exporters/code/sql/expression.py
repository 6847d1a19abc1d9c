"""One expression for the prediction. It has no subquery, so each column is read where it is used."""

from treeforge_exporters import wording
from treeforge_exporters.code.sql.layout import case, hanging
from treeforge_exporters.code.sql.numbers import Number
from treeforge_exporters.code.sql.tree import Tree
from treeforge_schemas import Term


class Expression(Tree):
    def column(self, feature: int) -> str:
        return self.dialect.name(self.model.features[feature].name)

    def unrounded(self, feature: int) -> Number:
        return Number.read(self.dialect, wording.numeric(self.model, feature), self.column(feature))

    def number(self, term: Term) -> str:
        return self.unrounded(term.feature).operand(term.operand)

    def text(self) -> str:
        model, dialect = self.model, self.dialect
        checks = []
        for i in model.used_features:
            feature, column = model.features[i], self.column(i)
            checks += dialect.checks(feature, column)
            if dialect.unknown_name_is_text and feature.kind == "categorical":  # a number's check covers this
                checks.append(f"CAST({column} AS TEXT) = {dialect.constant(feature.name)}")
        prediction = self.decision(self.points(self._total())) if model.scored else self.by_leaf(self.label)
        return case(dialect.guards(checks), prediction)

    def _total(self) -> str:
        """A score adds one line at a time, so subtotals will not do. Either each leaf repeats the root's table, or
        the tree is repeated for each line after that table. This is the shorter."""
        root = self.root_points()
        further = {leaf: self.further_points(leaf) for leaf in self.model.leaves}
        repeating_root = self.by_leaf(lambda leaf: hanging(*root, *further[leaf]))

        def line(k: int) -> str:
            return self.by_leaf(lambda leaf: further[leaf][k].removeprefix("+ ") if k < len(further[leaf]) else "0")

        repeating_tree = "\n".join(root)
        for k in range(max(map(len, further.values()))):
            repeating_tree += f"\n+ {line(k)}"
            if len(repeating_tree) > len(repeating_root):
                return repeating_root
        return repeating_tree

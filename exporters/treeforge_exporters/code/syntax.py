"""The one walk of the tree behind every text target. A language supplies only its spelling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from treeforge_exporters import wording
from treeforge_exporters.names import Namespace, identifier
from treeforge_schemas import Branch, Category, Leaf, Linear, Model, NumericFeature, Split, Term, Threshold
from treeforge_schemas.float32 import decimal

INDENT = "    "
WIDTH = 100


class Syntax(ABC):
    """Writes a tree as nested tests with early returns. A condition is a list of pieces; lines break between them."""

    opening = "if ({}) {{"
    closing: str | None = "}"
    easy_nesting = 8

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def above(self, split: Threshold) -> list[str]:
        """The feature exceeds the threshold, with missing values sent to their side."""

    @abstractmethod
    def among(self, feature: int, levels: list[str]) -> list[str]:
        """The feature is one of `levels`; false when it is missing."""

    @abstractmethod
    def filled(self, feature: int, fill: float) -> str:
        """The feature as a double, or `fill` when it is missing."""

    @abstractmethod
    def literal(self, value: float) -> str:
        """Exactly this float32 value."""

    def negated(self, condition: list[str]) -> list[str]:
        return enclosed("!(", condition, ")")

    def indicator(self, condition: list[str]) -> str:
        return f"({' '.join(condition)})"

    def product(self, weight: float, operand: str) -> str:
        return operand if weight == 1 else f"{self.literal(weight)} * {operand}"

    def operand(self, term: Term) -> str:
        feature = self.model.features[term.feature]
        if isinstance(feature, NumericFeature):
            return self.filled(term.feature, feature.fill)
        return self.indicator(self.among(term.feature, term.levels or []))

    def total(self, split: Linear) -> list[str]:
        first, *rest = split.terms
        return [
            self.product(first.weight, self.operand(first)),
            *(f"{'-' if t.weight < 0 else '+'} {self.product(abs(t.weight), self.operand(t))}" for t in rest),
        ]

    def exceeds(self, split: Linear) -> list[str]:
        return [*self.total(split), f"> {self.literal(split.threshold)}"]

    def condition(self, split: Split, answer: bool) -> list[str]:
        side = True
        if isinstance(split, Category):
            levels, side = wording.listed(self.model, split)
            test = self.among(split.feature, levels)
        else:
            test = self.above(split) if isinstance(split, Threshold) else self.exceeds(split)
        return test if side == answer else self.negated(test)

    def test(self, condition: list[str], width: int) -> list[str]:
        return self.opening.format(f"\n{INDENT * 2}".join(wording.wrap(condition, width))).split("\n")

    def branch(self, test: list[str], result: str | None) -> tuple[list[str], bool]:
        """A test's lines, and whether a block follows. `result` is the block's one statement, if it is a leaf."""
        return test, True

    def body(self, result: Callable[[int, Leaf], str]) -> str:
        """The tree as the body of a function. `result` spells the statement for a leaf, given its node number."""
        return "\n".join(INDENT * depth + line for depth, line in self._lines(result))

    def _lines(self, result: Callable[[int, Leaf], str]) -> Iterator[tuple[int, str]]:
        nodes = self.model.nodes
        sizes = [1] * len(nodes)
        for index, node in reversed(list(enumerate(nodes))):
            if isinstance(node, Branch):
                sizes[index] = sizes[node.yes] + sizes[node.no]
        stack: list[tuple[int, int | None]] = [(1, 0)]
        while stack:
            depth, at = stack.pop()
            if at is None:
                if self.closing:
                    yield depth, self.closing
            elif isinstance(node := nodes[at], Leaf):
                yield depth, result(at, node)
            else:
                # Deep down, nesting the smaller side keeps every tree within what compilers accept.
                answer = depth < self.easy_nesting or sizes[node.yes] <= sizes[node.no]
                inner, after = (node.yes, node.no) if answer else (node.no, node.yes)
                test = self.test(self.condition(node.split, answer), WIDTH - len(INDENT) * depth)
                leaf = self.model.leaves.get(inner)
                lines, opens = self.branch(test, result(inner, leaf) if leaf else None)
                yield from ((depth, line) for line in lines)
                stack += [(depth, after), *([(depth, None), (depth + 1, inner)] if opens else [])]


class Script(Syntax):
    """A language whose only numbers are doubles. Its runtime has `f32` and `fill`, and holds a row in `x`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        claim = Namespace(["FEATURES", "CLASSES", "USED", "LEVELS", "SCALES", "PROBABILITIES"]).claim
        words = {i: identifier(model.features[i].name, f"feature_{i}").upper() for i in model.used_features}
        self.positions = {i: claim(f"X_{word}" if word[0].isdigit() else word) for i, word in words.items()}
        self.used = [(constant, model.features[i]) for i, constant in self.positions.items()]

    def filled(self, feature: int, fill: float) -> str:
        return f"fill(x[{self.positions[feature]}], {self.literal(fill)})"

    def literal(self, value: float) -> str:
        return decimal(value) if float(decimal(value)) == value else f"f32({decimal(value)})"


def enclosed(before: str, pieces: list[str], after: str) -> list[str]:
    pieces = [before + pieces[0], *pieces[1:]]
    return [*pieces[:-1], pieces[-1] + after]


def joined(operator: str, pieces: list[str]) -> list[str]:
    return [*pieces[:1], *(f"{operator} {piece}" for piece in pieces[1:])]


def separated(pieces: list[str]) -> list[str]:
    return [*(f"{piece}," for piece in pieces[:-1]), pieces[-1]]


def block(brackets: str, entries: list[str]) -> str:
    return "\n".join([brackets[0], *(f"{INDENT}{entry}," for entry in entries), brackets[1]]) if entries else brackets

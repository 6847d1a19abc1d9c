"""The one walk of the tree behind every text target. A language supplies only its spelling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from treeforge_exporters import wording
from treeforge_schemas import Branch, Category, Leaf, Linear, Model, NumericFeature, Split, Term, Threshold

INDENT = "    "
WIDTH = 100
EASY_NESTING = 8


class Syntax(ABC):
    """Writes a tree as nested tests with early returns. A condition is a list of pieces; lines break between them."""

    opening = "if ({}) {{"
    closing: str | None = "}"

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
                answer = depth < EASY_NESTING or sizes[node.yes] <= sizes[node.no]
                inner, after = (node.yes, node.no) if answer else (node.no, node.yes)
                for line in self.test(self.condition(node.split, answer), WIDTH - len(INDENT) * depth):
                    yield depth, line
                stack += [(depth, after), (depth, None), (depth + 1, inner)]


def enclosed(before: str, pieces: list[str], after: str) -> list[str]:
    pieces = [before + pieces[0], *pieces[1:]]
    return [*pieces[:-1], pieces[-1] + after]


def joined(operator: str, pieces: list[str]) -> list[str]:
    return [*pieces[:1], *(f"{operator} {piece}" for piece in pieces[1:])]

"""One rule for each leaf or table of points, as text or Markdown, with the tests on a column merged into one."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from treeforge_exporters import wording
from treeforge_schemas import Category, Leaf, Missing, Model, NumericFeature, Split, Threshold
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST


class Interval(NamedTuple):
    """The values of a numeric column that reach a node."""

    feature: NumericFeature
    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    def __str__(self) -> str:
        name, plain_name = wording.title(self.feature), visible(self.feature.name)
        if self.low >= min(self.high, LARGEST):
            return f"{plain_name} is missing" if self.missing else "never"
        if self.low == -math.inf and self.high >= LARGEST:
            return "always" if self.missing else f"{plain_name} is present"
        if self.high >= LARGEST:
            text = f"{name} > {wording.value(self.feature, self.low)}"
        else:
            low = "" if self.low == -math.inf else f"{wording.value(self.feature, self.low)} < "
            text = f"{low}{name} <= {wording.value(self.feature, self.high)}"
        if self.missing == (self.low < self.feature.fill <= self.high):
            return text
        return f"{text} ({'or' if self.missing else 'not'} missing)"


class Choice(NamedTuple):
    """The values of a categorical column that reach a node: these levels or, if not `inside`, anything else."""

    name: str
    levels: frozenset[str] = frozenset()
    inside: bool = False

    def __str__(self) -> str:
        return wording.membership(self.name, sorted(self.levels), self.inside)


Conditions = dict[int | str, Interval | Choice | str]


def narrowed(model: Model, conditions: Conditions, split: Split, answer: bool) -> Conditions:
    if isinstance(split, Missing):
        split = Threshold(feature=split.feature, threshold=LARGEST, missing="yes")
    if isinstance(split, Threshold):
        old = conditions.get(split.feature)
        span = old if isinstance(old, Interval) else Interval(wording.numeric(model, split.feature))
        low, high = (split.threshold, math.inf) if answer else (-math.inf, split.threshold)
        missing = span.missing and (split.missing == "yes") == answer
        return conditions | {split.feature: Interval(span.feature, max(span.low, low), min(span.high, high), missing)}
    if isinstance(split, Category):
        old = conditions.get(split.feature)
        name, had, was_inside = old if isinstance(old, Choice) else Choice(model.features[split.feature].name)
        listed, side = wording.listed(model, split)
        levels, inside = frozenset(listed), side == answer
        if inside:
            levels = levels & had if was_inside else levels - had
        elif was_inside:
            levels = had - levels
        else:
            levels |= had
        return conditions | {split.feature: Choice(name, levels, was_inside or inside)}
    text = " ".join(wording.question(model, split, answer))
    return conditions | {text: text}


def rules(model: Model) -> Iterator[tuple[int, list[str]]]:
    """The number of each leaf and of each node with points, and the conditions that lead there."""
    stack: list[tuple[int, Conditions]] = [(0, {})]
    while stack:
        index, conditions = stack.pop()
        if index in model.leaves or index in model.tables:
            yield index, [str(condition) for condition in conditions.values()]
        if node := model.branches.get(index):
            stack.append((node.no, narrowed(model, conditions, node.split, False)))
            stack.append((node.yes, narrowed(model, conditions, node.split, True)))


def shares(model: Model, leaf: Leaf) -> tuple[str, str]:
    """A rule's support (its share of the training rows) and confidence (the share of those it gets right)."""
    rows = sum(leaf.counts)
    return f"{rows / (sum(model.nodes[0].counts) or 1):.1%}", f"{leaf.counts[leaf.label or 0] / (rows or 1):.1%}"


def point_lines(model: Model, index: int) -> list[str]:
    """A node's table, with its numbers aligned."""
    table = wording.table(model, model.tables[index]) if index in model.tables else []
    width = max((len(amount) for amount, _ in table), default=0)
    return [f"{amount:>{width}} {what}" for amount, what in table] or ["no more points"]


def _consequence(model: Model, index: int) -> str:
    node = model.nodes[index]
    if node.kind == "branch" or node.label is None:
        return "\n  ".join([f"add ({wording.support(model, node)})", *point_lines(model, index)])
    support, confidence = shares(model, node)
    figures = f"{wording.support(model, node)}; support {support}, confidence {confidence}"
    return f"{visible(model.classes[node.label])} ({figures})"


def listing(model: Model) -> str:
    blocks = [
        ("if " + "\nand ".join(conditions) + "\nthen " if conditions else "always ") + _consequence(model, index)
        for index, conditions in rules(model)
    ]
    return "\n\n".join(filter(None, [*blocks, "\n".join(wording.notes(model))])) + "\n"


def render(model: Model, name: str = "") -> str:
    return "\n".join([*wording.heading(model), "", listing(model)])


def markdown(text: object) -> str:
    """Text that Markdown shows as it is, also in a table cell."""
    return re.sub(r"([\\`*_\[\]<>|&~$!#@:])", r"\\\1", visible(text))


def _markdown_cells(model: Model, index: int) -> list[str]:
    node = model.nodes[index]
    if node.kind == "branch" or node.label is None:
        points = "<br>".join(markdown(line.strip()) for line in point_lines(model, index))
        return [points, markdown(wording.support(model, node))]
    return [markdown(model.classes[node.label]), wording.count(sum(node.counts)), *shares(model, node)]


def render_markdown(model: Model, name: str = "") -> str:
    lines = [markdown(" ".join(wording.heading(model))), ""]
    if model.scored:
        lines += ["| If | Add | Rows |", "|---|---|--:|"]
    else:
        lines += ["| If | Then | Rows | Support | Confidence |", "|---|---|--:|--:|--:|"]
    for index, conditions in rules(model):
        test = " **and** ".join(map(markdown, conditions)) or "always"
        lines.append(f"| {' | '.join([test, *_markdown_cells(model, index)])} |")
    return "\n".join([*lines, "", markdown(" ".join(wording.notes(model)))]).rstrip() + "\n"

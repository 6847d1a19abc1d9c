"""One rule a leaf, as text or Markdown, with the tests on each column merged into one condition."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from treeforge_exporters import wording
from treeforge_schemas import Category, Leaf, Model, NumericFeature, Split, Threshold
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST


class Interval(NamedTuple):
    """The values of a numeric column that reach a node."""

    feature: NumericFeature
    low: float = -math.inf
    high: float = math.inf
    missing: bool = True

    def __str__(self) -> str:
        name = wording.title(self.feature)
        if self.low >= min(self.high, LARGEST):
            return f"{name} is missing" if self.missing else "never"
        if self.low == -math.inf and self.high >= LARGEST:
            return "always" if self.missing else f"{name} is present"
        if self.high >= LARGEST:
            text = f"{name} > {wording.number(self.low)}"
        else:
            low = "" if self.low == -math.inf else f"{wording.number(self.low)} < "
            text = f"{low}{name} <= {wording.number(self.high)}"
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
    """Each leaf's node number, with the conditions that lead to it."""
    stack: list[tuple[int, Conditions]] = [(0, {})]
    while stack:
        index, conditions = stack.pop()
        if isinstance(node := model.nodes[index], Leaf):
            yield index, [str(condition) for condition in conditions.values()]
        else:
            stack.append((node.no, narrowed(model, conditions, node.split, False)))
            stack.append((node.yes, narrowed(model, conditions, node.split, True)))


def shares(model: Model, leaf: Leaf) -> tuple[str, str]:
    """A rule's support (its share of the training rows) and confidence (the share of those it gets right)."""
    rows = sum(leaf.counts)
    return f"{rows / (sum(model.nodes[0].counts) or 1):.1%}", f"{leaf.counts[leaf.label] / (rows or 1):.1%}"


def listing(model: Model) -> str:
    blocks = []
    for index, conditions in rules(model):
        leaf = model.leaves[index]
        support, confidence = shares(model, leaf)
        test = "if " + "\nand ".join(conditions) + "\nthen" if conditions else "always"
        label = visible(model.classes[leaf.label])
        blocks.append(f"{test} {label} ({wording.support(leaf)}; support {support}, confidence {confidence})")
    return "\n\n".join(filter(None, [*blocks, wording.stand_ins(model)])) + "\n"


def render(model: Model, name: str = "") -> str:
    return "\n".join([*wording.heading(model), "", listing(model)])


def markdown(text: object) -> str:
    """Text that Markdown shows as it is, also in a table cell."""
    return re.sub(r"([\\`*_\[\]<>|&~$!#@:])", r"\\\1", visible(text))


def render_markdown(model: Model, name: str = "") -> str:
    lines = [markdown(" ".join(wording.heading(model))), "", "| If | Then | Rows | Support | Confidence |"]
    lines.append("|---|---|--:|--:|--:|")
    for index, conditions in rules(model):
        leaf = model.leaves[index]
        test = " **and** ".join(map(markdown, conditions)) or "always"
        cells = [test, markdown(model.classes[leaf.label]), wording.count(sum(leaf.counts)), *shares(model, leaf)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", markdown(wording.stand_ins(model))]).rstrip() + "\n"

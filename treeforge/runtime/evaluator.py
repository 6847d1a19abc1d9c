"""The one evaluator: rows in; their leaves, scores, labels and probabilities out."""

import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.runtime.contract import goes_yes, total, values
from treeforge.runtime.screening import Screen
from treeforge.runtime.walking import Walker
from treeforge_schemas import Model, TreeforgeError

BLOCK_ROWS = 1 << 15  # few enough to stay in cache
FEW_ROWS = 8  # up to which walking them one by one is faster


class Prepared(NamedTuple):
    """The arrays that running a model needs. `labels` and `probabilities` are indexed by node."""

    screen: Screen
    walker: Walker
    classes: NDArray[Any]
    labels: Ints
    probabilities: Floats


_prepared: dict[int, Prepared] = {}


def _prepare(model: Model) -> Prepared:
    """Made once, and kept for as long as the model lives."""
    if id(model) not in _prepared:
        classes = np.array(model.classes, object if model.classes and isinstance(model.classes[0], str) else None)
        labels, probabilities = np.zeros(len(model.nodes), np.intp), np.zeros((len(model.nodes), len(classes)), "f")
        if not model.scored:
            for index, leaf in model.leaves.items():
                labels[index], probabilities[index] = leaf.label or 0, leaf.probabilities
        _prepared[id(model)] = Prepared(Screen(model), Walker(model), classes, labels, probabilities)
        weakref.finalize(model, _prepared.pop, id(model), None)
    return _prepared[id(model)]


@dataclass(frozen=True)
class Evaluation:
    """A model's answers for some rows."""

    model: Model
    leaves: Ints  # positions in the model's nodes
    totals: Floats  # of the points on each path

    @property
    def scores(self) -> Floats:
        """A risk's log odds, or the number predicted."""
        if not self.model.scored:
            raise TreeforgeError("This model has no score: its leaves hold probabilities.")
        output = self.model.output
        return output.offset + output.scale * (self.totals.clip(*output.bounds) if output.bounds else self.totals)

    @property
    def labels(self) -> Ints:
        """The position of each row's class."""
        if self._class_output() == "risk":
            return (self.totals > self.model.output.cut).astype(np.intp)
        return _prepare(self.model).labels.take(self.leaves)

    @property
    def probabilities(self) -> Floats:
        """[rows, classes]: doubles for a risk, and otherwise the leaves' own float32 values."""
        if self._class_output() == "risk":
            log_odds = self.scores
            with np.errstate(over="ignore", under="ignore"):
                odds_against: Floats = np.exp(np.array([log_odds, -log_odds]).T, order="C")
            return 1 / (1 + odds_against)
        return _prepare(self.model).probabilities.take(self.leaves, axis=0)

    @property
    def predictions(self) -> NDArray[Any]:
        """Each row's class, or its number."""
        return _prepare(self.model).classes.take(self.labels) if self.model.classes else self.scores

    def _class_output(self) -> str:
        if not self.model.classes:
            raise TreeforgeError("This model predicts a number, so it has no classes or probabilities.")
        return self.model.output.kind


def evaluate(model: Model, inputs: Floats) -> Evaluation:
    """`inputs` is [features, rows]. A category is its code, and NaN is missing."""
    size, prepared = inputs.shape[1], _prepare(model)
    leaves, totals = np.empty(size, np.intp), np.zeros(size)
    if size <= FEW_ROWS:
        for number, row in enumerate(values(model, inputs).T.tolist()):
            leaves[number], totals[number] = prepared.walker.walk(row)
        return Evaluation(model, leaves, totals)
    for start in range(0, size, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        columns, block_leaves, block_totals = values(model, inputs[:, block]), leaves[block], totals[block]
        for index, rows in visits(model, columns, prepared.screen.answers(columns)):
            if points := model.tables.get(index):
                started = block_totals[rows] + points.start
                block_totals[rows] = total(points.terms, model.features, columns, rows, started)
            if index in model.leaves:
                block_leaves[rows] = index
    return Evaluation(model, leaves, totals)


def visits(model: Model, columns: Floats, known: Mapping[int, Mask] = {}) -> Iterator[tuple[int, Ints]]:
    """Each node that any row reaches, with those rows; parents first.

    `columns` come from `contract.values`. `known` holds every row's answer to some of the splits.
    """
    stack = [(0, np.arange(columns.shape[1]))]
    while stack:
        index, rows = stack.pop()
        yield index, rows
        if node := model.branches.get(index):
            yes = known[index].take(rows) if index in known else goes_yes(node.split, model.features, columns, rows)
            sides = (node.yes, rows.compress(yes)), (node.no, rows.compress(~yes))
            stack += [side for side in sides if len(side[1])]

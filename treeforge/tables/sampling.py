"""Hold a file's rows or, once they prove too many, a random sample of them that spares rare labels.

A row's probability is in proportion to its weight, at its label's rate, and it stands for the inverse of that
(Horvitz and Thompson, 1952). Rates only fall as rows arrive, so what is dropped is never wanted again.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from treeforge.data.arrays import Floats, Ints, tally
from treeforge.data.sample import NO_WEIGHT
from treeforge.tables.cells import Distinct
from treeforge.tables.selection import Roles, holds_classes, marked, target_and_others
from treeforge.tables.table import Table, joined
from treeforge.tables.weighing import Weighing
from treeforge_schemas import TreeforgeError, limits

MOST_BYTES = 800_000_000  # of a table that is held whole; training on it takes about three times as many
CELL_BYTES = 24  # the least that a cell counts for, so that a file's format seldom decides whether it is sampled
SAMPLE_SHARE = 0.5  # of those bytes, that a sample may take
LEAST_ROWS, MOST_ROWS = 8_192, 262_144  # of a sample; forge searches no more than the most
SPARED_SHARE = 1 / 8  # of the sample's size, that is shared out evenly among the labels
LEAST_SPARED = 32  # rows to expect of each label, so that none is lost by chance
MOST_LABELS = 2 * limits.CLASSES  # spellings; a target with more is a number
UNLABELLED = 0
SLACK = 1.25  # times the sample's size, at which rows that later rates rule out are dropped


class Drawn(NamedTuple):
    table: Table  # with its counts
    labels: Ints
    weights: Floats  # times the counts
    keys: Floats  # uniform; a row is in the sample while its key is below its probability


class Reservoir:
    def __init__(self, size: int, head: Table, roles: Roles) -> None:
        """`head` is the file's first rows, which still have to be added."""
        self.size, self.target, self.roles = size, target_and_others(head, roles)[0], roles
        self.weighing = Weighing(roles.weights, roles.counts)
        self.weighing.settle(head)
        self.rng, self.codes = np.random.default_rng(0), dict[str, int]()
        self.label_weights, self.label_counts = np.zeros((2, MOST_LABELS + 1))  # of all rows so far
        self.held: list[Drawn] = []
        self.rows, self.has_labels, self.has_classes = 0, False, True  # as far as is known

    def add(self, part: Table) -> None:
        """A row without a label counts once, whatever its other cells say."""
        labels, (weights, part.counts) = self._labels(part), np.ones((2, len(part)))
        if len(rows := np.flatnonzero(labels != UNLABELLED)):
            self.has_labels = True
            weights[rows], part.counts[rows] = self.weighing.read(part.taken(rows))
        self.label_weights += tally(labels, weights, MOST_LABELS + 1)
        self.label_counts += tally(labels, part.counts * (weights > 0), MOST_LABELS + 1)
        self.rows += len(part)
        self.held.append(self._kept(Drawn(part, labels, weights, self.rng.random(len(part)))))
        if sum(len(one.table) for one in self.held) > SLACK * self.size:
            self.held = [self._merged()]

    def sample(self) -> Table:
        """The rows of each class, and those without a label, stand for exactly as many as the file has."""
        if self.has_labels and not self.label_weights[1:].any():
            raise TreeforgeError(NO_WEIGHT)
        drawn = self._merged()
        self.has_classes &= holds_classes(drawn.table, self.target, self.roles)  # rare numbers would distort the tails
        table, labels, _, _ = drawn = self._kept(drawn)
        assert table.counts is not None
        stands_for, is_exact = 1 / self._probabilities(drawn), self.has_classes | (labels == UNLABELLED)
        corrections = self.label_counts[labels] / tally(labels, stands_for * table.counts)[labels]
        table.stands_for = stands_for * np.where(is_exact, corrections, 1)
        table.sampled_from, table.counts = self.rows, None  # `select` reads the counts
        table.weight_readings = self.weighing.readings
        return table

    def _labels(self, part: Table) -> Ints:
        """Counted from 1. Numbers all have that one."""
        labels = np.ones(len(part), int)
        if self.has_classes:
            texts, rows = Distinct.of(part.columns[self.target])
            codes = np.array([self.codes.setdefault(text.strip(), len(self.codes)) for text in texts.to_pylist()], int)
            self.has_classes = len(self.codes) <= MOST_LABELS
            labels += codes[rows] * self.has_classes
        return np.where(marked(part, self.target), UNLABELLED, labels)

    def _probabilities(self, drawn: Drawn) -> Floats:
        """Rows without a label take no room but for a few, from which the user hears of them."""
        spared = max(LEAST_SPARED, SPARED_SHARE * self.size / max(len(self.codes), 1)) * self.has_classes
        with np.errstate(divide="ignore", invalid="ignore"):  # a row without weight is never drawn
            rates = np.maximum(self.size / self.label_weights[1:].sum(), spared / self.label_weights)
            rates[UNLABELLED] = LEAST_SPARED / self.label_weights[UNLABELLED]
            return np.asarray(np.minimum(drawn.weights * rates[drawn.labels], 1))

    def _kept(self, drawn: Drawn) -> Drawn:
        rows = np.flatnonzero(drawn.keys < self._probabilities(drawn))
        return Drawn(drawn.table.taken(rows), drawn.labels[rows], drawn.weights[rows], drawn.keys[rows])

    def _merged(self) -> Drawn:
        tables, *arrays = zip(*self.held, strict=True)
        self.held = []
        return self._kept(Drawn(joined(tables), *map(np.concatenate, arrays)))


def held_or_sampled(parts: Iterator[Table], roles: Roles, on_progress: Callable[[float], None]) -> Table:
    """`on_progress` hears the share of the file that has been read, once it is known to be sampled."""
    held, size = list[Table](), 0
    for part in parts:
        held.append(part)
        size += max(CELL_BYTES * len(part) * len(part.names), sum(column.nbytes for column in part.columns))
        if size > MOST_BYTES and (rows := sum(map(len, held))) > 2 * LEAST_ROWS:
            break
    else:
        return joined(held)
    wanted = int(np.clip(SAMPLE_SHARE * MOST_BYTES * rows / size, LEAST_ROWS, MOST_ROWS))
    reservoir = Reservoir(wanted, joined(held), roles)
    for part in chain((held.pop(0) for _ in range(len(held))), parts):
        on_progress(part.done)
        reservoir.add(part)
    sample = reservoir.sample()
    pa.default_memory_pool().release_unused()
    return sample

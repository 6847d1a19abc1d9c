"""Hold a file's rows or, once they prove too many, a random sample of them that spares rare labels.

A row is drawn with a chance in proportion to its weight, at its label's rate, and stands for the inverse of that chance
(Horvitz and Thompson, 1952). Rates only fall as rows arrive, so what is dropped is never wanted again.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from treeforge.data.arrays import Floats, Ints, tally
from treeforge.tables.cells import Distinct
from treeforge.tables.selection import Roles, read_weights, target_and_others
from treeforge.tables.table import Table, joined
from treeforge_schemas import limits

MOST_BYTES = 800_000_000  # of a table that is held whole; training on it takes about three times as many
CELL_BYTES = 24  # the least that a cell counts for, so that a file's format seldom decides whether it is sampled
SAMPLE_SHARE = 0.5  # of those bytes, that a sample may take
LEAST_ROWS, MOST_ROWS = 8_192, 262_144  # of a sample; forge searches half as many as the most
SPARED_SHARE = 1 / 8  # of the sample's size, that is shared out evenly among the labels
LEAST_SPARED = 32  # rows to expect of each label, so that none is lost by chance
MOST_LABELS = 2 * limits.CLASSES  # spellings; a target with more is a number
SLACK = 1.25  # times the sample's size, at which rows that later rates rule out are dropped


class Drawn(NamedTuple):
    table: Table  # with its counts
    labels: Ints
    weights: Floats  # times the counts
    tickets: Floats  # uniform; a row is in the sample while its ticket is below its chance


class Reservoir:
    def __init__(self, size: int, target: int, roles: Roles) -> None:
        self.size, self.target, self.roles = size, target, roles
        self.rng, self.codes = np.random.default_rng(0), dict[str, int]()
        self.weights, self.counts = np.zeros((2, MOST_LABELS))  # of all rows so far, by label
        self.held: list[Drawn] = []
        self.rows = 0

    def add(self, part: Table) -> None:
        part.counts = read_weights(part, self.roles.counts, whole=True)
        labels, weights = self._labels(part), read_weights(part, self.roles.weights) * part.counts
        self.weights += tally(labels, weights, MOST_LABELS)
        self.counts += tally(labels, part.counts * (weights > 0), MOST_LABELS)
        self.rows += len(part)
        self.held.append(self._lucky(Drawn(part, labels, weights, self.rng.random(len(part)))))
        if sum(len(one.table) for one in self.held) > SLACK * self.size:
            self.held = [self._merged()]

    def sample(self) -> Table:
        """Where there are labels, the rows of each stand for exactly as many as the file has."""
        table, labels, _, _ = drawn = self._merged()
        stands_for = 1 / self._chances(drawn)
        if self._has_labels and table.counts is not None:
            stands_for *= self.counts[labels] / tally(labels, stands_for * table.counts)[labels]
        table.stands_for, table.sampled_from, table.counts = stands_for, self.rows, None  # `select` reads the counts
        return table

    @property
    def _has_labels(self) -> bool:
        return len(self.codes) <= MOST_LABELS

    def _labels(self, part: Table) -> Ints:
        if self._has_labels:
            texts, rows = Distinct.of(part.columns[self.target])
            codes = np.array([self.codes.setdefault(text.strip(), len(self.codes)) for text in texts.to_pylist()], int)
            return np.asarray(codes[rows] * self._has_labels)
        return np.zeros(len(part), int)

    def _chances(self, drawn: Drawn) -> Floats:
        spared = max(LEAST_SPARED, SPARED_SHARE * self.size / max(len(self.codes), 1)) * self._has_labels
        with np.errstate(divide="ignore", invalid="ignore"):  # a row without weight has no chance
            rates = np.maximum(self.size / self.weights.sum(), spared / self.weights)
            return np.asarray(np.minimum(drawn.weights * rates[drawn.labels], 1))

    def _lucky(self, drawn: Drawn) -> Drawn:
        rows = np.flatnonzero(drawn.tickets < self._chances(drawn))
        drawn.table.keep(rows)
        return Drawn(drawn.table, drawn.labels[rows], drawn.weights[rows], drawn.tickets[rows])

    def _merged(self) -> Drawn:
        tables, *arrays = zip(*self.held, strict=True)
        self.held = []
        return self._lucky(Drawn(joined(tables), *map(np.concatenate, arrays)))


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
    reservoir = Reservoir(wanted, target_and_others(joined(held), roles)[0], roles)
    for part in chain((held.pop(0) for _ in range(len(held))), parts):
        on_progress(part.done)
        reservoir.add(part)
    sample = reservoir.sample()
    pa.default_memory_pool().release_unused()
    return sample

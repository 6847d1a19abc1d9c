"""The columns that say how much each row weighs, and how many rows it stands for."""

from collections.abc import Mapping

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.tables.measures import Survey, completed
from treeforge.tables.table import Table
from treeforge_schemas import Reading


class Weighing:
    """Reads those columns, where they are named. How one part of a file writes its numbers holds for the others."""

    def __init__(self, weights: str | None, counts: str | None, readings: Mapping[str, Reading] | None = None) -> None:
        self.weights_column, self.counts_column, self.readings = weights, counts, dict(readings or {})

    def settle(self, table: Table) -> None:
        """Learn how the columns are written, from more rows than one part has."""
        for name in filter(None, (self.weights_column, self.counts_column)):
            self.readings[name] = Survey(table).reading(table.find(name))

    def weights(self, table: Table) -> Floats:
        return self._amounts(table, self.weights_column, whole=False)

    def counts(self, table: Table) -> Floats:
        return self._amounts(table, self.counts_column, whole=True)

    def read(self, table: Table) -> tuple[Floats, Floats]:
        """The weights times the counts, and the counts."""
        counts = self.counts(table)
        return self.weights(table) * counts, counts

    def _amounts(self, table: Table, name: str | None, whole: bool) -> Floats:
        if name is None:
            return np.ones(len(table))
        survey, index, known = Survey(table), table.find(name), self.readings.get(name)
        self.readings[name] = completed(known, survey.cells[index]) if known else survey.reading(index)
        amounts = survey.values(index, self.readings[name]).astype(float)
        if (bad := ~(np.isfinite(amounts) & (amounts >= 0)) | (whole & (amounts != np.round(amounts)))).any():
            what = "a count of rows, which is a whole" if whole else "a row weight, which is a"
            raise table.cell_error(int(bad.argmax()), index, f"is not {what} number of 0 or more.")
        return amounts

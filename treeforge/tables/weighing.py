"""The columns that say how much each row weighs, and how many rows it stands for."""

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.tables.measures import Survey, completed
from treeforge.tables.table import Table
from treeforge_schemas import Reading


class Amounts:
    """One such column, or none. How one part of a file writes its numbers holds for the later parts."""

    def __init__(self, name: str | None, whole: bool = False) -> None:
        self.name, self.whole = name, whole
        self.reading: Reading | None = None

    def read(self, table: Table) -> Floats:
        if self.name is None:
            return np.ones(len(table))
        survey, index = Survey(table), table.find(self.name)
        self.reading = completed(self.reading, survey.cells[index]) if self.reading else survey.reading(index)
        amounts = survey.values(index, self.reading).astype(float)
        if (bad := ~(np.isfinite(amounts) & (amounts >= 0)) | (self.whole & (amounts != np.round(amounts)))).any():
            what = "a count of rows, which is a whole" if self.whole else "a row weight, which is a"
            raise table.cell_error(int(bad.argmax()), index, f"is not {what} number of 0 or more.")
        return amounts


class Weighing:
    """Both columns."""

    def __init__(self, weights: str | None, counts: str | None) -> None:
        self.weights, self.counts = Amounts(weights), Amounts(counts, whole=True)

    def read(self, table: Table) -> tuple[Floats, Floats]:
        """The weights times the counts, and the counts."""
        counts = self.counts.read(table)
        return self.weights.read(table) * counts, counts

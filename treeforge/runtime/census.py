"""Add up, a batch at a time, what all the rows of a large file say about a model's nodes and its figures."""

import numpy as np

from treeforge.data.arrays import Floats, tally
from treeforge.data.dataset import Batch
from treeforge.runtime.evaluator import Evaluation, evaluate
from treeforge.runtime.headline import error_figures, headline
from treeforge_schemas import Model

# For its AUC, a risk's totals are counted in narrow bins on both sides of the cut.
BIN_WIDTH = 2.0**-10
BINS_A_SIDE = 1 << 16


class Census:
    def __init__(self, model: Model) -> None:
        self.model, self.centre = model, model.nodes[0].mean or 0.0  # numbers count from it, which keeps their digits
        self.by_leaf = np.zeros((len(model.nodes), len(model.classes) or 1))  # the weight of each class
        self.by_bin = np.zeros((2 * BINS_A_SIDE + 1, 2))
        self.sums = np.zeros(len(model.nodes))
        self.squares = self.squared_errors = self.rows = self.weighted_rows = 0.0

    def add(self, batch: Batch) -> None:
        model, found, weights = self.model, evaluate(self.model, batch.inputs), batch.weights
        labels = batch.actual.astype(np.intp) if model.classes else np.zeros(len(weights), np.intp)
        np.add.at(self.by_leaf, (found.leaves, labels), weights)
        self.rows += float(batch.counts.sum())
        self.weighted_rows += float(batch.counts @ (weights > 0))
        if model.output.kind == "risk":
            bins = np.ceil((found.totals - model.output.cut) / BIN_WIDTH).clip(-BINS_A_SIDE, BINS_A_SIDE)
            np.add.at(self.by_bin, (bins.astype(np.intp) + BINS_A_SIDE, labels), weights)
        elif not model.classes:
            self.sums += tally(found.leaves, weights * (batch.actual - self.centre), len(self.sums))
            self.squares += float(weights @ (batch.actual - self.centre) ** 2)
            self.squared_errors += float(weights @ (batch.actual - found.scores) ** 2)

    @property
    def counts(self) -> Floats:
        """[nodes, classes]. Weights say only how rows compare, so the root's add up to the number of rows."""
        return self._added_up(self.by_leaf * (self.weighted_rows / self.by_leaf.sum()))

    @property
    def means(self) -> Floats:
        """Of each node's numbers."""
        return self.centre + self._added_up(self.sums) / self._added_up(self.by_leaf[:, 0])

    def figures(self, model: Model) -> dict[str, float]:
        """For the same model, once its leaves have been labelled by these counts."""
        if not model.classes:
            weight = self.by_leaf.sum()
            variance = max(self.squares / weight - (self.sums.sum() / weight) ** 2, 0)
            return error_figures(self.squared_errors / weight, variance)
        table = self.by_bin if model.scored else self.by_leaf
        cells, labels = np.nonzero(table)
        totals = model.output.cut + BIN_WIDTH * (cells - BINS_A_SIDE)
        return headline(Evaluation(model, leaves=cells, totals=totals), labels.astype(float), table[cells, labels])

    def _added_up(self, of_leaves: Floats) -> Floats:
        totals = of_leaves.copy()
        for index, branch in reversed(self.model.branches.items()):
            totals[index] = totals[branch.yes] + totals[branch.no]
        return totals

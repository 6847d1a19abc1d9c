"""Answer all linear splits at once by a float32 matrix product, and leave to the contract what it cannot settle.

In any order of summation, a product of n terms errs by less than (n + 1) * 2**-24 of the sum of their magnitudes.
Only sums within twice that of their threshold are added up again, so the answers are exactly the contract's.
"""

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.runtime.contract import goes_yes, operand
from treeforge_schemas import Linear, Model, Operand

MOST_SPLITS = 512  # beyond which following each row's own path costs less
UNDERFLOW = 1e-36  # well above what a float32 product can lose by being too small
OVERFLOW = 1e37  # well below the largest float32


class Screen:
    """The operands are the plain numbers, which are read as one block, and then the clamps and indicators."""

    def __init__(self, model: Model) -> None:
        linear = {i: node.split for i, node in model.branches.items() if isinstance(node.split, Linear)}
        self.features, self.splits = model.features, linear if len(linear) <= MOST_SPLITS else {}
        terms = [(k, term) for k, split in enumerate(self.splits.values()) for term in split.terms]
        self.numbers = sorted({term.feature for _, term in terms if term.operand == Operand(term.feature)})
        self.derived = {term.operand: term for _, term in terms if term.operand != Operand(term.feature)}
        self.fills = np.array([[getattr(self.features[i], "fill", 0)] for i in self.numbers], np.float32)
        position = {one: j for j, one in enumerate([*map(Operand, self.numbers), *self.derived])}
        weights, self.sizes = np.zeros((len(self.splits), len(position))), np.zeros((len(self.splits), 1))
        for k, term in terms:
            weights[k, position[term.operand]] += term.weight
            self.sizes[k] += abs(term.weight)
        self.weights = weights.clip(-OVERFLOW, OVERFLOW).astype(np.float32)
        self.thresholds = np.array([[split.threshold] for split in self.splits.values()])
        self.error = (len(position) + 4) * 2.0**-23

    def _operands(self, columns: Floats) -> tuple[Floats, float]:
        """[operands, rows], and a bound on their magnitude."""
        x = columns if len(self.numbers) == len(columns) else columns[self.numbers]
        if self.derived:
            rows = np.arange(columns.shape[1])
            x = np.vstack(
                [x, *(operand(term, self.features, columns, rows) for term in self.derived.values())], dtype="f"
            )
        if np.isnan(top := x.max(initial=1)):
            x = np.where(np.isnan(x), np.pad(self.fills.reshape(-1, 1), [(0, len(self.derived)), (0, 0)]), x)
            top = x.max(initial=1)
        return x, float(max(top, -x.min(initial=0)))

    def answers(self, columns: Floats) -> dict[int, Mask]:
        """For each linear split, the answer of every row; nothing if float32 could overflow."""
        if not self.splits:
            return {}
        x, size = self._operands(columns)
        reach = self.sizes * size + abs(self.thresholds)
        if not reach.max() < OVERFLOW:
            return {}
        sums, doubt = self.weights @ x, self.error * reach + UNDERFLOW * (self.sizes + size * len(x))
        yes = sums > (self.thresholds + doubt).astype(np.float32)
        unsure = (sums >= (self.thresholds - doubt).astype(np.float32)) ^ yes
        splits = list(self.splits.values())
        for k in np.flatnonzero(unsure.any(axis=1)):
            rows = np.flatnonzero(unsure[k])
            yes[k, rows] = goes_yes(splits[k], self.features, columns, rows)
        return dict(zip(self.splits, yes, strict=True))

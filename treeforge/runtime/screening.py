"""Answer all linear splits at once by a float32 matrix product, and leave to the contract what it cannot settle.

In any order of summation, a product of n terms errs by less than (n + 1) * 2**-24 of the sum of their magnitudes.
Only sums within twice that of their threshold are added up again, so the answers are exactly the contract's.
"""

import weakref

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.runtime.contract import goes_yes, member
from treeforge_schemas import Branch, Linear, Model

MOST_SPLITS = 512  # beyond which following each row's own path costs less
UNDERFLOW = 1e-36
OVERFLOW = 1e37

_screens: dict[int, "Screen"] = {}


class Screen:
    def __init__(self, model: Model) -> None:
        splits = {i: node.split for i, node in enumerate(model.nodes) if isinstance(node, Branch)}
        linear = {i: split for i, split in splits.items() if isinstance(split, Linear)}
        self.features, self.splits = model.features, linear if len(linear) <= MOST_SPLITS else {}
        terms = [(k, term) for k, split in enumerate(self.splits.values()) for term in split.terms]
        self.numbers = sorted({term.feature for _, term in terms if not term.levels})
        self.indicators = list({(term.feature, tuple(term.levels)): 0 for _, term in terms if term.levels})
        self.fills = np.array([[getattr(self.features[i], "fill", 0)] for i in self.numbers], np.float32)
        operands = {key: j for j, key in enumerate([*((i, ()) for i in self.numbers), *self.indicators])}
        weights, self.sizes = np.zeros((len(self.splits), len(operands))), np.zeros((len(self.splits), 1))
        for k, term in terms:
            weights[k, operands[term.feature, tuple(term.levels or ())]] += term.weight
            self.sizes[k] += abs(term.weight)
        self.weights = weights.clip(-OVERFLOW, OVERFLOW).astype(np.float32)
        self.thresholds = np.array([[split.threshold] for split in self.splits.values()])
        self.error = (len(operands) + 4) * 2.0**-23

    def _operands(self, columns: Floats) -> tuple[Floats, float]:
        """[operands, rows], and a bound on their magnitude."""
        x = columns if len(self.numbers) == len(columns) else columns[self.numbers]
        if np.isnan(top := x.max(initial=1)):
            top = (x := np.where(np.isnan(x), self.fills, x)).max(initial=1)
        size = float(max(top, -x.min(initial=0)))
        flags = [member(columns[i], self.features[i], list(levels)) for i, levels in self.indicators]
        return np.vstack([x, *flags], dtype=np.float32) if flags else x, size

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


def screen_for(model: Model) -> Screen:
    """Made once, and kept for as long as the model lives."""
    if id(model) not in _screens:
        _screens[id(model)] = Screen(model)
        weakref.finalize(model, _screens.pop, id(model), None)
    return _screens[id(model)]

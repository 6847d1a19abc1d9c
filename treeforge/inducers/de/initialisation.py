"""The hyperplanes that both methods start from."""

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.trees.design import Design

CROSSING = (0.05, 0.95)  # where a hyperplane cuts the line between its two rows, clear of both


def separating_planes(design: Design, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
    """Random hyperplanes [count, width] of unit normal, each between two rows of different classes."""
    rows = rows[np.argsort(design.sample.labels[rows], kind="stable")]
    labels = design.sample.labels[rows]
    first = rng.integers(len(rows), size=count)
    start, stop = (np.searchsorted(labels, labels[first], side) for side in ("left", "right"))
    second = (stop + rng.integers(len(rows) - (stop - start))) % len(rows)  # any row outside the first one's class
    a, b = design.matrix(rows[first]), design.matrix(rows[second])
    planes = a - b
    planes /= np.linalg.norm(planes, axis=1, keepdims=True) + 1e-20
    crossings = b + rng.uniform(*CROSSING, (count, 1)) * (a - b)
    planes[:, -1] = -(planes * crossings).sum(axis=1)
    return planes

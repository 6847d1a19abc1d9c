"""A soft tree: every split is a sigmoid gate, so a row reaches each leaf with some probability.

It is held as matrices, so that all gates can be fitted together. The methods here run in NumPy; the kernel takes the
same tuple, padded.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.trees.draft import Fork, Node
from treeforge_schemas import Split

ROUTED_ROWS = 8_192  # at a time, which bounds memory
LARGEST_LOG_ODDS = 30  # keeps the exponential finite in float32


class SoftTree(NamedTuple):
    planes: Float[Any, "gates width"]  # a gate's log odds of yes are `plane @ row`; the last weight is its bias
    centres: Float[Any, "gates width"]  # the mean of the rows that matter to each gate
    paths: Float[Any, "leaves gates"]  # 1 or -1 where the leaf lies on the gate's yes or no side, and otherwise 0
    labels: Int[Any, " leaves"]

    @classmethod
    def single_leaf(cls, width: int) -> "SoftTree":
        no_gates = np.zeros((0, width), np.float32)
        return cls(planes=no_gates, centres=no_gates, paths=np.zeros((1, 0), np.float32), labels=np.zeros(1, np.int32))

    @property
    def n_leaves(self) -> int:
        return len(self.labels)

    @property
    def n_terms(self) -> Ints:
        """Of each gate."""
        return np.asarray(np.count_nonzero(self.planes[:, :-1], axis=1))

    def depth_of(self, leaf: int) -> int:
        return int(np.count_nonzero(self.paths[leaf]))

    def route(self, matrix: Floats) -> Ints:
        """The leaf of each row, with gates read as hard splits: the one whose whole path agrees with its answers."""
        depths = abs(self.paths).sum(1)
        blocks = np.array_split(matrix, len(matrix) // ROUTED_ROWS + 1)
        answers = (np.where(block @ self.planes.T > 0, np.float32(1), np.float32(-1)) for block in blocks)
        return np.concatenate([(part @ self.paths.T - depths).argmax(1) for part in answers])

    def reach(self, matrix: Floats) -> Floats:
        """[leaves, rows]: the probability of arriving."""
        log_odds = (self.planes @ matrix.T).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        return np.asarray(np.exp((self.paths > 0) @ log_odds - abs(self.paths) @ np.log1p(np.exp(log_odds))))

    def parents(self) -> tuple[Ints, Ints]:
        """The gate just above each leaf, and the side of it: 0 for yes, 1 for no."""
        leaves_below = abs(self.paths).sum(0)
        gates = np.where(self.paths != 0, leaves_below, np.inf).argmin(1)
        return gates, (self.paths[np.arange(self.n_leaves), gates] < 0).astype(np.intp)

    def divided(self, leaf: int, plane: Floats, centre: Floats, labels: tuple[int, int]) -> "SoftTree":
        """With a new gate in place of a leaf. Its yes side keeps the leaf's number, and its no side comes last."""
        sides = [leaf, -1]
        paths = np.pad(np.vstack([self.paths, self.paths[leaf]]), [(0, 0), (0, 1)])
        paths[sides, -1] = 1, -1
        new_labels = np.append(self.labels, np.int32(0))
        new_labels[sides] = labels
        planes, centres = np.vstack([self.planes, plane]), np.vstack([self.centres, centre])
        return SoftTree(planes=planes, centres=centres, paths=paths, labels=new_labels)

    def without(self, leaves: Ints) -> "SoftTree":
        """A gate that loses a whole side goes too."""
        paths, labels = np.delete(self.paths, leaves, axis=0), np.delete(self.labels, leaves)
        kept = (paths > 0).any(0) & (paths < 0).any(0)
        return SoftTree(planes=self.planes[kept], centres=self.centres[kept], paths=paths[:, kept], labels=labels)

    def restricted(self, kept: Mask) -> "SoftTree":
        """With the other weights at zero, and each gate's value at its centre unchanged."""
        planes = self.planes * kept
        planes[:, -1] = self.planes[:, -1] + ((self.planes - planes) * self.centres)[:, :-1].sum(1)
        return self._replace(planes=planes)

    def harden(self, root: Node, split_of: Callable[[Floats], Split | bool]) -> Node:
        """Build the ordinary tree under `root`."""

        def read(leaves: Mask) -> Fork[Mask] | None:
            if leaves.sum() == 1:
                return None
            paths = self.paths[leaves]
            above_all, parts_them = paths.all(0), np.ptp(paths, axis=0) > 0
            gate = int((above_all & parts_them).argmax())
            return split_of(self.planes[gate]), leaves & (self.paths[:, gate] > 0), leaves & (self.paths[:, gate] < 0)

        return root.unfold(np.ones(self.n_leaves, bool), read)

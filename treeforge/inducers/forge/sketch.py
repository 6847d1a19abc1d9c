"""A tree as matrices, the form in which its splits are fitted together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.trees.draft import Fork, Node
from treeforge_schemas import Split


@dataclass(frozen=True)
class Sketch:
    planes: Floats  # [gates, width]
    centres: Floats  # [gates, width]: the mean of the rows that matter to each gate
    paths: Floats  # [leaves, gates]: 1 or -1 where the leaf lies on the gate's yes or no side
    labels: Ints  # [leaves]

    @classmethod
    def single_leaf(cls, width: int) -> Self:
        empty = np.zeros((0, width), np.float32)
        return cls(empty, empty, np.zeros((1, 0), np.float32), np.zeros(1, np.int32))

    def __len__(self) -> int:
        return len(self.labels)

    def route(self, matrix: Floats) -> Ints:
        """The leaf of each row, with gates read as hard tests."""
        depths = abs(self.paths).sum(1)
        blocks = np.array_split(matrix, len(matrix) // 8192 + 1)
        answers = (np.where(block @ self.planes.T > 0, np.float32(1), np.float32(-1)) for block in blocks)
        return np.concatenate([(part @ self.paths.T - depths).argmax(1) for part in answers])

    def reach(self, matrix: Floats) -> Floats:
        """[leaves, rows]: the chance of arriving, with gates read as soft."""
        z = (self.planes @ matrix.T).clip(-30, 30)
        return np.asarray(np.exp((self.paths > 0) @ z - abs(self.paths) @ np.log1p(np.exp(z))))

    def parents(self) -> tuple[Ints, Ints]:
        """The gate just above each leaf, and the side of it: 0 for yes, 1 for no."""
        gates = np.where(self.paths != 0, abs(self.paths).sum(0), np.inf).argmin(1)
        return gates, (self.paths[np.arange(len(self)), gates] < 0).astype(np.intp)

    def divided(self, leaf: int, plane: Floats, centre: Floats, labels: tuple[int, int]) -> Self:
        """With a new gate in place of a leaf. Its yes side keeps the leaf's number, and its no side comes last."""
        paths = np.zeros((len(self) + 1, len(self)), np.float32)
        paths[:-1, :-1], paths[-1, :-1], paths[[leaf, -1], -1] = self.paths, self.paths[leaf], (1, -1)
        new = np.append(self.labels, np.int32(0))
        new[[leaf, -1]] = labels
        return type(self)(np.vstack([self.planes, plane]), np.vstack([self.centres, centre]), paths, new)

    def without(self, leaves: Ints) -> Self:
        paths = np.delete(self.paths, leaves, axis=0)
        kept = (paths > 0).any(0) & (paths < 0).any(0)
        return type(self)(self.planes[kept], self.centres[kept], paths[:, kept], np.delete(self.labels, leaves))

    def restricted(self, kept: Mask) -> Self:
        """With the other weights at zero, and each gate's value at its centre unchanged."""
        planes = self.planes * kept
        planes[:, -1] = self.planes[:, -1] + ((self.planes - planes) * self.centres)[:, :-1].sum(1)
        return replace(self, planes=planes)

    def build(self, root: Node, split_of: Callable[[Floats], Split | bool]) -> Node:
        def read(leaves: Mask) -> Fork[Mask] | None:
            if leaves.sum() == 1:
                return None
            paths = self.paths[leaves]
            gate = int((paths.all(0) & (np.ptp(paths, axis=0) > 0)).argmax())
            return split_of(self.planes[gate]), leaves & (self.paths[:, gate] > 0), leaves & (self.paths[:, gate] < 0)

        return root.unfold(np.ones(len(self), bool), read)

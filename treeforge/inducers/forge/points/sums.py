"""Sums over the rows of every node, for every candidate at once.

One pass over the rows gives sums for each knot in each leaf. A node's are those of its leaves, and a candidate's are
its values at the knots times the knots' sums.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge.points.basis import Basis
from treeforge.trees.draft import Node

Sparse = Any

LEAST_VARYING = 1e-3  # rows; a candidate that varies less in a node is constant there


class Blends:
    """How much of each knot each row is, [rows, entries]. A numeric column has two entries, for neighbouring knots."""

    def __init__(self, basis: Basis) -> None:
        entries: list[tuple[Ints, Floats, Floats]] = []  # knots, shares, and their products with the next knot's
        for first, column in zip(basis.first_knots, basis.columns, strict=False):
            knots, nothing = first + column.knots, np.zeros(len(column.knots))
            if column.blends is None:
                entries.append((knots, nothing + 1, nothing))
            else:
                lower, upper = 1 - column.blends, column.blends
                entries += [(knots, lower, lower * upper), (knots + 1, upper, nothing)]
        all_knots, shares, crossed = zip(*entries, strict=True)
        self.basis, self.knots = basis, np.stack(all_knots, axis=1, dtype=np.int32)
        self.shares, self.crossed = np.stack(shares, axis=1, dtype="f"), np.stack(crossed, axis=1, dtype="f")
        self.squares = self.shares**2
        self.squared_values = basis.values.power(2)
        self.crossed_values = sparse.csr_array(2 * basis.values[:, :-1].multiply(basis.values[:, 1:]))


class Overlaps(NamedTuple):
    basis: Basis
    at_knots: Floats  # [knots, nodes, vectors]

    def of(self, candidate: int, node: int) -> Floats:
        """[vectors]"""
        values = self.basis.values
        own = slice(*values.indptr[candidate : candidate + 2])
        return np.asarray(values.data[own] @ self.at_knots[values.indices[own], node], np.float32)

    def squared_lengths(self) -> Floats:
        """[candidates, nodes]: the sum of the squares over the vectors."""
        lengths = []
        for column, sums in zip(self.basis.columns, np.split(self.at_knots, self.basis.first_knots[1:-1]), strict=True):
            products = (column.values.astype(np.float32) @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
            lengths.append(np.einsum("cnv,cnv->cn", products, products))
        return np.concatenate(lengths)


class NodeSums:
    """For a tree of one shape. `nodes` lists all its nodes, the root first."""

    def __init__(self, blends: Blends, nodes: list[Node]) -> None:
        self.blends, self.basis, self.nodes = blends, blends.basis, nodes
        self.leaves = nodes[0].leaves()
        self._local: tuple[Floats, Floats] = np.zeros(0), np.zeros(0)
        self.under = np.array(
            [[leaf in below for leaf in self.leaves] for below in map(set, map(Node.leaves, nodes))], "f"
        )
        offsets = np.zeros((len(blends.knots), 1), np.int32)
        for position, leaf in enumerate(self.leaves):
            offsets[leaf.rows] = position * self.basis.n_knots
        row_starts = np.arange(len(offsets) + 1, dtype=np.int32) * blends.knots.shape[1]
        places, shape = (blends.knots + offsets).ravel(), (len(self.leaves) * self.basis.n_knots, len(offsets))
        self.shares, self.squares, self.crossed = (
            sparse.csc_array((data.ravel(), places, row_starts), shape)
            for data in (blends.shares, blends.squares, blends.crossed)
        )

    def by_leaf(self, vectors: Floats, matrix: Sparse = None) -> Floats:
        """[leaves, knots, vectors], from vectors [rows, vectors]."""
        sums: Floats = (self.shares if matrix is None else matrix) @ np.ascontiguousarray(vectors, np.float32)
        return sums.reshape(len(self.leaves), self.basis.n_knots, -1)

    def _by_node(self, vectors: Floats, matrix: Sparse = None) -> Floats:
        """[knots, nodes * vectors]"""
        return np.tensordot(self.under, self.by_leaf(vectors, matrix), 1).swapaxes(0, 1).reshape(self.basis.n_knots, -1)

    def products(self, vectors: Floats) -> Floats:
        """[candidates, nodes, vectors]: each candidate's inner product with each vector."""
        products: Floats = self.basis.values @ self._by_node(vectors)
        return products.reshape(len(products), len(self.nodes), -1)

    def overlaps(self, vectors: Floats) -> Overlaps:
        """The same products, for so many vectors that they are best not held all at once."""
        return Overlaps(self.basis, self._by_node(vectors).reshape(self.basis.n_knots, len(self.nodes), -1))

    def squared_norms(self, weights: Floats) -> Floats:
        """[candidates, nodes]: the weighted sum of each candidate's square."""
        squares, crossed = (self._by_node(weights[:, None], matrix) for matrix in (self.squares, self.crossed))
        return np.asarray(self.blends.squared_values @ squares + self.blends.crossed_values @ crossed[:-1])

    @cached_property
    def varying_rows(self) -> Floats:
        """[candidates, nodes]: each candidate's variance times the rows. For a rare level, that is about its rows."""
        rows, sizes = self.basis.sample.multiplicity, [node.size for node in self.nodes]
        return np.asarray(self.squared_norms(rows) - self.products(rows[:, None])[..., 0] ** 2 / sizes)

    def local_means(self, values: Floats) -> Floats:
        """[candidates, nodes]: the mean of the values over a node's rows, each counting by its leverage on a candidate.

        The last answer is kept, since a search asks for the same one many times.
        """
        if self._local[0] is not values:
            rows = self.basis.sample.multiplicity
            sums = self.products(np.column_stack([rows, rows * values]))
            means = sums[..., 0] / [node.size for node in self.nodes]
            wholes = np.array([rows[node.rows] @ values[node.rows] for node in self.nodes])
            weighted = self.squared_norms(rows * values) - 2 * means * sums[..., 1] + means**2 * wholes
            self._local = values, np.asarray(weighted / np.maximum(self.varying_rows, LEAST_VARYING), float)
        return self._local[1]

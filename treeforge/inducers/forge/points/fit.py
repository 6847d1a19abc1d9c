"""Some entries in the tables of a tree, with their weights fitted together."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge.points.problem import ROOT_START_RIDGE, START_RIDGE, Problem
from treeforge.inducers.forge.points.sums import NodeSums
from treeforge.objectives.risk import Solution, newton
from treeforge.trees.draft import Node
from treeforge_schemas import Points
from treeforge_schemas.sums import mentions

START = -1  # in place of a candidate: the constant of a node's table


class Entry(NamedTuple):
    node: int  # a position in the list of nodes
    candidate: int


class Fit(NamedTuple):
    problem: Problem
    sums: NodeSums
    entries: list[Entry]
    matrix: Floats  # [entries, rows]: each entry's values, with zeros outside its node
    solution: Solution

    @classmethod
    def of(cls, problem: Problem, root: Node) -> Self:
        """A tree with no terms. The root and the yes side of each split have a start."""
        nodes = list(root.walk())
        starts = [root, *(node.children[0] for node in nodes if node.children)]
        nothing = np.zeros((0, len(problem.sample)), np.float32)
        empty = cls(problem, NodeSums(problem.blends, nodes), [], nothing, Solution.empty())
        return empty.with_entries([Entry(nodes.index(node), START) for node in starts])

    @property
    def nodes(self) -> list[Node]:
        return self.sums.nodes

    @property
    def is_term(self) -> Mask:
        return np.array([entry.candidate != START for entry in self.entries])

    @property
    def is_exact(self) -> bool:
        """Whether the splits alone part the classes, which leaves nothing for a term to say."""
        return all(leaf.pure for leaf in self.sums.leaves)

    @property
    def ridges(self) -> Floats:
        starts = np.where([entry.node for entry in self.entries], START_RIDGE, ROOT_START_RIDGE)
        return np.where(self.is_term, self.problem.ridges[[entry.candidate for entry in self.entries]], starts)

    @property
    def penalties(self) -> Floats:
        nodes, candidates = np.array(self.entries).T
        return np.where(self.is_term, self.problem.penalties[candidates] + self.problem.deep_penalty * (nodes > 0), 0)

    @property
    def cost(self) -> float:
        splits = len(self.sums.leaves) - 1
        return self.solution.loss + float(self.penalties.sum()) + splits * self.problem.split_penalty

    @property
    def split_terms(self) -> int:
        return sum(len(mentions(node.split)) for node in self.nodes if node.split)

    @property
    def n_terms(self) -> int:
        return int(self.is_term.sum()) + self.split_terms

    def values_of(self, entry: Entry) -> Floats:
        rows, values = self.nodes[entry.node].rows, np.zeros(len(self.problem.sample), np.float32)
        values[rows] = 1 if entry.candidate == START else self.problem.basis.evaluate(entry.candidate, rows)
        return values

    def refitted(self, weights: Floats) -> Self:
        """From these weights on."""
        problem = self.problem
        solution = newton(self.matrix, problem.targets, problem.sample.multiplicity, self.ridges, weights)
        return self._replace(solution=solution)

    def with_entries(self, entries: Sequence[Entry]) -> Self:
        matrix = np.vstack([self.matrix, *map(self.values_of, entries)])
        wider = self._replace(entries=[*self.entries, *entries], matrix=matrix)
        return wider.refitted(np.pad(self.solution.weights, (0, len(entries))))

    def only(self, kept: Mask, weights: Floats) -> Self:
        entries = [entry for entry, keep in zip(self.entries, kept, strict=True) if keep]
        return self._replace(entries=entries, matrix=self.matrix[kept]).refitted(weights[kept])

    def tables(self) -> dict[Node, Points]:
        """In users' units."""
        basis, tables = self.problem.basis, dict[Node, Points]()
        for (position, candidate), weight in zip(self.entries, self.solution.weights.tolist(), strict=True):
            old = tables.get(node := self.nodes[position], Points())
            if candidate == START:
                tables[node] = Points(start=old.start + weight, terms=old.terms)
            else:
                slope, intercept = basis.line(candidate)
                term = basis.term(candidate).model_copy(update={"weight": weight * slope})
                tables[node] = Points(start=old.start + weight * intercept, terms=[*old.terms, term])
        return tables

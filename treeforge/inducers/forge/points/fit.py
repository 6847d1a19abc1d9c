"""Some entries in the tables of a tree, with their weights fitted together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge.points.problem import ROOT_START_RIDGE, START_RIDGE, Caps, Problem
from treeforge.inducers.forge.points.sums import NodeSums
from treeforge.objectives.loss import Solution, newton
from treeforge.objectives.number import SquaredError
from treeforge.runtime.contract import total
from treeforge.trees.draft import Node
from treeforge_schemas import Points
from treeforge_schemas.sums import mentions

START = -1  # in place of a candidate: the constant of a node's table
FREEDOM_A_TERM = 2  # degrees of freedom: its weight, and its choice among the candidates
LEAST_NOISE = 1e-3  # of the target's spread; finer differences are lost in float32's sums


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
        """Whether every leaf has a single target, which leaves nothing for a term to say."""
        return not any(np.ptp(self.problem.targets[leaf.rows]) for leaf in self.sums.leaves)

    @property
    def ridges(self) -> Floats:
        starts = np.where([entry.node for entry in self.entries], START_RIDGE, ROOT_START_RIDGE)
        return np.where(self.is_term, self.problem.ridges[[entry.candidate for entry in self.entries]], starts)

    @property
    def penalties(self) -> Floats:
        nodes, candidates = np.array(self.entries).T
        return np.where(self.is_term, self.problem.term_penalties(self.sums)[candidates, nodes], 0)

    @property
    def cost(self) -> float:
        splits = sum(map(self.problem.penalty_of, self.nodes))
        return self.solution.loss + float(self.penalties.sum()) + splits

    @property
    def fitness(self) -> float:
        """Minus the cost for each row, on a scale that does not change with a number's noise."""
        loss = self.problem.loss
        cost = self.cost / float(self.problem.sample.multiplicity.sum())
        return -cost - (math.log(loss.noise) if isinstance(loss, SquaredError) else 0)

    @property
    def split_terms(self) -> int:
        return sum(len(mentions(node.split)) for node in self.nodes if node.split)

    @property
    def n_terms(self) -> int:
        return int(self.is_term.sum()) + self.split_terms

    def curves(self) -> dict[int, Floats]:
        """The points that each column gives each row."""
        features = np.where(self.is_term, self.problem.basis.features[[one.candidate for one in self.entries]], -1)
        weights = self.solution.weights
        return {i: weights[features == i] @ self.matrix[features == i] for i in sorted(set(features.tolist()) - {-1})}

    def scores_under(self, leaves: list[Node]) -> Floats:
        """[rows, leaves]: what every row would score if it reached each leaf."""
        sample, rows = self.problem.sample, self.nodes[0].rows
        scores = np.zeros((len(rows), len(leaves)))
        for node, table in self.tables().items():
            under = [leaves.index(leaf) for leaf in node.leaves()]
            scores[:, under] += total(table.terms, sample.features, sample.columns, rows, table.start)[:, None]
        return scores

    def values_of(self, entry: Entry) -> Floats:
        rows, values = self.nodes[entry.node].rows, np.zeros(len(self.problem.sample), np.float32)
        values[rows] = 1 if entry.candidate == START else self.problem.basis.evaluate(entry.candidate, rows)
        return values

    def refitted(self, weights: Floats) -> Self:
        """From these weights on."""
        problem = self.problem
        solution = newton(problem.loss, self.matrix, problem.targets, problem.sample.multiplicity, self.ridges, weights)
        return self._replace(solution=solution)

    def under(self, problem: Problem) -> Self:
        """The same entries, for other targets or penalties."""
        return self._replace(problem=problem).refitted(self.solution.weights)

    def within(self, caps: Caps) -> Self:
        """The same, with other caps for what is added next."""
        return self._replace(problem=replace(self.problem, caps=caps))

    def with_own_noise(self) -> Self:
        """Under squared error, with the noise that these residuals show, allowing for what was fitted to them."""
        problem, rows = self.problem, self.problem.sample.multiplicity
        if not isinstance(problem.loss, SquaredError):
            return self
        freedom = max(rows.sum() - FREEDOM_A_TERM * self.n_terms - 1, rows.sum() / 4)
        noise = float(rows @ (problem.targets - problem.loss.expected(self.solution.scores)) ** 2 / freedom) ** 0.5
        return self.under(replace(problem, loss=replace(problem.loss, noise=max(noise, LEAST_NOISE))))

    def with_own_variances(self) -> Self:
        """Under squared error, with penalties that follow the noise from row to row, as these residuals show it."""
        problem = self.problem
        if not isinstance(problem.loss, SquaredError):
            return self
        squares = problem.loss.of_rows(self.solution.scores, problem.targets) + LEAST_NOISE
        variances = squares / np.average(squares, weights=problem.sample.multiplicity)
        return self._replace(problem=replace(problem, variances=variances))

    def with_entries(self, entries: Sequence[Entry]) -> Self:
        matrix = np.vstack([self.matrix, *map(self.values_of, entries)])
        wider = self._replace(entries=[*self.entries, *entries], matrix=matrix)
        return wider.refitted(np.pad(self.solution.weights, (0, len(entries))))

    def only(self, kept: Mask, weights: Floats) -> Self:
        entries = [entry for entry, keep in zip(self.entries, kept, strict=True) if keep]
        return self._replace(entries=entries, matrix=self.matrix[kept]).refitted(weights[kept])

    def without_split(self, twig: Node) -> Self:
        """The tree is changed in place: this node, whose children are leaves, becomes one."""
        nodes = [node for node in self.nodes if node not in twig.children]
        kept = np.array([self.nodes[entry.node] in nodes for entry in self.entries])
        twig.collapse()
        entries = [Entry(nodes.index(self.nodes[node]), candidate) for node, candidate in compress(self.entries, kept)]
        smaller = self._replace(sums=NodeSums(self.problem.blends, nodes), entries=entries, matrix=self.matrix[kept])
        return smaller.refitted(self.solution.weights[kept])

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

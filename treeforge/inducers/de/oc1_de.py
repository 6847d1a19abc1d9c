"""OC1-DE (Rivera-Lopez and Canul-Reich, 2018): grow from the top, evolving a hyperplane at each node."""

from collections import defaultdict

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.de import hyperplanes
from treeforge.inducers.de.hyperplanes import Problem
from treeforge.inducers.de.initialisation import separating_planes
from treeforge.inducers.de.options import DEOptions
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.inducers.options import check_memory
from treeforge.inducers.search import bitsets
from treeforge.objectives.criteria import CRITERIA, MaxMinority
from treeforge.trees import axis
from treeforge.trees.design import Design
from treeforge.trees.draft import Draft, Node
from treeforge.trees.greedy import grow
from treeforge_schemas import Split

SEEDED_SHARE = 0.1  # of a population, which starts at the best axis-parallel split
BATCH_ROWS = 512  # small nodes of a level evolve together, this many padded rows at a time
LARGEST_BATCH = 4  # nodes, since none is padded to under 128 rows
MOST_CLASSES = 12  # whose groupings are all tried to find the best possible score
CLOSE = 1e-6  # to that score, which float32 may never quite reach


def ceiling(node: Node) -> float:
    """Just under the best possible score, which for all criteria but one keeps every class whole."""
    if isinstance(node.objective, MaxMinority):
        return 0.0
    classes = np.flatnonzero(node.totals)
    if len(classes) > MOST_CLASSES:
        return np.inf
    groupings = np.arange(2 ** (len(classes) - 1))[:, None] >> np.arange(len(classes)) & 1
    left = np.zeros((len(groupings), len(node.totals)))
    left[:, classes] = groupings * node.totals[classes]
    best = float(node.objective.split_score(left, node.totals - left).max())
    return best - CLOSE * abs(best)


class Grower:
    def __init__(self, sample: Sample, options: DEOptions, rng: np.random.Generator, monitor: Monitor) -> None:
        self.options, self.rng, self.monitor = options, rng, monitor
        self.root, self.design = Node(sample, CRITERIA[options.criterion]), Design(sample)
        self.search = hyperplanes.Search(criterion=CRITERIA[options.criterion], max_terms=options.max_terms)
        self.members = options.members(self.design.width)
        bytes_a_column = (
            hyperplanes.BYTES_A_CELL * len(sample) + hyperplanes.BYTES_A_GENE * LARGEST_BATCH * self.members
        )
        check_memory(self.design.width * bytes_a_column, "Use fewer rows or columns, or the default method.")

    def choose(self, level: list[Node]) -> list[Split | None]:
        """For each node, the better of its best axis-parallel split and an evolved hyperplane."""
        self.monitor.searched(1 - sum(node.loss for node in level) / self.root.loss)
        seeds = {node: seed for node in level if (seed := self._axis_split(node))}
        splits: dict[Node, Split] = {node: seed.split for node, seed in seeds.items()}
        by_shape: dict[tuple[int, ...], list[tuple[Node, Problem]]] = defaultdict(list)
        for node, seed in seeds.items():
            if self.options.max_terms != 1 and not self.monitor.spent(SEARCH_SHARE) and seed.score < ceiling(node):
                problem = self._problem(node)
                by_shape[problem.rows.matrix.shape].append((node, problem))
        for shape, group in by_shape.items():
            size = max(1, BATCH_ROWS // shape[-1])
            for start in range(0, len(group), size):
                if not self.monitor.spent(SEARCH_SHARE):
                    splits |= self._improvements(dict(group[start : start + size]), size, seeds)
        return [splits.get(node) for node in level]

    def _axis_split(self, node: Node) -> axis.ScoredSplit | None:
        """Time never stops a tree's first split."""
        return None if node.depth and self.monitor.spent() else axis.best_split(node, out_of_time=self.monitor.spent)

    def _problem(self, node: Node) -> Problem:
        words = bitsets.arrange(node.sample, node.rows)
        return Problem(
            rows=hyperplanes.lay_out(self.design, words, hyperplanes.ROOT_SIZES if node is self.root else 1),
            key=self.rng.integers(2**32, dtype=np.uint32),
            ceiling=np.float32(ceiling(node)),
        )

    def _first_population(self, node: Node, seed: axis.ScoredSplit) -> Floats:
        planes = separating_planes(self.design, node.rows, self.members, self.rng)
        planes[: max(1, round(SEEDED_SHARE * self.members))] = self.design.plane(seed.split)
        return planes

    def _improvements(
        self, batch: dict[Node, Problem], size: int, seeds: dict[Node, axis.ScoredSplit]
    ) -> dict[Node, Split]:
        """The evolved hyperplanes that beat their nodes' axis-parallel splits."""
        problems = list(batch.values())
        genes = [self._first_population(node, seeds[node]) for node in batch]
        spare = size - len(batch)  # filled with copies, so that one shape is compiled
        evolved = hyperplanes.evolve(
            self.search,
            self.options,
            problems + problems[:1] * spare,
            np.stack(genes + genes[:1] * spare),
            lambda _: not self.monitor.spent(SEARCH_SHARE),
        )
        if not evolved:
            return {}
        planes, history = evolved
        if self.root in batch:
            self.monitor.history += history
        better: dict[Node, Split] = {}
        for node, plane in zip(batch, planes, strict=False):
            found = self.design.split(np.asarray(hyperplanes.sparse(plane, self.options.max_terms)))
            if isinstance(found, bool):
                continue
            split = node.filled(found)
            if node.allows(answers := node.answers(split)):
                yes = node.sample.counts(node.rows[answers])
                if node.objective.split_score(yes, node.totals - yes) > seeds[node].score + 1e-12:
                    better[node] = split
        return better


def induce(sample: Sample, options: DEOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    grower = Grower(sample, options.sharing_terms(sample.n_classes), rng, monitor)
    grow(grower.root, grower.choose, options.max_depth)
    options.prune(grower.root)
    return Draft(root=grower.root)

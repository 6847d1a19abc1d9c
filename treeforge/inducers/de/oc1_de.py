"""OC1-DE (Rivera-Lopez and Canul-Reich, 2018): grow from the top, evolving a hyperplane at each node."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.de.differential import BYTES_A_GENE, DEOptions, separating_planes
from treeforge.inducers.options import check_memory
from treeforge.monitor import SEARCH_SHARE, Monitor
from treeforge.objectives.criteria import CRITERIA, Criterion, max_minority, score
from treeforge.trees import axis
from treeforge.trees.design import Design
from treeforge.trees.draft import Node, grow
from treeforge.trees.finishing import finish
from treeforge_schemas import Branch, Leaf, Split

if TYPE_CHECKING:
    from treeforge.inducers.de.hyperplanes import Problem

Options = DEOptions
SEEDED_SHARE = 0.1
BATCH_ROWS = 512  # small nodes of a level evolve together, this many padded rows at a time
CLOSE = 1e-6


def ceiling(criterion: Criterion, counts: Floats) -> float:
    """Just under the best possible score, which for all criteria but one keeps every class whole."""
    classes = np.flatnonzero(counts)
    if criterion is max_minority or len(classes) > 12:
        return 0.0 if criterion is max_minority else np.inf
    left = np.zeros((2 ** (len(classes) - 1), len(counts)))
    left[:, classes] = (np.arange(len(left))[:, None] >> np.arange(len(classes)) & 1) * counts[classes]
    best = float(score(criterion, left, counts - left).max())
    return best - CLOSE * abs(best)


class Grower:
    def __init__(self, root: Node, options: Options, rng: np.random.Generator, monitor: Monitor) -> None:
        self.root, self.options, self.rng, self.monitor = root, options, rng, monitor
        self.sample, self.design, self.criterion = root.sample, Design(root.sample), CRITERIA[options.criterion]
        self.members = options.members(self.design.width)
        needed = self.design.width * (12 * len(self.sample) + 4 * BYTES_A_GENE * self.members)
        check_memory(needed, "Use fewer rows or columns, or the default method.")

    def problem(self, node: Node) -> "Problem":
        from treeforge.inducers.de import hyperplanes
        from treeforge.inducers.search import bitsets

        steps = 8 if node is self.root else 1
        rows = hyperplanes.lay_out(self.design, bitsets.arrange(self.sample, node.rows), steps)
        key, best = self.rng.integers(2**32, dtype=np.uint32), np.float32(ceiling(self.criterion, node.counts))
        return hyperplanes.Problem(rows, key, best)  # type: ignore[arg-type]

    def first_population(self, node: Node, seed: axis.Candidate) -> Floats:
        planes = separating_planes(self.design, node.rows, self.members, self.rng)
        planes[: max(1, round(SEEDED_SHARE * self.members))] = self.design.plane(seed.split)
        return planes

    def choose(self, level: list[Node]) -> list[Split | None]:
        """For each node, the better of its best axis-parallel split and an evolved hyperplane."""
        self.monitor.on_progress(1 - sum(node.errors for node in level) / self.root.errors)
        if self.monitor.spent() and self.root.split:
            return [None] * len(level)
        seeds = {node: seed for node in level if (seed := axis.best_split(self.sample, node.rows, self.criterion))}
        splits: dict[Node, Split] = {node: seed.split for node, seed in seeds.items()}
        alike: dict[tuple[int, ...], list[tuple[Node, Problem]]] = defaultdict(list)
        for node, seed in seeds.items():
            if self.options.max_terms != 1 and seed.score < ceiling(self.criterion, node.counts):
                problem = self.problem(node)
                alike[problem.rows.matrix.shape].append((node, problem))
        for shape, group in alike.items():
            size = max(1, BATCH_ROWS // shape[-1])
            for start in range(0, len(group), size):
                if not self.monitor.spent(SEARCH_SHARE):
                    splits |= self.improvements(dict(group[start : start + size]), size, seeds)
        return [splits.get(node) for node in level]

    def improvements(
        self, batch: dict[Node, "Problem"], size: int, seeds: dict[Node, axis.Candidate]
    ) -> dict[Node, Split]:
        from treeforge.inducers.de.hyperplanes import Search, sparse

        problems = list(batch.values())
        genes = [self.first_population(node, seeds[node]) for node in batch]
        spare = size - len(batch)  # filled with copies, so that one shape is compiled
        last, fitness, history = self.options.evolve(
            Search(self.criterion, self.options.max_terms),
            problems + problems[:1] * spare,
            np.stack(genes + genes[:1] * spare),
            lambda _: not self.monitor.spent(SEARCH_SHARE),
        )
        if self.root in batch:
            self.monitor.history += history
        better: dict[Node, Split] = {}
        for node, planes, scores in zip(batch, last, fitness, strict=False):
            split = self.design.split(np.asarray(sparse(planes[scores.argmax()], self.options.max_terms)))
            if not isinstance(split, bool):
                yes = self.sample.counts(node.rows[node.answers(split)])
                if score(self.criterion, yes, node.counts - yes) > seeds[node].score + 1e-12:
                    better[node] = split
        return better


def induce(sample: Sample, options: Options, rng: np.random.Generator, monitor: Monitor) -> list[Branch | Leaf]:
    root = Node(sample)
    grow([root], Grower(root, options, rng, monitor).choose, options.max_depth)
    options.prune(root)
    return finish(root)

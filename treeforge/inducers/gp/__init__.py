"""Genetic programming of axis-parallel trees (Karakatič and Podgorelec, 2014). The kernel is `genetic`."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from treeforge.data.arrays import Ints
from treeforge.data.sample import Sample
from treeforge.inducers import options as shared
from treeforge.monitor import Monitor
from treeforge.runtime.contract import goes_yes
from treeforge.trees.catalogue import Test, catalogue
from treeforge.trees.draft import Node
from treeforge.trees.finishing import finish
from treeforge_schemas import Branch, Leaf, Linear

if TYPE_CHECKING:
    from treeforge.inducers.gp.genetic import Problem

MOST_ROWS = 16_384
USUAL_LEAVES = 32
MOST_LEAVES = 1_024
FIRST_DEPTH = 4


class Options(shared.Options):
    population_size: int = Field(150, ge=2, le=100_000, description="Members of the population.")
    generations: int = Field(2_000, ge=0, le=10_000_000, description="Generations to evolve.")
    crossover: Literal["heuristic", "random"] = Field("heuristic", description="Which node crossover replaces.")
    crossover_rate: float = Field(1.0, ge=0, le=1, description="The chance of crossover.")
    mutation_rate: float = Field(0.1, ge=0, le=1, description="The share of offspring that mutate.")
    fitness: Literal["accuracy", "macro-f1"] = Field("accuracy", description="What evolution maximises.")
    node_ranking: Literal["accuracy", "f-score"] = Field(
        "accuracy", description="How heuristic crossover judges a subtree."
    )
    size_penalty: float = Field(0.003, ge=0, le=1, description="Fitness lost for each node.")
    leaf_labels: Literal["majority", "evolved"] = Field("majority", description="Where a leaf's class comes from.")


class Genome:
    """Trees over one catalogue of tests, as the arrays that the kernel evolves."""

    def __init__(self, sample: Sample, options: Options, seeds: Sequence[Node] = ()) -> None:
        from treeforge.inducers.search.bitsets import bucket

        self.sample, self.options = sample, options
        known = [node.split for seed in seeds for node in seed.walk() if node.split]
        self.tests: list[Test] = catalogue(sample, [split for split in known if not isinstance(split, Linear)])
        self.numbers = {id(test): number for number, test in enumerate(self.tests)}
        self.most_nodes = 2 * min(options.max_leaves or max(USUAL_LEAVES, sample.n_classes), MOST_LEAVES) - 1
        self.most_depth, self.slots = options.max_depth or self.most_nodes, max(16, bucket(self.most_nodes))

    def problem(self, rng: np.random.Generator) -> "Problem":
        from treeforge.inducers.gp import genetic
        from treeforge.inducers.search import bitsets

        sample, options = self.sample, self.options
        words = bitsets.arrange(sample, np.arange(len(sample)))
        rows, present, weights = words.padded(max(8, bitsets.bucket(len(words.rows), 2)))
        needed = 8 * (options.population_size * self.slots * (len(rows) + 3 * sample.n_classes + 20))
        shared.check_memory(needed, "Lower --population-size or --max-leaves.")
        room = max(2_048, bitsets.bucket(len(self.tests)))
        answers, spans, columns = np.zeros((room, len(rows)), np.uint32), *np.zeros((2, room, 2), np.int32)
        for bits, test in zip(answers, self.tests, strict=False):
            yes = goes_yes(test, sample.features, sample.columns, rows.ravel())
            bits[:] = np.packbits(yes, bitorder="little").view("<u4")
        features = np.array([test.feature for test in self.tests])
        spans[: len(features)] = np.searchsorted(features, features[:, None] + [0, 1]) - [0, 1]
        starts = np.unique(spans[:, 0])
        columns[: len(starts), 0] = starts
        key, caps = rng.integers(2**32, dtype=np.uint32), np.array([self.most_nodes, self.most_depth]).clip(0, 2**20)
        rates = np.array([options.crossover_rate, options.size_penalty], np.float32)
        parts = answers, present, weights, spans, columns[:, 0], np.int32(len(starts)), key
        return genetic.Problem._make([*parts, *caps.astype(np.int32), *rates])

    def encode(self, nodes: Sequence[tuple[int, int]]) -> Ints:
        """[slots, the fields of `genetic.Tree`], from the (test, class) of each node in preorder; -1 is no test."""
        rows, parents = [], [(0, 0)]
        for slot, (test, label) in enumerate(nodes):
            parent, depth = parents.pop()
            rows.append([test, label, 1, slot - parent, depth])
            parents += [(slot, depth + 1)] * (0 if test < 0 else 2)
        for slot in range(len(rows) - 1, 0, -1):
            rows[slot - rows[slot][3]][2] += rows[slot][2]
        return np.array(rows + [[-1, 0, 1, 1, 0]] * (self.slots - len(rows)), np.int32)

    def encode_draft(self, root: Node) -> Ints:
        return self.encode([(self.numbers.get(id(node.split), -1), int(node.counts.argmax())) for node in root.walk()])

    def random(self, rng: np.random.Generator) -> Ints:
        nodes, depths, size = [], [0], 1
        while depths:
            depth, (stop, test, label) = depths.pop(), rng.random(3).tolist()
            divides = depth < min(self.most_depth, FIRST_DEPTH) and size < self.most_nodes and stop > 0.3 * bool(depth)
            nodes.append((int(test * len(self.tests)) if divides else -1, int(label * self.sample.n_classes)))
            depths, size = depths + [depth + 1] * 2 * divides, size + 2 * divides
        return self.encode(nodes)

    def decode(self, tree: Ints, root: Node) -> Node:
        tests, sizes = tree[:, 0].tolist(), tree[:, 2].tolist()
        return root.unfold(0, lambda i: None if tests[i] < 0 else (self.tests[tests[i]], i + 1, i + 1 + sizes[i + 1]))

    def evolve(
        self, first: Sequence[Ints], rng: np.random.Generator, keep_going: Callable[[float], bool]
    ) -> tuple[Ints, list[float]]:
        """The fittest tree after evolving `first` and random others, and the best fitness of each generation."""
        from treeforge.inducers.gp import genetic
        from treeforge.inducers.search import loop

        options, problem = self.options, self.problem(rng)
        trees = np.stack([*first, *(self.random(rng) for _ in range(options.population_size - len(first)))])
        unscored: Any = (
            genetic.Tree(*trees.transpose(2, 0, 1)),
            np.zeros(len(trees), np.float32),
            np.zeros(len(trees), np.int32),
        )
        search = genetic.Search(
            heuristic=options.crossover == "heuristic",
            f1_fitness=options.fitness == "macro-f1",
            f1_ranking=options.node_ranking == "f-score",
            labelled=options.leaf_labels == "evolved",
            mutants=math.ceil(options.mutation_rate * len(trees) - 1e-9),
        )
        last, history = loop.evolve(search, problem, genetic.Population(*unscored), options.generations, keep_going)
        return np.stack(last.trees, -1)[np.argmax(np.asarray(last.fitness))], history


def induce(sample: Sample, options: Options, rng: np.random.Generator, monitor: Monitor) -> list[Branch | Leaf]:
    genome = Genome(sample.thinned(MOST_ROWS), options)
    best, monitor.history = genome.evolve([], rng, monitor.keep_going)
    return finish(genome.decode(best, Node(sample)))

"""Between draft trees and the arrays that the kernel evolves."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from treeforge.data.arrays import Ints
from treeforge.data.sample import Sample
from treeforge.inducers.gp import kernel
from treeforge.inducers.gp.kernel import LEAF
from treeforge.inducers.gp.options import GPOptions
from treeforge.inducers.options import check_memory
from treeforge.inducers.search import bitsets, loop
from treeforge.objectives.classes import rows_a_weight
from treeforge.runtime.contract import goes_yes
from treeforge.trees.candidates import candidate_splits
from treeforge.trees.draft import Fork, Node
from treeforge_schemas import Category, Threshold

USUAL_LEAVES = 32  # or one a class, unless max_leaves says otherwise
MOST_LEAVES = 1_024
FIRST_DEPTH = 4  # of the random trees that evolution starts from
LEAF_PROBABILITY = 0.3  # that a node below the root of such a tree is a leaf
NEARLY_ALL = 1 - 1e-5  # of the rows that a leaf needs, since the kernel counts them in float32

# Arrays are padded to at least these sizes, so that small problems share one compiled kernel.
LEAST_SLOTS = 16
LEAST_WORDS = 8
LEAST_TESTS = 2_048

TEST, LABEL, SIZE, UP, DEPTH = range(len(kernel.Tree._fields))


class Genome:
    """Trees over one list of candidate splits. A tree is an array [slots, the fields of `kernel.Tree`]."""

    def __init__(self, sample: Sample, options: GPOptions, seeds: Sequence[Node] = ()) -> None:
        """The splits of the `seeds` join the candidates, so that those trees can be encoded."""
        self.sample, self.options = sample, options
        seeded = [node.split for seed in seeds for node in seed.walk() if node.split]
        self.tests = candidate_splits(sample, [split for split in seeded if isinstance(split, Threshold | Category)])
        self.numbers = {id(test): number for number, test in enumerate(self.tests)}
        most_leaves = min(options.max_leaves or max(USUAL_LEAVES, sample.n_classes), MOST_LEAVES)
        self.most_nodes = 2 * options.affordable(most_leaves) - 1
        self.most_depth = min(options.max_depth or self.most_nodes, self.most_nodes)
        self.slots = max(LEAST_SLOTS, bitsets.bucket(self.most_nodes))

    def encode(self, nodes: Sequence[tuple[int, int]]) -> Ints:
        """The tree with this (test, class) at each node, in preorder."""
        fields = []
        vacancies = [(0, 0)]  # the parent and depth of each node still to come, the next one last
        for slot, (test, label) in enumerate(nodes):
            parent, depth = vacancies.pop()
            fields.append([test, label, 1, slot - parent, depth])
            if test != LEAF:
                vacancies += [(slot, depth + 1)] * 2
        for slot in range(len(fields) - 1, 0, -1):
            fields[slot - fields[slot][UP]][SIZE] += fields[slot][SIZE]
        unused = [LEAF, 0, 1, 1, 0]
        return np.array(fields + [unused] * (self.slots - len(fields)), np.int32)

    def encode_draft(self, root: Node) -> Ints:
        nodes = [(self.numbers.get(id(node.split), LEAF), int(node.totals.argmax())) for node in root.walk()]
        return self.encode(nodes)

    def decode(self, tree: Ints, root: Node) -> Node:
        tests, sizes = tree[:, TEST].tolist(), tree[:, SIZE].tolist()

        def read(slot: int) -> Fork[int] | None:
            yes = slot + 1
            return None if tests[slot] == LEAF else (self.tests[tests[slot]], yes, yes + sizes[yes])

        return root.unfold(0, read)

    def random(self, rng: np.random.Generator) -> Ints:
        nodes, depths, size = [], [0], 1
        while depths:
            depth = depths.pop()
            stop, test, label = rng.random(3).tolist()
            has_room = depth < min(self.most_depth, FIRST_DEPTH) and size < self.most_nodes
            divides = has_room and (depth == 0 or stop > LEAF_PROBABILITY)
            nodes.append((int(test * len(self.tests)) if divides else LEAF, int(label * self.sample.n_classes)))
            if divides:
                depths += [depth + 1] * 2
                size += 2
        return self.encode(nodes)

    def problem(self, rng: np.random.Generator) -> kernel.Problem:
        sample, options = self.sample, self.options
        words = bitsets.arrange(sample, np.arange(len(sample)))
        words = words.padded(max(LEAST_WORDS, bitsets.bucket(len(words.rows), 2)))
        bytes_a_node = 8 * (len(words.rows) + 3 * sample.n_classes + 20)  # its rows, counts and fields, with copies
        check_memory(options.population_size * self.slots * bytes_a_node, "Lower --population-size or --max-leaves.")

        room = max(LEAST_TESTS, bitsets.bucket(len(self.tests)))
        features = np.array([test.feature for test in self.tests])
        first, last = np.searchsorted(features, features, "left"), np.searchsorted(features, features, "right") - 1
        starts = np.unique(first)
        return kernel.Problem(
            answers=self._answers(words, room),
            present=words.present,
            weights=words.weights,
            spans=np.pad(np.column_stack([first, last]), [(0, room - len(first)), (0, 0)]).astype(np.int32),
            columns=np.pad(starts, (0, room - len(starts))).astype(np.int32),
            n_columns=np.int32(len(starts)),
            key=rng.integers(2**32, dtype=np.uint32),
            most_nodes=np.int32(self.most_nodes),
            most_depth=np.int32(self.most_depth),
            rows_a_weight=rows_a_weight(sample).astype(np.float32),
            min_leaf_rows=np.float32(sample.min_leaf_rows * NEARLY_ALL),
            crossover_rate=np.float32(options.crossover_rate),
            size_penalty=np.float32(options.size_penalty),
        )

    def _answers(self, words: bitsets.Words, room: int) -> Ints:
        """[room, words]: the rows that say yes to each test, as bits."""
        answers = np.zeros((room, len(words.rows)), np.uint32)
        for number, test in enumerate(self.tests):
            yes = goes_yes(test, self.sample.features, self.sample.columns, words.rows.ravel())
            answers[number] = np.packbits(yes, bitorder="little").view("<u4")
        return answers

    def evolve(
        self, first: Sequence[Ints], rng: np.random.Generator, keep_going: Callable[[float], bool]
    ) -> tuple[Ints, list[float]] | None:
        """The fittest tree after evolving `first` and random others, and the best fitness of each generation.

        None if time runs out before the first.
        """
        options, problem = self.options, self.problem(rng)
        trees = np.stack([*first, *(self.random(rng) for _ in range(options.population_size - len(first)))])
        unscored = kernel.Population(
            trees=kernel.Tree(*trees.transpose(2, 0, 1)),
            fitness=np.zeros(len(trees), np.float32),
            weakest=np.zeros(len(trees), np.int32),
        )
        search = kernel.Search(
            heuristic=options.crossover == "heuristic",
            f1_fitness=options.fitness == "macro-f1",
            f1_ranking=options.node_ranking == "f-score",
            labelled=options.leaf_labels == "evolved",
            mutants=math.ceil(options.mutation_rate * len(trees) - 1e-9),
        )
        if not (found := loop.evolve(search, problem, unscored, options.generations, keep_going)):
            return None
        last, history = found
        return np.stack(last.trees, -1)[np.argmax(np.asarray(last.fitness))], history

"""forge with one column a split: greedy trees, improved by genetic programming."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.gp.genome import Genome
from treeforge.inducers.gp.options import GPOptions
from treeforge.inducers.monitor import Monitor
from treeforge.inducers.search.bitsets import BITS
from treeforge.objectives.classes import Classes
from treeforge.objectives.criteria import Gini
from treeforge.trees.draft import Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.pruning import limit_leaves

LEAF_PENALTY = 0.04  # the rows that a leaf must put right, over the square root of the number of rows
LEAST_ROOM = 16  # leaves that evolution may use, or twice the greedy trees' if that is more
POPULATION = 150
COPIES = 10  # of each greedy tree in the first population, so that tournaments do not lose it
GENERATIONS = 1_000
MOST_WORK = 6e8  # words of rows visited in all generations, which bounds the time on large data
CROSSOVER_RATE = 0.6  # the other offspring differ from a parent by one mutation, which tunes a good tree


def search(sample: Sample, max_leaves: int, max_depth: int | None, rng: np.random.Generator, monitor: Monitor) -> Node:
    """The tree with the least error rate plus a penalty for each leaf."""
    leaf_penalty = LEAF_PENALTY / float(sample.weights.sum()) ** 0.5
    seeds = [Node(sample, Gini()), Node(sample, Classes())]
    greedy_depth = min(max_depth or max_leaves, max_leaves)
    for seed in seeds:
        grow_and_prune(seed, leaf_penalty * seed.weight, greedy_depth, monitor.spent, max_width=max_leaves)
        limit_leaves(seed, max_leaves)

    room = min(max_leaves, max(LEAST_ROOM, 2 * max(len(seed.leaves()) for seed in seeds)))
    work_a_generation = room * POPULATION * len(sample) / BITS
    options = GPOptions(
        max_leaves=room,
        max_depth=max_depth,
        population_size=POPULATION,
        generations=int(min(GENERATIONS, MOST_WORK / work_a_generation)),
        crossover="random",
        crossover_rate=CROSSOVER_RATE,
        mutation_rate=1,
        size_penalty=leaf_penalty / 2,  # a leaf comes with a branch
    )
    genome = Genome(sample, options, seeds)
    first = [genome.encode_draft(seed) for seed in seeds] * COPIES
    if not (found := genome.evolve(first, rng, monitor.keep_going)):
        return min(seeds, key=lambda seed: sum(leaf.loss for leaf in seed.leaves()))
    best, monitor.history = found
    return genome.decode(best, Node(sample, Classes()))

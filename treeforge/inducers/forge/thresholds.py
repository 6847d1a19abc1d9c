"""forge with one column a split: greedy trees, improved by genetic programming on the practice rows."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers import gp
from treeforge.inducers.options import Options
from treeforge.monitor import Monitor
from treeforge.objectives.criteria import Criterion, gini, information_gain
from treeforge.trees import axis, pruning
from treeforge.trees.draft import Node, grow
from treeforge_schemas import Split

LEAF_PRICE = 0.04  # the rows that a leaf must put right, over the square root of the number of rows
GENERATIONS = 1_000
MOST_WORK = 6e8  # words of rows visited in all generations
CROSSOVER = 0.6


def _greedy(
    sample: Sample, criterion: Criterion, price: float, leaves: int, depth: int | None, monitor: Monitor
) -> Node:
    root = Node(sample)

    def choose(level: list[Node]) -> list[Split | None]:
        least = max(price * root.weight, *sorted((node.errors for node in level), reverse=True)[leaves:], 0)
        hopeful = {node for node in level if node is root or (node.errors > least and not monitor.spent())}
        found = (axis.best_split(sample, node.rows, criterion) if node in hopeful else None for node in level)
        return [best.split if best else None for best in found]

    grow([root], choose, min(depth or leaves, leaves))
    pruning.prune_cost_complexity(root, price)
    pruning.limit_leaves(root, leaves)
    return root


def search(sample: Sample, leaves: int, options: Options, rng: np.random.Generator, monitor: Monitor) -> Node:
    price = LEAF_PRICE / float(sample.weights.sum()) ** 0.5
    seeds = [_greedy(sample, rule, price, leaves, options.max_depth, monitor) for rule in (gini, information_gain)]
    leaves = min(leaves, max(16, 2 * max(len(seed.leaves()) for seed in seeds)))
    settings = gp.Options(
        max_leaves=leaves,
        max_depth=options.max_depth,
        generations=int(min(GENERATIONS, MOST_WORK / (leaves * 150 * len(sample) / 32))),
        crossover="random",
        crossover_rate=CROSSOVER,
        mutation_rate=1,
        size_penalty=price / 2,
    )
    genome = gp.Genome(sample, settings, seeds)
    best, monitor.history = genome.evolve([genome.encode_draft(seed) for seed in seeds] * 10, rng, monitor.keep_going)
    return genome.decode(best, Node(sample))

"""DE-ODT (Rivera-Lopez and Canul-Reich, 2018): evolve all the hyperplanes of a complete tree at once."""

import math

import numpy as np
from pydantic import Field

from treeforge.dataset import Floats, Sample
from treeforge.inducers.differential import BYTES_A_GENE, DEOptions, separating_planes
from treeforge.inducers.options import check_memory
from treeforge.monitor import Monitor
from treeforge.trees import axis
from treeforge.trees.criteria import CRITERIA
from treeforge.trees.design import Design
from treeforge.trees.draft import Node, grow
from treeforge.trees.finishing import finish
from treeforge.trees.pruning import estimated_errors
from treeforge.trees.routing import goes_yes
from treeforge_schemas import Branch, Leaf, Split


class Options(DEOptions):
    refine: bool = Field(True, description="Grow a subtree greedily under each impure leaf before pruning.")
    finalists: int = Field(5, ge=1, description="How many of the fittest trees are refined, pruned and compared.")


def height(columns: int, classes: int, options: Options) -> int:
    """The levels of hyperplanes in a chromosome."""
    levels = math.ceil(math.log2(max(columns + 1, classes))) + 1
    return min(levels, options.max_depth or levels, max(1, (options.max_leaves or math.inf) - 1))  # type: ignore[return-value]


def decode(design: Design, planes: Floats) -> Node:
    """The tree of a chromosome. A pure node is a leaf, and a hyperplane that misses a node's rows is passed over."""
    root = Node(design.sample)
    stack = [(root, 0)]
    while stack:
        node, slot = stack.pop()
        if slot >= len(planes) or node.pure:
            continue
        split, level = design.split(planes[slot]), 2 ** ((slot + 1).bit_length() - 1)
        if split and (children := node.divide(split)):
            stack += [(children[0], slot + level), (children[1], slot + 2 * level)]
        else:
            yes = (
                node.answers(split).all() if split else planes[slot, -1] > 0
            )
            stack.append((node, slot + (level if yes else 2 * level)))
    return root


def refine(root: Node, options: Options, monitor: Monitor) -> None:
    def choose(level: list[Node]) -> list[Split | None]:
        criterion = CRITERIA[options.criterion]
        found = (None if monitor.spent() else axis.best_split(node.sample, node.rows, criterion) for node in level)
        return [best.split if best else None for best in found]

    grow(root.leaves(), choose, options.max_depth)


def induce(sample: Sample, options: Options, rng: np.random.Generator, monitor: Monitor) -> list[Branch | Leaf]:
    design, everything = Design(sample), np.arange(len(sample))
    nodes = 2 ** height(design.width - 1, sample.n_classes, options) - 1
    members = options.members(nodes * design.width)
    needed = members * nodes * (BYTES_A_GENE * design.width + 8 * sample.n_classes) + 12 * len(sample) * design.width
    check_memory(needed, "Make the chromosome shorter with --max-depth.")

    from treeforge.search import bitsets, hyperplanes

    rows = hyperplanes.lay_out(design, bitsets.arrange(sample, everything), steps=8)
    problem = hyperplanes.Problem(rows, rng.integers(2**32, dtype=np.uint32), np.float32(1))  # type: ignore[arg-type]
    first = np.stack([separating_planes(design, everything, members, rng) for _ in range(nodes)], axis=1)
    search = hyperplanes.Search(None, options.max_terms)
    [genes], [fitness], monitor.history = options.evolve(search, [problem], first.reshape(1, members, -1), monitor.keep_going)

    trees: list[Node] = []
    for member in np.argsort(-fitness, kind="stable")[: options.finalists]:
        if trees and monitor.spent():
            break
        planes = hyperplanes.sparse(genes[member].reshape(nodes, -1), options.max_terms)
        trees.append(root := decode(design, np.asarray(planes)))
        if options.refine:
            refine(root, options, monitor)
        options.prune(root)
    return finish(min(trees, key=estimated_errors))

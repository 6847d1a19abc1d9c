"""DE-ODT (Rivera-Lopez and Canul-Reich, 2018): evolve all the hyperplanes of a complete tree at once."""

import math

import numpy as np
from pydantic import Field

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.de.differential import BYTES_A_GENE, DEOptions, separating_planes
from treeforge.inducers.options import check_memory
from treeforge.monitor import Monitor
from treeforge.objectives.criteria import CRITERIA
from treeforge.trees.design import Design
from treeforge.trees.draft import Fork, Node
from treeforge.trees.finishing import finish
from treeforge.trees.refining import refine
from treeforge_schemas import Branch, Leaf


class Options(DEOptions):
    refine: bool = Field(True, description="Grow a subtree greedily under each impure leaf before pruning.")
    refine_gain: float = Field(2, ge=0, description="The rows that each leaf of such a subtree must put right.")


def height(columns: int, classes: int, options: Options) -> int:
    """The levels of hyperplanes in a chromosome."""
    levels = math.ceil(math.log2(max(columns + 1, classes))) + 1
    return min(levels, options.max_depth or levels, max(1, (options.max_leaves or levels + 1) - 1))


def decode(design: Design, planes: Floats) -> Node:
    """The tree of a chromosome, in which a pure node is a leaf."""

    def read(slot: int) -> Fork[int] | None:
        level = 2 ** ((slot + 1).bit_length() - 1)
        return (design.split(planes[slot]), slot + level, slot + 2 * level) if slot < len(planes) else None

    root = Node(design.sample).unfold(0, read)
    for node in root.walk():
        if node.pure:
            node.collapse()
    return root


def induce(sample: Sample, options: Options, rng: np.random.Generator, monitor: Monitor) -> list[Branch | Leaf]:
    design, everything = Design(sample), np.arange(len(sample))
    nodes = 2 ** height(design.width - 1, sample.n_classes, options) - 1
    members = options.members(nodes * design.width)
    needed = members * nodes * (BYTES_A_GENE * design.width + 8 * sample.n_classes) + 12 * len(sample) * design.width
    check_memory(needed, "Make the chromosome shorter with --max-depth.")

    from treeforge.inducers.de import hyperplanes
    from treeforge.inducers.search import bitsets

    rows = hyperplanes.lay_out(design, bitsets.arrange(sample, everything), steps=8)
    problem = hyperplanes.Problem(rows, rng.integers(2**32, dtype=np.uint32), np.float32(1))  # type: ignore[arg-type]
    first = np.stack([separating_planes(design, everything, members, rng) for _ in range(nodes)], axis=1)
    search = hyperplanes.Search(None, options.max_terms)
    [genes], [fitness], monitor.history = options.evolve(
        search, [problem], first.reshape(1, members, -1), monitor.keep_going
    )

    root = decode(design, np.asarray(hyperplanes.sparse(genes[fitness.argmax()].reshape(nodes, -1), options.max_terms)))
    if options.refine:
        refine(root, CRITERIA[options.criterion], lambda _: options.refine_gain, lambda _: options.max_depth, monitor)
    options.prune(root)
    return finish(root)

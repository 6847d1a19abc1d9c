"""DE-ODT (Rivera-Lopez and Canul-Reich, 2018): evolve all the hyperplanes of a complete tree at once."""

import math

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.data.sample import Sample
from treeforge.inducers.de import hyperplanes
from treeforge.inducers.de.initialisation import separating_planes
from treeforge.inducers.de.options import DEODTOptions
from treeforge.inducers.hurried import hurried_draft
from treeforge.inducers.monitor import SEARCH_SHARE, Monitor
from treeforge.inducers.options import check_memory
from treeforge.inducers.search import bitsets
from treeforge.objectives.criteria import CRITERIA
from treeforge.trees.design import Design
from treeforge.trees.draft import Draft, Fork, Node
from treeforge.trees.greedy import grow_and_prune
from treeforge.trees.rounding import round_splits

# A generation cannot be interrupted. Under a time limit, it sees no more rows than it can score in this share of it.
GENERATION_SHARE, LEAST_SECONDS = 0.05, 0.25
WORK_A_SECOND = 3e10  # multiply-adds, on two cores
LEAST_ROWS = 512  # with fewer, fitness would say little


def height(columns: int, classes: int, options: DEODTOptions) -> int:
    """The levels of hyperplanes in a chromosome."""
    levels = math.ceil(math.log2(max(columns + 1, classes))) + 1
    return min(levels, options.max_depth or levels, max(1, (options.max_leaves or levels + 1) - 1))


def decode(design: Design, planes: Floats, root: Node) -> Node:
    """The tree of a chromosome, in which a pure node is a leaf."""

    def read(slot: int) -> Fork[int] | None:
        level = 2 ** ((slot + 1).bit_length() - 1)
        return (design.split(planes[slot]), slot + level, slot + 2 * level) if slot < len(planes) else None

    root.unfold(0, read)
    for node in root.walk():
        if node.pure:
            node.collapse()
    return root


def _size(design: Design, options: DEODTOptions) -> tuple[int, int]:
    """The members of the population, and the nodes of each."""
    nodes = 2 ** height(design.width - 1, design.sample.n_classes, options) - 1
    return options.members(nodes * design.width), nodes


def _within_time(design: Design, options: DEODTOptions) -> Design:
    if not options.time_limit:
        return design
    seconds = max(options.time_limit * GENERATION_SHARE, LEAST_SECONDS)
    work_a_row = math.prod(_size(design, options)) * design.width
    return design.thinned(max(LEAST_ROWS, int(seconds * WORK_A_SECOND / work_a_row)))


def _fittest_planes(design: Design, options: DEODTOptions, rng: np.random.Generator, monitor: Monitor) -> Floats | None:
    """[nodes, width]: the chromosome with the best training accuracy. None if there was no time to score any."""
    members, nodes = _size(design, options)
    sample, everything = design.sample, np.arange(len(design.sample))
    population_bytes = members * nodes * (hyperplanes.BYTES_A_GENE * design.width + 8 * sample.n_classes)
    row_bytes = hyperplanes.BYTES_A_CELL * len(sample) * design.width
    check_memory(population_bytes + row_bytes, "Make the chromosome shorter with --max-depth.")

    problem = hyperplanes.Problem(
        rows=hyperplanes.lay_out(design, bitsets.arrange(sample, everything), hyperplanes.ROOT_SIZES),
        key=rng.integers(2**32, dtype=np.uint32),
        ceiling=np.float32(1),
    )
    first = np.stack([separating_planes(design, everything, members, rng) for _ in range(nodes)], axis=1)
    search = hyperplanes.Search(criterion=None, max_terms=options.max_terms)
    if not (found := hyperplanes.evolve(search, options, [problem], first.reshape(1, members, -1), monitor.keep_going)):
        return None
    [genes], monitor.history = found
    return np.asarray(hyperplanes.sparse(genes.reshape(nodes, -1), options.max_terms))


def induce(sample: Sample, options: DEODTOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    options = options.sharing_terms(sample.n_classes)
    design = _within_time(Design(sample), options)
    if (planes := _fittest_planes(design, options, rng, monitor)) is None:
        return hurried_draft(sample, options, monitor)
    affordable = design.sample if monitor.spent(SEARCH_SHARE) else sample
    root = decode(design, planes, Node(affordable, CRITERIA[options.criterion]))
    if options.refine:
        for leaf in root.leaves():
            grow_and_prune(leaf, options.refine_gain, options.max_depth, monitor.spent)
    options.prune(root)
    if affordable is sample:
        return Draft(root=root)
    round_splits(root)  # while the rows are few
    return Draft(root=Node(sample, root.objective).graft(root), has_rounded_sums=True)

"""gp: evolve a population of random trees, and keep the fittest."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.gp.genome import Genome
from treeforge.inducers.gp.options import GPOptions
from treeforge.inducers.hurried import hurried_draft
from treeforge.inducers.monitor import Monitor
from treeforge.objectives.classes import Classes
from treeforge.trees.draft import Draft, Node

MOST_ROWS = 16_384  # every tree meets every row in every generation


def induce(sample: Sample, options: GPOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    genome = Genome(sample.thinned(MOST_ROWS), options)
    if not (found := genome.evolve([], rng, monitor.keep_going)):
        return hurried_draft(sample, options, monitor)
    best, monitor.history = found
    return Draft(root=genome.decode(best, Node(sample, Classes())))

"""gp: evolve a population of random trees, and keep the fittest."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.gp.genome import Genome
from treeforge.inducers.gp.options import GPOptions
from treeforge.inducers.monitor import Monitor
from treeforge.objectives.classes import Classes
from treeforge.trees.draft import Draft, Node

MOST_ROWS = 16_384  # every tree meets every row in every generation


def induce(sample: Sample, options: GPOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    genome = Genome(sample.thinned(MOST_ROWS), options)
    best, monitor.history = genome.evolve([], rng, monitor.keep_going)
    return Draft(root=genome.decode(best, Node(sample, Classes())))

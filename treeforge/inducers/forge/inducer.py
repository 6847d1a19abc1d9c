"""The steps of forge, in order."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.forge.gates import gate_tree
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.monitor import Monitor
from treeforge.trees.draft import Draft


def induce(sample: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    return gate_tree(sample, options, rng, monitor)

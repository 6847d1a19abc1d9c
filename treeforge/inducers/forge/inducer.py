"""forge fits two classes as a risk, and more as a tree of labels."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.forge.gates import gate_tree
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.forge.signs import signs_of
from treeforge.inducers.monitor import Monitor
from treeforge.trees.draft import Draft


def induce(sample: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    if options.fits_risk(sample.n_classes):
        from treeforge.inducers.forge.points.search import risk_tree  # SciPy takes longer to load than a small fit

        return risk_tree(sample, signs_of(options.monotonic_cst, sample), options, rng, monitor)
    return gate_tree(sample, options, rng, monitor)

"""forge fits points to a number or to the risk of two classes, and a tree of labels to more."""

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.monitor import Monitor
from treeforge.trees.draft import Draft


def induce(sample: Sample, options: ForgeOptions, rng: np.random.Generator, monitor: Monitor) -> Draft:
    """Gates need JAX and points need SciPy. Each takes longer to load than a small fit, so only one may be."""
    if not options.fits_score(sample):
        from treeforge.inducers.forge.gates import gate_tree

        return gate_tree(sample, options, rng, monitor)
    from treeforge.inducers.forge.points import drafts, search, taught

    if sample.augmented and not sample.is_regression:
        log_odds = search.Search(taught.as_number(sample), options, rng, monitor)
        return taught.as_risk(drafts.number_draft(sample, log_odds, taught.LEAST_GAIN), options.is_plain)
    draft = drafts.number_draft if sample.is_regression else drafts.risk_draft
    return draft(sample, search.Search(sample, options, rng, monitor))

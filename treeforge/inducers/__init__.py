"""The methods that make trees."""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers.de.options import DEODTOptions, DEOptions
from treeforge.inducers.forge.options import ForgeOptions
from treeforge.inducers.gp.options import GPOptions
from treeforge.inducers.monitor import Monitor
from treeforge.inducers.options import Options
from treeforge.inducers.search import cache
from treeforge.trees.draft import Draft


class Inducer(NamedTuple):
    options: type[Options]
    module: str  # holds `induce`; it imports JAX, so it is loaded only when the method runs

    def induce(self, sample: Sample, options: Options, rng: np.random.Generator, monitor: Monitor) -> Draft:
        with cache.healing():
            draft: Draft = import_module(self.module, __name__).induce(sample, options, rng, monitor)
        return draft


INDUCERS = {
    "forge": Inducer(options=ForgeOptions, module=".forge.inducer"),
    "oc1-de": Inducer(options=DEOptions, module=".de.oc1_de"),
    "de-odt": Inducer(options=DEODTOptions, module=".de.de_odt"),
    "gp": Inducer(options=GPOptions, module=".gp.inducer"),
}
DEFAULT = "forge"

"""The methods that make trees. Each module has `Options` and `induce`, and imports JAX only once it runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from treeforge.data.sample import Sample
from treeforge.inducers import forge, gp
from treeforge.inducers.de import de_odt, oc1_de
from treeforge.inducers.options import Options
from treeforge.monitor import Monitor
from treeforge_schemas import Branch, Leaf


class Inducer(NamedTuple):
    options: type[Options]
    induce: Callable[[Sample, Any, np.random.Generator, Monitor], list[Branch | Leaf]]


INDUCERS = {
    "forge": Inducer(forge.Options, forge.induce),
    "oc1-de": Inducer(oc1_de.Options, oc1_de.induce),
    "de-odt": Inducer(de_odt.Options, de_odt.induce),
    "gp": Inducer(gp.Options, gp.induce),
}
DEFAULT = "forge"

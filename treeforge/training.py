"""From a data set to a model. The command line and the estimators both come through here."""

from functools import cache
from typing import Any

import numpy as np
from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from treeforge.data.dataset import Dataset
from treeforge.data.sample import ClassWeight, prepare
from treeforge.files import PathLike
from treeforge.inducers import DEFAULT, INDUCERS
from treeforge.inducers.monitor import Monitor
from treeforge.inducers.options import Options
from treeforge.objectives.classes import Classes
from treeforge.tables import as_dataset
from treeforge.trees.draft import Draft, Node
from treeforge.trees.finishing import document_nodes, finish
from treeforge.trees.privacy import minimised
from treeforge.version import __version__
from treeforge_schemas import Feature, Model, Reading, Training, TreeforgeError, quoted
from treeforge_schemas.features import PLAIN

_libraries = cache(ThreadpoolController)


def options_for(method: str, given: dict[str, Any]) -> Options:
    """A method's options, checked."""
    if method not in INDUCERS:
        raise TreeforgeError(f"There is no method {quoted(method)}. Choose from {', '.join(INDUCERS)}.")
    try:
        return INDUCERS[method].options(**given)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        option = f"{name} (--{name.replace('_', '-')})"
        if first["type"] == "extra_forbidden":
            raise TreeforgeError(f"The method {method} has no option {option}.") from None
        raise TreeforgeError(f"The option {option} cannot be {first['input']!r}. {first['msg']}.") from None


def _with_reading(feature: Feature, reading: Reading) -> Feature:
    """These rows may lack some of the levels that the whole file has, and then need no aliases for them."""
    levels = set(getattr(feature, "levels", ()))
    aliases = {alias: level for alias, level in reading.aliases.items() if level in levels}
    return feature.model_copy(update={"reading": reading.model_copy(update={"aliases": aliases})})


def train(
    data: Dataset | PathLike | tuple[Any, Any],
    method: str = DEFAULT,
    *,
    seed: int = 0,
    class_weight: ClassWeight = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Model:
    """Train one tree. Repeating the call reproduces it, unless a time limit cuts the search short."""
    settings, monitor = options_for(method, options), monitor or Monitor()
    if seed < 0:
        raise TreeforgeError(f"The seed cannot be negative, as {seed} is.")
    data = as_dataset(data)
    monitor.start(settings.time_limit)
    # With several BLAS threads, sums and so trees would depend on the number of cores.
    with _libraries().limit(limits=1, user_api="blas"), np.errstate(under="ignore"):
        sample = prepare(data, class_weight, settings.min_samples_leaf or 0)
        root = Node(sample, Classes())
        if root.pure or not sample.usable or settings.max_leaves == 1:
            draft = Draft(root=root)
        else:
            draft = INDUCERS[method].induce(sample, settings, np.random.default_rng(seed), monitor)
        nodes = document_nodes(finish(draft))
    recorded = settings.model_dump(exclude_none=True)
    if class_weight:
        pairs = [class_weight] if isinstance(class_weight, str) else [f"{k}={v}" for k, v in class_weight.items()]
        recorded["class_weight"] = ", ".join(pairs)
    training = Training(
        method=method,
        options=recorded,
        seed=seed,
        rows=len(data.labels) if data.counts is None else int(data.counts.sum()),
        data_hash=sample.digest,
        treeforge_version=__version__,
    )
    features = [_with_reading(one, data.readings.get(one.name, PLAIN)) for one in sample.features]
    file = {"target_reading": data.target_reading, "headerless_columns": data.headerless_columns}
    return minimised(Model.of(data.target, data.classes, features, nodes, training, None, **file), sample)

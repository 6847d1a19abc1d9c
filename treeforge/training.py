"""From a data set to a model. The command line and the estimators both come through here."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from treeforge.data.dataset import Batch, Dataset, Task
from treeforge.data.sample import ClassWeight, Sample, prepare
from treeforge.files import PathLike
from treeforge.inducers import DEFAULT, INDUCERS
from treeforge.inducers.forge.signs import signs_of
from treeforge.inducers.monitor import Monitor
from treeforge.inducers.options import Options
from treeforge.objectives.classes import Classes
from treeforge.objectives.costs import cost_matrix, regrets
from treeforge.runtime.census import Census
from treeforge.runtime.evaluator import evaluate
from treeforge.runtime.headline import headline
from treeforge.runtime.reasons import importances
from treeforge.tables import as_dataset
from treeforge.trees.draft import Draft, Node, Regression
from treeforge.trees.finishing import document, finished
from treeforge.trees.privacy import minimised
from treeforge.version import __version__
from treeforge_schemas import Feature, Model, Reading, Training, TreeforgeError, counted, quoted
from treeforge_schemas.errors import warn
from treeforge_schemas.features import PLAIN

FLAGS = {"costs": "--cost", "monotonic_cst": "--increasing, --decreasing"}  # where they are not the name with hyphens
IMPORTANCE_CELLS = 1 << 20  # of the first rows, which are a random choice
MARGIN = 4  # standard errors by which a sample may overstate the size of a leaf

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
        option = f"{name} ({FLAGS.get(name) or '--' + name.replace('_', '-')})"
        if first["type"] == "extra_forbidden":
            raise TreeforgeError(f"The method {method} has no option {option}.") from None
        raise TreeforgeError(f"The option {option} cannot be {first['input']!r}. {first['msg']}.") from None


def _with_reading(feature: Feature, reading: Reading) -> Feature:
    """These rows may lack some of the levels that the whole file has, and then need no aliases for them."""
    levels = set(getattr(feature, "levels", ()))
    aliases = {alias: level for alias, level in reading.aliases.items() if level in levels}
    return feature.model_copy(update={"reading": reading.model_copy(update={"aliases": aliases})})


def _draft(sample: Sample, method: str, settings: Options, seed: int, monitor: Monitor) -> Draft:
    settings.check(sample)
    root = Node(sample, Classes())
    can_split = not root.pure and sample.usable and settings.max_leaves != 1
    if can_split or settings.fits_score(sample):
        return INDUCERS[method].induce(sample, settings, np.random.default_rng(seed), monitor)
    return Draft(root=root)


def check_task(data: Dataset, method: str, settings: Options, class_weight: ClassWeight) -> None:
    """Refuse, for a regression, whatever needs classes."""
    if data.classes:
        return
    remedy = "If its values are classes, pass --task classification."
    if method != DEFAULT:
        raise TreeforgeError(
            f"{quoted(data.target)} is a number, and {method} predicts only classes. Use {DEFAULT}. {remedy}"
        )
    if settings.costs or class_weight:
        raise TreeforgeError(f"{quoted(data.target)} is a number, so it takes no costs or class weights. {remedy}")


def _least_leaf(data: Dataset, settings: Options, attempt: int) -> float:
    """In a sample of a file, a leaf needs its share of the rows, and a margin that grows with each attempt."""
    rows = (settings.min_samples_leaf or 0) * data.share
    return rows if data.share == 1 else rows + attempt * min(rows, MARGIN * math.sqrt(rows))


def _sample(data: Dataset, settings: Options, class_weight: ClassWeight, attempt: int) -> Sample:
    """A teacher's new rows hold only values that the real ones do, so the same features describe both."""
    costs = regrets(cost_matrix(data.classes, settings.costs)) if settings.costs else None
    sample = prepare(data, class_weight, _least_leaf(data, settings, attempt), costs)
    if not data.augmented:
        return sample
    augmented = _sample(data.augmented, settings, class_weight, attempt)
    return replace(sample, augmented=replace(augmented, features=sample.features))


def _measured(model: Model, sample: Sample, census: Census | None) -> dict[str, Any]:
    """What the record of training says about a model that reads the sample's columns as they are."""
    found: dict[str, Any] = {}
    if census:
        found = {"rows": round(census.rows), "figures": census.figures(model)}
    elif not sample.augmented:  # whose targets are a teacher's
        actual = sample.labels.astype(float) if sample.targets is None else sample.targets
        found["figures"] = headline(evaluate(model, sample.columns), actual, sample.multiplicity)
    if model.scored and model.used_features:
        rows = slice(IMPORTANCE_CELLS // len(sample.features))
        found["importances"] = importances(model, sample.columns[:, rows], sample.multiplicity[rows])
    return found


def _about_wild_rows(data: Dataset, rows: int, found: Regression) -> str:
    return (
        f"In {counted(rows, 'row')}, {quoted(data.target)} lies far from its other values, and no column "
        f"explains why. Such rows do not steer the model, which predicts from {found.low:,.6g} to {found.high:,.6g}. "
        "If they are real and belong in the mean, pass --keep-wild, or keep_wild=True in Python."
    )


def _with_named_signs(options: dict[str, Any], sample: Sample) -> dict[str, Any]:
    """Monotone constraints as the command line gives them, whatever form they came in."""
    signs = signs_of(options.pop("monotonic_cst", None), sample)
    for option, sign in ("increasing", 1), ("decreasing", -1):
        if names := [feature.name for feature, own in zip(sample.features, signs, strict=True) if own == sign]:
            options[option] = names
    return options


def _recorded(value: Any) -> Any:
    """An option as a model records it: a mapping or a list becomes text."""
    if isinstance(value, Mapping):
        keys = (":".join(map(str, key)) if isinstance(key, tuple) else key for key in value)
        return ", ".join(f"{key}={entry:.15g}" for key, entry in zip(keys, value.values(), strict=True))
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def _record(data: Dataset, draft: Draft, method: str, settings: Options, seed: int, weights: ClassWeight) -> Training:
    given = settings.model_dump(exclude_none=True, exclude={"keep_wild"} if data.classes else None)
    given = _with_named_signs(given | ({"class_weight": weights} if weights else {}), draft.root.sample)
    wild_rows = draft.regression.wild_rows / data.share if draft.regression else 0
    return Training(
        method=method,
        options={name: _recorded(value) for name, value in given.items()},
        seed=seed,
        rows=len(data.labels) if data.counts is None else round(data.counts.sum()),
        data_hash=draft.root.sample.digest,
        wild_rows=max(round(wild_rows), int(wild_rows > 0)),
        treeforge_version=__version__,
    )


def _model(data: Dataset, draft: Draft, training: Training, census: Census | None = None) -> Model:
    sample, (nodes, output) = draft.root.sample, document(draft, census)
    if census or not data.reread:  # otherwise this model serves only to take the census
        bare = Model.of(data.target, data.classes, sample.features, nodes, training, output)
        training = training.model_copy(update=_measured(bare, sample, census))
    features = [_with_reading(one, data.readings.get(one.name, PLAIN)) for one in sample.features]
    file = {"target_reading": data.target_reading, "headerless_columns": data.headerless_columns}
    return minimised(Model.of(data.target, data.classes, features, nodes, training, output, **file), sample)


def _census(model: Model, batches: Iterator[Batch], monitor: Monitor) -> Census:
    census = Census(model)
    for batch in batches:
        census.add(batch)
        monitor.counted(batch.done)
    return census


def _fills_its_leaves(model: Model, least: int | None) -> bool:
    return model.n_leaves == 1 or all(sum(leaf.counts) >= (least or 0) for leaf in model.leaves.values())


def train(
    data: Dataset | PathLike | tuple[Any, Any],
    method: str = DEFAULT,
    *,
    task: Task | None = None,
    seed: int = 0,
    class_weight: ClassWeight = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Model:
    """Train one tree. Repeating the call reproduces it, unless a time limit cuts the search short.

    A target with many different numbers is a regression's, unless `task` says otherwise.
    """
    settings, monitor = options_for(method, options), monitor or Monitor()
    if seed < 0:
        raise TreeforgeError(f"The seed cannot be negative, as {seed} is.")
    data = as_dataset(data, task, sample=True, on_progress=monitor.sampled)
    check_task(data, method, settings, class_weight)
    # With several BLAS threads, sums and so trees would depend on the number of cores.
    with _libraries().limit(limits=1, user_api="blas"), np.errstate(under="ignore"):
        for attempt in count(1):
            monitor.start(settings.time_limit, reads_twice=data.reread is not None)
            draft = finished(_draft(_sample(data, settings, class_weight, attempt), method, settings, seed, monitor))
            model = _model(data, draft, record := _record(data, draft, method, settings, seed, class_weight))
            if data.reread:
                model = _model(data, draft, record, _census(model, data.reread(model), monitor))
            if not data.reread or _fills_its_leaves(model, settings.min_samples_leaf):
                break
    if draft.regression and record.wild_rows:
        warn(_about_wild_rows(data, record.wild_rows, draft.regression))
    return model

"""Cross-validated accuracy against size."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from treeforge.data.sample import ClassWeight
from treeforge.evaluation.contenders import Contender
from treeforge.evaluation.validation import Plan, cross_validate, require_all, summarise
from treeforge.inducers import DEFAULT
from treeforge.tables import as_dataset
from treeforge.training import options_for

USUAL_CAPS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


def frontier(
    data: Any,
    leaves: Sequence[int] | None = None,
    method: str = DEFAULT,
    *,
    class_weight: ClassWeight = None,
    on_progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> list[dict[str, Any]]:
    """One point for each cap on leaves. Without `leaves`, the caps rise until no fold's tree reaches one.

    `options` are the method's, and the fields of `Plan`. Training with a point's `max_leaves` gives its model.
    """
    plan = Plan(**{field.name: options.pop(field.name) for field in fields(Plan) if field.name in options})
    most = options_for(method, options).max_leaves
    caps = sorted({min(cap, most or cap) for cap in leaves or USUAL_CAPS})
    options_for(method, options | {"max_leaves": caps[0]})
    sets, points = {"data": as_dataset(data)}, []
    for done, cap in enumerate(caps, 1):
        contender = Contender(method, method, options | {"max_leaves": cap}, class_weight)
        fits = require_all(cross_validate(sets, [contender], plan))
        points.append({"max_leaves": cap, **summarise(fits)})
        on_progress(done / len(caps))
        if not leaves and all((fit.scores["leaves"] or 0) < cap for fit in fits if fit.scores):
            break
    return points

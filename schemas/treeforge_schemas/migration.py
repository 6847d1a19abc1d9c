"""Documents of older format versions, rewritten as the next version. Each step works on plain JSON values."""

import math
from contextlib import suppress
from typing import Any

from treeforge_schemas.float32 import to_float32

Json = dict[str, Any]


def as_version_1_wrote_it(old: Json) -> Json:
    """With the fields that were optional filled in, as they were for the hash."""
    training = dict(old["training"])
    last: Json = {"missing_marks": [], "units": {}, "treeforge_version": None}
    last = {key: training.pop(key, default) for key, default in last.items()}
    first = {"format": None, "version": None, "task": None, "inputs": "float32"}
    return first | old | {"training": training | last}


def from_version_1(old: Json) -> Json:
    """Version 1 had only leaf probabilities, chose the likeliest class, and kept the reading under `training`."""
    training = dict(old["training"])
    marks, units = training.pop("missing_marks"), training.pop("units")

    def feature(one: Json) -> Json:
        numeric = {"unit": units.get(one["name"]), "missing_numbers": numbers_among(marks)}
        return one | {"reading": {"missing_marks": marks} | (numeric if one["kind"] == "numeric" else {})}

    def node(one: Json) -> Json:
        if one["kind"] != "leaf":
            return one
        probabilities = list(map(to_float32, one["probabilities"]))
        return one | {"label": probabilities.index(max(probabilities))}

    return old | {
        "version": 2,
        "output": {"kind": "probabilities"},
        "target_reading": {"missing_marks": marks},
        "features": [feature(one) for one in old["features"]],
        "nodes": [node(one) for one in old["nodes"]],
        "training": training,
    }


def numbers_among(marks: list[str]) -> list[float]:
    numbers = []
    for mark in marks:
        with suppress(ValueError):
            numbers.append(float(mark))
    return [number for number in numbers if math.isfinite(to_float32(number))]

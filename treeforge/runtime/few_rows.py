"""Read a few rows whose cells need no interpreting. The full reader would take twenty times as long as the model."""

import math
from collections.abc import Mapping
from typing import Any

from treeforge.runtime.evaluator import FEW_ROWS
from treeforge_schemas import Feature, Model


def plain_rows(model: Model, data: Any) -> list[list[float]] | None:
    """[rows, features], from one mapping or a short pandas frame. None leaves the data to the full reader."""
    rows = []
    for record in _records(data):
        row = [math.nan] * len(model.features)
        for i in model.used_features:
            if (value := _value(feature := model.features[i], record.get(feature.name))) is None:
                return None
            row[i] = value
        rows.append(row)
    return rows or None


def _records(data: Any) -> list[Mapping[Any, Any]]:
    if isinstance(data, Mapping):
        return [data] if all(type(cell) in (int, float, str) for cell in data.values()) else []
    if hasattr(data, "iloc") and data.ndim == 2 and len(data) <= FEW_ROWS and data.columns.is_unique:
        names = data.columns.tolist()
        return [dict(zip(names, cells, strict=True)) for cells in data.to_numpy(object).tolist()]
    return []


def _value(feature: Feature, cell: Any) -> float | None:
    """Of a number in a column without marks, or of a known level."""
    if feature.kind == "categorical":
        return feature.code(cell) if type(cell) is str else None
    is_number = type(cell) is float or (type(cell) is int and abs(cell) < 2**53)
    return float(cell) if is_number and feature.reading.takes_plain_numbers else None

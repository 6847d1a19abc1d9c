"""Read a table by a model's column types, never by guessing."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from treeforge.data.arrays import Floats, recode
from treeforge.tables import numbers
from treeforge.tables.categories import Categories, read_categories, typed_labels
from treeforge.tables.table import Table, folded
from treeforge_schemas import CategoricalFeature, Model, TreeforgeError, counted
from treeforge_schemas.migration import _numbers_among as numbers_among


def align(table: Table, model: Model) -> None:
    """Name the columns that can only be matched by position, and add the model's own missing marks."""
    table.format = replace(table.format, missing=[*table.format.missing, *model.target_reading.missing_marks])
    names, width = [feature.name for feature in model.features], len(table.names)
    from_array = names == [f"x{i}" for i in range(len(names))] and not set(names) & set(table.names)
    if (table.in_memory and all(table.unnamed)) or (from_array and (table.in_memory or all(table.unnamed))):
        if width != len(names) and (table.in_memory or width != len(names) + 1):
            raise TreeforgeError(f"{table.source} has {counted(width, 'column')}, but the model has {len(names)}.")
        table.names = [*names, model.target][:width]
    elif all(table.unnamed) and all(re.fullmatch(r"column_\d+", name) for name in [*names, model.target]):
        *used, target = (int(name.removeprefix("column_")) for name in [*names, model.target])
        if width == max(used) - 1 and target < max(used):  # the training file's columns, less the target
            table.names = [f"column_{i}" for i in range(1, width + 2) if i != target]
        elif width < max(used):
            raise TreeforgeError(f"{table.source} has no header, so it needs all the columns of the training file.")


def _position(table: Table, model: Model, name: str) -> int:
    """Another case will do, unless the model has another column by that name."""
    index = table.find(name)
    if table.names[index] != name and any(feature.name == table.names[index] for feature in model.features):
        raise TreeforgeError(f'{table.source} has no column "{name}".')
    return index


def inputs_for(table: Table, model: Model, unseen: Counter[str] | None = None) -> Floats:
    """[features, rows], filled where the tree reads it. `unseen` counts new categories, by column."""
    columns = np.empty((len(model.features), len(table)), np.float64 if model.takes_doubles else np.float32)
    for i in model.used_features:
        feature, reading = model.features[i], model.features[i].reading
        index = _position(table, model, feature.name)
        if isinstance(feature, CategoricalFeature):
            found = read_categories(table, index, feature.codes)
            columns[i] = recode(found.codes, _codes(table, index, found, feature.codes))
            if unseen is not None:
                unseen[feature.name] += int((np.isnan(columns[i]) & ~np.isnan(found.codes)).sum())
        else:
            # Numbers that mean missing stay as they are, for the model and its exports to recognise.
            kept = [mark for mark in table.format.missing if not {*numbers_among([mark])} & {*reading.missing_numbers}]
            raw = replace(table, format=replace(table.format, missing=kept))
            with np.errstate(over="ignore"):
                columns[i] = numbers.settle(raw, index, numbers.read(raw, index, reading.unit or ""))
    return columns


def _codes(table: Table, index: int, found: Categories, codes: dict[Any, int]) -> list[float]:
    """Text matches a level exactly, and stored numbers and booleans match by value. So do TRUE and 1.0 as text.

    In a text file, a word in another case will do if only one level fits.
    """
    stored = numbers.is_numeric(table.columns[index])
    texts = [] if table.typed else [key for key in codes if isinstance(key, str)]
    spellings = Counter(map(folded, texts))
    loose = {folded(text): codes[text] for text in texts if spellings[folded(text)] == 1 and len(text) > 1}

    def value(text: str) -> Any:
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        return float(text) if stored or re.fullmatch(r"-?\d+\.\d+", text) else text

    return [
        codes[text] if text in codes else codes.get(value(text), loose.get(folded(text), np.nan))
        for text in found.levels
    ]


def labels_for(table: Table, model: Model, target: str | None = None) -> tuple[list[Any], Floats]:
    """The model's classes, then any others in the table; and each row's position among them, NaN without a label."""
    if not model.classes:
        raise TreeforgeError("This model predicts a number, so it has no classes to compare with labels.")
    spelled = {str(label): label for label in model.classes}
    found = read_categories(table, table.find(target or model.target), spelled)
    lower = Counter(map(folded, spelled))
    spelled = {folded(text): label for text, label in spelled.items() if lower[folded(text)] == 1} | spelled
    typed = [text if isinstance(model.classes[0], str) else typed_labels([text])[0] for text in found.levels]
    labels = [spelled.get(str(label), spelled.get(folded(str(label)), label)) for label in typed]
    position = {label: i for i, label in enumerate(dict.fromkeys([*model.classes, *labels]))}
    return list(position), recode(found.codes, [position[label] for label in labels])

"""Read tables as a model's training file was read. A cell that contradicts the stored reading is an error."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, input_type, recode
from treeforge.tables import notices
from treeforge.tables.categories import read_categories, tidied, typed_labels
from treeforge.tables.cells import Distinct, as_text, is_numeric, is_readable, is_text
from treeforge.tables.labels import numbers_of
from treeforge.tables.measures import completed
from treeforge.tables.numbers import NumberCells
from treeforge.tables.table import Expectation, Table, folded
from treeforge_schemas import CategoricalFeature, Model, NumericFeature, TreeforgeError, counted, quoted

RARE_MARGIN = 2  # unknown categories are reported once they are this many times as frequent as in training


def expectation(model: Model) -> Expectation:
    categories = (feature for feature in model.features if isinstance(feature, CategoricalFeature))
    return Expectation(
        names=[*(feature.name for feature in model.features), model.target],
        levels={*(level for feature in categories for level in feature.levels), *map(str, model.classes)},
        marks={mark for feature in model.features for mark in feature.reading.missing_marks},
        headerless=model.headerless_columns is not None,
    )


class Matcher:
    """Reads the parts of one table, one after another."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows = model, 0
        self.readings = {i: model.features[i].reading for i in model.used_features}
        self.unknown: Counter[int] = Counter()
        self.skipped: list[str] = []

    def inputs(self, table: Table) -> Floats:
        """[features, rows], filled where the tree reads it."""
        _name_by_position(table, self.model)
        self.rows, self.skipped = self.rows + len(table), self.skipped + table.skipped
        inputs = np.empty((len(self.model.features), len(table)), input_type(self.model))
        for i in self.model.used_features:
            feature, index = self.model.features[i], self._position(table, i)
            if not is_readable(table.columns[index]):
                raise TreeforgeError(f"{table.source}, column {quoted(feature.name)} holds neither numbers nor text.")
            with np.errstate(over="ignore"):
                numeric = isinstance(feature, NumericFeature)
                inputs[i] = self._numbers(table, index, i) if numeric else self._codes(table, index, i)
        return inputs

    def raw_categories(self, table: Table) -> dict[int, NDArray[Any]]:
        """The cells of each column of categories that the tree reads, as an application would hand them over."""
        cells = {}
        for i in self.model.used_features:
            if self.model.features[i].kind == "categorical":
                column = table.columns[self._position(table, i)]
                by_value = column.type in (pa.bool_(), pa.int64(), pa.float64())
                cells[i] = np.array((column if by_value else as_text(column)).to_pylist(), object)
        return cells

    def notices(self) -> Iterator[str]:
        yield from notices.skipped(self.skipped)
        yield from self.about_unknown("training")

    def about_unknown(self, seen_in: str) -> Iterator[str]:
        for i, count in self.unknown.items():
            feature = self.model.features[i]
            if count > RARE_MARGIN * (rare := getattr(feature, "rare_share", 0)) * self.rows:
                what = f"a category {'rare or ' * bool(rare)}unseen in {seen_in}"
                yield f"Column {quoted(feature.name)}: {counted(count, 'row')} had {what}, read as missing."

    def _position(self, table: Table, feature: int) -> int:
        """Another case will do, unless the model has another column by that name."""
        index = table.find(name := self.model.features[feature].name)
        if table.names[index] != name and any(other.name == table.names[index] for other in self.model.features):
            raise TreeforgeError(f"{table.source} has no column {quoted(name)}.")
        return index

    def _numbers(self, table: Table, index: int, feature: int) -> Floats:
        cells = NumberCells(table, index, self.readings[feature].missing_marks)
        self.readings[feature] = reading = completed(self.readings[feature], cells)
        values = cells.read(reading)
        trained = self.model.features[feature]
        if reading.unit == "%" and isinstance(trained, NumericFeature):  # past 100%, a fraction exceeds 1
            low, high = (end * (trained.scale or 1) + (trained.offset or 0) for end in (trained.min, trained.max))
            cells.check_percent(values, largest_fraction=min(high / 100, low))
        return values

    def _codes(self, table: Table, index: int, i: int) -> Floats:
        """Stored text matches one of a level's spellings, and stored numbers and booleans by value, as in exports.

        A file or sheet may also pad a cell with other blanks than spaces, decompose its accents, or write 1.0 for 1.
        """
        feature, column = self.model.features[i], table.columns[index]
        assert isinstance(feature, CategoricalFeature)
        marks, codes = {*table.format.marks, *feature.reading.missing_marks}, feature.codes
        distinct, rows = Distinct.of(column)
        texts = distinct.to_pylist()

        def code(text: str) -> float:
            if (known := feature.code(text)) is not None:
                return known
            if table.typed_in and (text := tidied(text)) in codes:
                return codes[text]
            if text in ("True", "False") and not is_text(column):
                return codes.get(text == "True", np.nan)
            by_value = (is_numeric(column) and text) or (table.typed_in and re.fullmatch(r"-?\d+\.\d+", text))
            return codes.get(float(text), np.nan) if by_value else np.nan

        found = np.array([code(text) for text in texts], np.float32)
        unknown = np.isnan(found) & np.array([text.strip() not in marks for text in texts], bool)
        self.unknown[i] += int(np.count_nonzero(unknown[rows]))
        return found[rows]


def _name_by_position(table: Table, model: Model) -> None:
    """Name the columns of an array, or of a file without a header."""
    names, width = [feature.name for feature in model.features], len(table.names)
    from_array = names == [f"x{i}" for i in range(len(names))] and not set(names) & set(table.names)
    if (table.in_memory and all(table.unnamed)) or (from_array and (table.in_memory or all(table.unnamed))):
        if width != len(names) and (table.in_memory or width != len(names) + 1):
            raise TreeforgeError(f"{table.source} has {counted(width, 'column')}, but the model has {len(names)}.")
        table.names = [*names, model.target][:width]
    elif all(table.unnamed) and model.headerless_columns:
        table.names = _headerless_names(table, model, model.headerless_columns)


def _headerless_names(table: Table, model: Model, trained: int) -> list[str]:
    """The file has the training file's columns, with or without the target. Empty ones may follow."""
    name_at = {feature.reading.position: feature.name for feature in model.features}
    name_at[target := model.target_reading.position] = model.target
    width = len(table.names)
    lacks_target = width == trained - 1
    if width < trained - 1 or (width > trained and any(c.null_count < len(c) for c in table.columns[trained:])):
        raise TreeforgeError(
            f"{table.source} has no header, so it needs the {trained} columns of the training file, or all but the "
            f"target. It has {width}."
        )
    positions = [position for position in range(width + lacks_target) if not (lacks_target and position == target)]
    return [name_at.get(position, f"column_{position + 1}") for position in positions]


def numbers_for(table: Table, model: Model, target: str | None = None) -> Floats:
    """A regression's targets, read as in training; NaN where a row has none."""
    cells = NumberCells(table, table.find(target or model.target), model.target_reading.missing_marks)
    return numbers_of(cells, completed(model.target_reading, cells))


def labels_for(table: Table, model: Model, target: str | None = None) -> tuple[list[Any], Floats]:
    """The model's classes, then any others in the table; and each row's position among them, NaN without a label."""
    spelled = {str(label): label for label in model.classes}
    spelled = {tidied(text): label for text, label in spelled.items()} | spelled
    found = read_categories(table, table.find(target or model.target), spelled, model.target_reading.missing_marks)
    alike = Counter(folded(str(label)) for label in model.classes)
    spelled = {folded(text): label for text, label in spelled.items() if alike[folded(text)] == 1} | spelled
    typed = [text if isinstance(model.classes[0], str) else typed_labels([text])[0] for text in found.levels]
    labels = [spelled.get(str(label), spelled.get(folded(str(label)), label)) for label in typed]
    position = {label: i for i, label in enumerate(dict.fromkeys([*model.classes, *labels]))}
    return list(position), recode(found.codes, [position[label] for label in labels])

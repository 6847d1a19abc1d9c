"""Data that is already in memory: pandas, polars and Arrow frames, NumPy arrays and lists of rows."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treeforge.data.arrays import Ints
from treeforge.data.dataset import Dataset
from treeforge.tables.inference import check_levels, infer
from treeforge.tables.selection import check_names
from treeforge.tables.table import Column, Table
from treeforge_schemas import TreeforgeError, limits


def to_table(data: Any) -> Table:
    """Columns without text names, as in arrays, are left unnamed."""
    if isinstance(data, Mapping):
        data = {name: cells if np.ndim(cells) else [cells] for name, cells in data.items()}
        names, columns = list(data), [_column(cells) for cells in data.values()]
        if len(set(map(len, columns))) > 1:
            raise TreeforgeError("The columns of X differ in length.")
    elif hasattr(data, "iloc") and data.ndim == 2:
        names, columns = list(data.columns), [_column(cells) for _, cells in data.items()]
    elif hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__"):
        frame = pa.table(data)
        names, columns = frame.column_names, frame.columns
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        return to_table({name: [row.get(name) for row in data] for name in {k: 0 for row in data for k in row}})
    else:
        rows = np.asarray(data, object if isinstance(data, list | tuple) else None)
        if rows.ndim != 2:
            raise TreeforgeError("X must have rows and columns. Reshape your data: for one row, pass [row].")
        names, columns = [None] * rows.shape[1], [_column(cells) for cells in rows.T]
    if not any(isinstance(name, str) for name in names):
        names = [""] * len(names)
    return Table("X", [str(name) for name in names], columns, in_memory=True)


def _column(cells: Any) -> Column:
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # a mix of types, which is read as text
        column = pa.array([_text(cell) for cell in cells], pa.string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _text(cell: Any) -> str | None:
    if isinstance(cell, str | Real | np.bool_):
        return str(cell) if cell == cell else None
    if cell is None or str(cell) in ("<NA>", "NaT"):
        return None
    raise TypeError(f"Each cell of the X argument must be a string or a number, not {type(cell).__name__}.")


def to_labels(y: Any) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position among them."""
    y = np.asarray(y)
    if y.dtype.kind in "Of" and _column(y.ravel()).null_count:
        raise TreeforgeError("Input y contains NaN or None. Leave out the rows that have no label.")
    try:
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError:
        raise TreeforgeError("y mixes labels of different types. Make them all text or all numbers.") from None
    return classes, labels


def as_classes(values: NDArray[Any]) -> list[Any]:
    """Labels as a model holds them: booleans, integers, or else text."""
    if len(values) > limits.CLASSES:
        raise TreeforgeError(f"y has {len(values):,} classes, and the limit is {limits.CLASSES:,}.")
    if all(isinstance(value, bool | np.bool_) for value in values):
        return [bool(value) for value in values]
    if all(isinstance(value, Real) and value == int(value) and abs(int(value)) < 2**63 for value in values):  # type: ignore[call-overload]
        return [int(value) for value in values]
    if not all(0 < len(str(value)) <= limits.NAME_LENGTH for value in values):
        raise TreeforgeError(f"Every label in y needs from 1 to {limits.NAME_LENGTH:,} characters.")
    return [str(value) for value in values]


def to_dataset(data: Any, classes: NDArray[Any], labels: Ints, weights: Any = None, target: Any = None) -> Dataset:
    """Every column stays a feature, so that positions match. Dates, identifiers and free text are never read."""
    table = to_table(data)
    if not len(table) or not table.names or labels.shape != (len(table),):
        raise TreeforgeError("X needs at least one row and one column, and y one label for each row.")
    if all(table.unnamed):
        table.names = [f"x{i}" for i in range(len(table.names))]
    check_names(table)
    columns, levels = np.empty((len(table.names), len(table)), np.float32), []
    for i in range(len(table.names)):
        values, found, flaw, _ = infer(table, i)
        columns[i], found = (np.nan, []) if flaw and found is not None else (values, found)
        check_levels(table, i, found or [])
        levels.append(found)
    weights = np.asarray(1.0 if weights is None else weights, float)
    if weights.shape not in ((), labels.shape) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise TreeforgeError("sample_weight needs one finite number of 0 or more for each row.")
    name = target if isinstance(target, str) and target else "y"
    return Dataset(table.names, levels, columns, name, as_classes(classes), labels, weights * np.ones(len(labels)))

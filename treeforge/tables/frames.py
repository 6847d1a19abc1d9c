"""Data that is already in memory: pandas, polars and Arrow frames, NumPy arrays and lists of rows."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treeforge.data.arrays import Floats, Ints
from treeforge.data.dataset import Dataset, Task
from treeforge.tables import notices
from treeforge.tables.cells import is_readable
from treeforge.tables.labels import Target, looks_continuous, read_numbers
from treeforge.tables.selection import Roles, check_names, read_features
from treeforge.tables.table import Column, Format, Table
from treeforge_schemas import Reading, TreeforgeError, limits
from treeforge_schemas.errors import warn

READING_OPTIONS = ("keep", "categorical", "missing", "not_missing")
NO_ROLES, PLAIN_FORMAT = Roles(), Format()


def texts(given: Any) -> list[str]:
    """An option that takes several texts, from one value or many."""
    return [] if given is None else [str(one) for one in ([given] if isinstance(given, str | Real) else given)]


def reading_options(options: dict[str, Any]) -> tuple[Roles, Format]:
    """They are taken out of `options`, where each may be absent, None, a value or several."""
    given = {name: options.pop(name, None) for name in READING_OPTIONS}
    roles = Roles(keep=texts(given["keep"]), categorical=texts(given["categorical"]))
    return roles, Format(missing=texts(given["missing"]), not_missing=texts(given["not_missing"]))


def listed_rows(data: Any) -> Any:
    """A list of rows as an array; of objects if it has text, which would otherwise turn None and NaN to text too."""
    if not isinstance(data, list | tuple):
        return data
    return np.asarray(data, object if np.asarray(data).dtype.kind == "U" else None)


def unmasked(data: Any) -> Any:
    """A masked array's hidden cells are missing."""
    if not isinstance(data, np.ma.MaskedArray):
        return data
    return np.where(np.ma.getmaskarray(data), np.nan if data.dtype.kind in "fiub" else None, data.data)  # type: ignore[arg-type]


def to_table(data: Any) -> Table:
    """Columns without text names, as in arrays, are left unnamed."""
    if isinstance(data, Mapping):
        names, columns = list(data), [unmasked(cells) if np.ndim(cells) else [cells] for cells in data.values()]
        if len(set(map(len, columns))) > 1:
            raise TreeforgeError("The columns of X differ in length.")
    elif hasattr(data, "iloc") and data.ndim == 2:
        names, columns = list(data.columns), [cells for _, cells in data.items()]
    elif hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__"):
        try:
            frame = pa.table(data)
        except pa.ArrowException as error:
            raise TreeforgeError(f"X has a column of a type that Arrow cannot take: {error}") from None
        names, columns = frame.column_names, frame.columns
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        return to_table({name: [row.get(name) for row in data] for name in {k: 0 for row in data for k in row}})
    else:
        rows = np.asarray(unmasked(data), object if isinstance(data, list | tuple) else None)
        if rows.ndim != 2:
            raise TreeforgeError("X must have rows and columns. Reshape your data: for one row, pass [row].")
        names, columns = [None] * rows.shape[1], list(rows.T)
    if not any(isinstance(name, str) for name in names):
        names = [""] * len(names)
    converted = [_column(cells) for cells in columns]
    stored = {i: numbers for i, (_, numbers) in enumerate(converted) if numbers is not None}
    return Table("X", list(map(str, names)), [column for column, _ in converted], in_memory=True, stored=stored)


def _column(cells: Any) -> tuple[Column, Floats | None]:
    """An Arrow column; and where types are mixed, so that it is one of text, the numbers among the cells."""
    if isinstance(cells, pa.ChunkedArray):
        return cells, None
    try:
        column = pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        numbers = [_number(cell) for cell in cells]
        return pa.chunked_array([[_text(cell) for cell in cells]], pa.string()), np.array(numbers)
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_dictionary(column.type) and not is_readable(column):  # such as the intervals of pandas.cut
        return pa.chunked_array([[_text(cell) for cell in cells]], pa.string()).dictionary_encode(), None
    return column, None


def _number(cell: Any) -> float:
    """NaN unless it is one. Python's integers have no bounds, and one beyond a double's is infinite."""
    if not isinstance(cell, Real) or isinstance(cell, bool):
        return math.nan
    try:
        return float(cell)
    except OverflowError:
        return -math.inf if cell < 0 else math.inf


def _text(cell: Any) -> str | None:
    if isinstance(cell, Mapping):
        raise TypeError(f"Each cell of the X argument must be a string or a number, not {type(cell).__name__}.")
    return None if cell is None or str(cell) in ("nan", "<NA>", "NaT") else str(cell)


def is_categorical(y: Any) -> bool:
    return str(getattr(y, "dtype", "")).lower().startswith("categor")


def _is_continuous(y: NDArray[Any]) -> bool:
    if y.dtype.kind not in "iuf":
        return False
    distinct, sizes = np.unique(y[np.isfinite(y)], return_counts=True)
    return len(distinct) > 0 and looks_continuous(distinct.astype(float), sizes.astype(float))


def to_target(y: Any, task: Task | None = None) -> Target:
    """Without a `task`, many different numbers are a regression's."""
    if task == "regression" or (task is None and not is_categorical(y) and _is_continuous(np.asarray(unmasked(y)))):
        return to_numbers(y)
    classes, labels = to_labels(y, declared=True)
    return Target(as_classes(classes), labels)


def to_numbers(y: Any) -> Target:
    if np.ndim(y) != 1:
        raise TreeforgeError("y needs one number for each row.")
    table = to_table({"y": np.asarray(unmasked(y))})
    table.source = "y"
    numbers, _ = read_numbers(table, 0)
    if np.isnan(numbers).any():
        raise TreeforgeError("Input y contains NaN or None. Leave out the rows that have no target.")
    return Target.of_numbers(numbers, "y")


def to_labels(y: Any, declared: bool = False) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position among them. Many numbers are classes only if `declared` so."""
    declared, y = declared or is_categorical(y), np.asarray(unmasked(y))
    if y.dtype.kind in "Of" and _column(y.ravel())[0].null_count:
        raise TreeforgeError("Input y contains NaN or None. Leave out the rows that have no label.")
    try:
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError:
        raise TreeforgeError("y mixes labels of different types. Make them all text or all numbers.") from None
    if not declared and _is_continuous(y):
        raise TreeforgeError(
            f"Unknown label type: y looks continuous, with {len(classes):,} different numbers. To predict a number, "
            "use ForgeRegressor. If they are classes, pass them as text."
        )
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


def to_dataset(
    data: Any,
    target: Target,
    weights: Any = None,
    counts: Any = None,
    name: Any = None,
    roles: Roles = NO_ROLES,
    form: Format = PLAIN_FORMAT,
) -> Dataset:
    """A column that a file would leave out stays a feature, so that positions match, but it is empty."""
    table = to_table(data)
    if not len(table) or not table.names or target.labels.shape != (len(table),):
        raise TreeforgeError("X needs at least one row and one column, and y one label for each row.")
    if all(table.unnamed):
        table.names = [f"x{i}" for i in range(len(table.names))]
    check_names(table)
    table.format = form
    table.counts = None if counts is None else _amounts(counts, len(table), "counts", whole=True)
    columns = read_features(table, range(len(table.names)), roles).values()
    empty = np.full(len(table), np.nan, np.float32)
    dataset = Dataset(
        names=table.names,
        levels=[[] if column.flaw and column.levels is not None else column.levels for column in columns],
        columns=np.stack([empty if column.flaw else column.values for column in columns]),
        target=name if isinstance(name, str) and name else "y",
        **target._asdict(),
        weights=_amounts(1.0 if weights is None else weights, len(table), "sample_weight"),
        counts=table.counts,
        readings={name: column.reading for name, column in zip(table.names, columns, strict=True) if not column.flaw},
        target_reading=Reading(missing_marks=list(form.missing)),
    )
    flaws = {name: column.flaw for name, column in zip(table.names, columns, strict=True) if column.flaw}
    if all(table.unnamed):  # nothing is lost with these, and arrays often have them
        flaws = {name: flaw for name, flaw in flaws.items() if flaw not in ("constant", "empty")}
    for note in (*([notices.left_out(table, flaws)] if flaws else []), *notices.about_columns(table, dataset)):
        warn(note)
    return dataset


def _amounts(given: Any, rows: int, name: str, whole: bool = False) -> Floats:
    amounts = np.asarray(given, float)
    valid = amounts.shape in ((), (rows,)) and (np.isfinite(amounts) & (amounts >= 0)).all()
    if not valid or (whole and (amounts % 1).any()):
        raise TreeforgeError(f"{name} needs one {'whole' if whole else 'finite'} number of 0 or more for each row.")
    return np.full(rows, amounts)

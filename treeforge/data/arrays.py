"""The kinds of NumPy array that every layer passes around, and how columns get into them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeforge_schemas import Model, Reading

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def recode(codes: Floats, new: Any) -> Floats:
    """Look each code up in `new`; NaN stays NaN."""
    table = np.append(np.asarray(new, np.float32), np.float32("nan"))
    result: Floats = table[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return result


def input_type(model: Model) -> type[np.floating[Any]]:
    return np.float64 if model.takes_doubles else np.float32


def narrow(inputs: Floats, reading: Reading) -> Floats:
    """Numbers as float32, counted from their origin, with NaN for those that mean missing."""
    with np.errstate(over="ignore"):  # what is too large becomes infinite
        x = np.asarray(inputs.astype(float) - reading.origin if reading.origin else inputs, np.float32)
    return np.where(np.isin(x, reading.missing_values), np.nan, x) if reading.missing_numbers else x


def tally(codes: Ints, weights: Floats | None, size: int = 0) -> Floats:
    """The weight of the rows that have each code, or their number."""
    return np.bincount(codes, weights, size).astype(float)

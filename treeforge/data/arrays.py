"""The kinds of NumPy array that every layer passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def recode(codes: Floats, new: Any) -> Floats:
    """Look each code up in `new`; NaN stays NaN."""
    table = np.append(np.asarray(new, np.float32), np.float32("nan"))
    result: Floats = table[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return result

"""The rows whose answer a quantized model cannot vouch for, because a value lay past the range of its codes."""

import numpy as np

from treeforge.data.arrays import Floats, Mask
from treeforge.runtime.contract import values
from treeforge.runtime.evaluator import visits
from treeforge_schemas import Model, counted, int16


def saturated(model: Model, inputs: Floats) -> Mask:
    """The rows whose leaf or score saturation could have changed, as `NAME_saturated` finds them in C.

    `inputs` is [features, rows]. A model that is not quantized has no such row.
    """
    doubtful = np.zeros(inputs.shape[1], bool)
    if not model.quantized:
        return doubtful
    codes = values(model, inputs)
    suspects = np.flatnonzero((abs(codes) == int16.MOST).any(axis=0))
    codes = codes[:, suspects]
    for index, rows in visits(model, codes):
        for end in ends_at(model, index):
            doubtful[suspects[rows]] |= codes[end.feature, rows] == end.code
    return doubtful


def ends_at(model: Model, index: int) -> set[int16.End]:
    """The ends at which saturation could have sent a row to this node by mistake, or changed its points there."""
    ends = int16.open_ends(model.tables[index].terms if index in model.tables else [])
    if not index:
        return ends
    parent = model.branches[model.parents[index]]
    return ends | int16.doubtful_ends(parent.split, answer=index == parent.yes)


def notice(count: int) -> str:
    return (
        f"{counted(count, 'row')} had a value past the range that this quantized model covers, where saturation could "
        "change the answer. Quantize again with a wider --range COLUMN=LOW:HIGH (ranges= in Python)."
    )

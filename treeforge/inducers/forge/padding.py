"""Arrays in the few shapes for which the kernels are compiled, so that one kernel serves many trees and data sets."""

from typing import Any

import numpy as np

from treeforge.inducers.search.bitsets import bucket

BLOCK = 256  # rows in one step's gradient

# Small problems share these least sizes.
LEAST_BLOCKS = 32
LEAST_WIDTH = 8
LEAST_LEAVES = 8


def padded(array: Any, *shape: int, value: int = 0) -> Any:
    """Padding goes first, so that the bias stays last."""
    result = np.full(shape, value, array.dtype)
    result[tuple(slice(size - length, None) for size, length in zip(shape, array.shape, strict=True))] = array
    return result


def padded_leaves(n_leaves: int) -> int:
    """Large trees get more sizes an octave, as there padding costs more than compiling."""
    return max(LEAST_LEAVES, bucket(n_leaves, 1 if n_leaves <= 64 else 2 if n_leaves <= 256 else 4))


def padded_width(width: int) -> int:
    """And so do wide tables."""
    return max(LEAST_WIDTH, bucket(width, 1 if width <= 32 else 2))


def blocks_for(rows: int) -> int:
    return -(-rows // BLOCK)


def dealt(array: Any, *tail: int) -> Any:
    """[blocks, *tail, rows], from an array with a row first. Spare blocks follow those in use."""
    n_blocks = blocks_for(len(array))
    blocks = np.moveaxis(padded(array, n_blocks * BLOCK, *tail).reshape(BLOCK, n_blocks, *tail), 0, -1)
    return np.pad(blocks, [(0, max(LEAST_BLOCKS, bucket(n_blocks)) - n_blocks)] + [(0, 0)] * (blocks.ndim - 1))

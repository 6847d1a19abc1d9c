"""Rows as bits: 32 rows of one class and weight to a word, so that a path is an AND and a count is a popcount."""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

from treeforge.data.arrays import Floats, Ints
from treeforge.data.sample import Sample

BITS = 32
GRADES = 8  # to an octave: rows whose weights differ by under 9% may share a word, at their mean weight


class Words(NamedTuple):
    rows: Ints  # [words, 32]: the sample's row at each bit
    present: Ints  # uint32 [words]: the bits that hold a row
    weights: Floats  # float32 [words, classes]: the weight of one of the word's rows, under its class

    def padded(self, count: int) -> "Words":
        more = (0, count - len(self.rows))
        return Words(
            rows=np.pad(self.rows, [more, (0, 0)]),
            present=np.pad(self.present, more),
            weights=np.pad(self.weights, [more, (0, 0)]),
        )


def arrange(sample: Sample, rows: Ints) -> Words:
    rows = rows[sample.weights[rows] > 0]
    grades = np.round(GRADES * np.log2(sample.weights[rows])).astype(np.int64)
    groups = grades * sample.n_classes + sample.labels[rows]
    order = np.argsort(groups, kind="stable")
    rows, groups = rows[order], groups[order]
    bit = (np.arange(len(rows)) - np.searchsorted(groups, groups)) % BITS
    word = np.cumsum(bit == 0) - 1
    sizes = np.bincount(word)
    table = np.zeros((len(sizes), BITS), np.intp)
    table[word, bit] = rows
    weights = np.zeros((len(sizes), sample.n_classes), np.float32)
    weights[np.arange(len(sizes)), sample.labels[table[:, 0]]] = np.bincount(word, sample.weights[rows]) / sizes
    return Words(rows=table, present=((1 << sizes) - 1).astype(np.uint32), weights=weights)


def bucket(size: int, steps: int = 1) -> int:
    """Round a size up to one of `steps` sizes an octave, so that few shapes are compiled."""
    unit = max(1, 2 ** (size - 1).bit_length() // (2 * steps))
    return -(-size // unit) * unit


def pack(answers: Bool[Array, "tests 32 words"]) -> UInt32[Array, "tests words"]:
    """Unrolled, because XLA vectorises 32 ORs much better than one reduction."""
    bits = (jnp.where(answers[:, bit], jnp.uint32(1 << bit), jnp.uint32(0)) for bit in range(BITS))
    return reduce(jnp.bitwise_or, bits)


def tally(reach: UInt32[Array, "*sets words"], weights: Float[Array, "words classes"]) -> Float[Array, "*sets classes"]:
    """The weight of each class among the rows whose bits are set."""
    rows = jax.lax.population_count(reach).astype(jnp.int32).astype(jnp.float32)
    return jnp.matmul(rows, weights, precision="highest")

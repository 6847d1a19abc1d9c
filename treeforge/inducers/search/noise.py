"""Random numbers as hashes of a counter, which cost a fraction of `jax.random` to compile and to run."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

Key = UInt32[Array, ""]


def _mix(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return jnp.bitwise_xor(x, x >> 16)


def fold(key: Key, number: Array | int) -> UInt32[Array, "..."]:
    """An independent key for each number."""
    return _mix(key + (jnp.asarray(number).astype(jnp.uint32) + 1) * jnp.uint32(0x9E3779B9))


def uniform(key: Key, shape: tuple[int, ...] = ()) -> Float[Array, "..."]:
    """Uniform in [0, 1)."""
    bits = fold(key, jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape))
    return (bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def pick(draw: Float[Array, "*shape"], limit: Array | int) -> Int[Array, "*shape"]:
    """The integer in [0, limit) that a uniform number in [0, 1) stands for."""
    return jnp.minimum((draw * limit).astype(jnp.int32), limit - 1)


def below(key: Key, limit: Array | int, shape: tuple[int, ...] = ()) -> Int[Array, "..."]:
    """Uniform integers in [0, limit)."""
    return pick(uniform(key, shape), limit)

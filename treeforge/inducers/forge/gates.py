"""Fit all the splits of a tree at once, as sigmoid gates, by proximal Adam on blocks of rows.

A row's likelihood is its chance of reaching a leaf of its own class, plus a floor. Leaves and gates are padded to a
few sizes and every tunable number is traced, so one compiled kernel serves many trees and data sets.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.search.bitsets import bucket

BLOCK = 256
STEEPEST = 15.0  # log odds are clipped here
WARM_UP = 10


class Rows(NamedTuple):
    matrix: Float[Array, "blocks width rows"]  # the last column is ones
    labels: Int[Array, "blocks rows"]
    weights: Float[Array, "blocks rows"]
    blocks: Int[Array, ""]  # those in use


class Gates(NamedTuple):
    planes: Float[Array, "gates width"]
    free: Bool[Array, "gates width"]  # the weights that may change
    centres: Float[Array, "gates width"]  # each gate turns about this point, which decouples its weights from its bias
    scales: Float[Array, "gates width"]  # each column's spread at each gate, the unit of its steps and penalty
    paths: Float[Array, "leaves gates"]  # 1 or -1 where the leaf lies on the gate's yes or no side
    labels: Int[Array, " leaves"]


class Settings(NamedTuple):
    sparsity: Float[Array, " width"]  # each column's penalty is sparsity * bend * log(1 + |w| / bend)
    bend: Float[Array, ""]
    ridge: Float[Array, ""]
    floor: Float[Array, ""]
    rate: Float[Array, ""]
    steps: Int[Array, ""]


class Assessment(NamedTuple):
    loss: Float[Array, ""]
    missed: Float[Array, "2*gates"]  # the rise in loss if a gate's yes side, then its no side, were removed
    first: Float[Array, "gates width"]  # moments of the columns, weighted by the loss's curvature at each gate
    second: Float[Array, "gates width"]


def _product(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")


def flow(gates: Gates, x: Float[Array, "width rows"], labels: Int[Array, " rows"]) -> tuple[Array, Array, Array]:
    """For each row: each gate's odds against yes, the chance of success by each side of it, and that in all."""
    sides = jnp.concatenate([gates.paths > 0, gates.paths < 0], axis=1).astype(jnp.float32)
    z = jnp.clip(_product(gates.planes, x), -STEEPEST, STEEPEST)
    odds = jnp.exp(-z)
    log_yes = -jnp.log(1 + odds)
    reach = jnp.exp(_product(sides, jnp.concatenate([log_yes, log_yes - z])))
    success = jnp.where(gates.labels[:, None] == labels, reach, 0)
    return odds, _product(sides.T, success), success.sum(0)


def gradient(gates: Gates, rows: Rows, block: Array, floor: Array) -> Float[Array, "gates width"]:
    """The gradient of one block's loss."""
    odds, by_side, success = flow(gates, x := rows.matrix[block], rows.labels[block])
    by_yes, by_no = jnp.split(by_side, 2)
    slopes = (by_no - by_yes * odds) / (1 + odds) * (rows.weights[block] / (success + floor))
    return jnp.einsum("gr,wr->gw", slopes, x, precision="highest")


def descend(gates: Gates, rows: Rows, settings: Settings, start: Array, stop: Array) -> Float[Array, "gates width"]:
    """Steps `start` to `stop` of a schedule whose rate falls to zero."""
    bias = jnp.arange(gates.planes.shape[1]) == gates.planes.shape[1] - 1

    scales = gates.scales

    def step(t: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        old, mean, square = state
        slope = gradient(gates._replace(planes=old), rows, t % rows.blocks, settings.floor) * rows.blocks
        slope += jnp.where(bias, 0, settings.ridge * old * scales**2 - slope[:, -1:] * gates.centres)
        mean, square, age = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2, (t - start + 1).astype("float32")
        rate = settings.rate * jnp.minimum(age / WARM_UP, 1) * (1 - t / settings.steps).astype("float32")
        rate = rate / (jnp.sqrt(square / (1 - 0.99**age)) + 0.1 * scales) / scales
        new = old - rate * mean / (1 - 0.9**age)
        pull = rate * settings.sparsity * scales / (1 + abs(old) * scales / settings.bend)
        new = jnp.where(gates.free, jnp.sign(new) * jnp.maximum(abs(new) - pull, 0), old)
        turned = jnp.where(bias, 0, (new - old) * gates.centres).sum(1, keepdims=True)
        return new - bias * turned, mean, square

    zeros = jnp.zeros_like(gates.planes)
    return jax.lax.fori_loop(start, stop, step, (gates.planes, zeros, zeros))[0]  # type: ignore[no-any-return]


def assess(gates: Gates, rows: Rows, floor: Array) -> Assessment:
    def add(block: Array, total: Assessment) -> Assessment:
        x, weights = rows.matrix[block], rows.weights[block]
        odds, by_side, success = flow(gates, x, rows.labels[block])
        by_yes, by_no = jnp.split(by_side, 2)
        without = jnp.maximum(success - by_side, 0) + jnp.concatenate([by_no / odds, by_yes * odds])
        curvature = (by_yes + by_no) * (odds / (1 + odds) ** 2 + 1e-3) * (weights / (success + floor))
        part = Assessment(
            _product(jnp.log((1 + floor) / (success + floor)), weights),
            _product(jnp.log((success + floor) / (without + floor)), weights),
            _product(curvature, x.T),
            _product(curvature, x.T**2),
        )
        return Assessment(*map(jnp.add, total, part))

    zeros = jnp.zeros_like(gates.planes)
    start = Assessment(jnp.float32(0), jnp.zeros(2 * len(zeros), jnp.float32), zeros, zeros)
    return jax.lax.fori_loop(0, rows.blocks, add, start)  # type: ignore[no-any-return]


@jax.jit
def _fit(gates: Gates, rows: Rows, settings: Settings, start: Array, stop: Array) -> tuple[Array, Assessment]:
    planes = descend(gates, rows, settings, start, stop)
    return planes, assess(gates._replace(planes=planes), rows, settings.floor)


def _padded(array: Any, *shape: int, value: int = 0) -> Any:
    """Padding goes first, so that the bias stays last."""
    result = np.full(shape, value, array.dtype)
    result[tuple(slice(size - length, None) for size, length in zip(shape, array.shape, strict=True))] = array
    return result


def lay_out(matrix: Floats, labels: Ints, weights: Floats, device: int) -> Rows:
    """The rows dealt into blocks, on the device of this number."""
    count = -(-len(labels) // BLOCK)
    room, width = max(16, bucket(count)), max(8, bucket(matrix.shape[1], 1 if matrix.shape[1] <= 32 else 2))

    def dealt(array: Any, *tail: int) -> Any:
        blocks = np.moveaxis(_padded(array, count * BLOCK, *tail).reshape(BLOCK, count, *tail), 0, -1)
        return np.pad(blocks, [(0, room - count)] + [(0, 0)] * (blocks.ndim - 1))

    rows = dealt(matrix, width), dealt(labels.astype(np.int32)), dealt(weights.astype(np.float32)), np.int32(count)
    return Rows(*jax.device_put(rows, jax.devices()[device % jax.device_count()]))


def fit(gates: Gates, rows: Rows, settings: Settings, start: int, stop: int) -> tuple[Floats, Assessment]:
    """Run some steps on NumPy arrays of any size, and assess the result."""
    (count, used), width = gates.planes.shape, rows.matrix.shape[1]
    size = max(8, bucket(count + 1, 1 if count < 64 else 2))
    planes, free, centres = (_padded(part, size, width) for part in gates[:3])
    scales, paths = _padded(gates.scales, size, width, value=1), _padded(gates.paths, size, size)
    padded = Gates(planes, free, centres, scales, paths, _padded(gates.labels, size, value=-1))
    settings = settings._replace(sparsity=_padded(settings.sparsity, width))
    planes, found = _fit(padded, rows, settings, np.int32(start), np.int32(stop))
    planes, first, second = (np.asarray(part)[-count:, -used:] for part in (planes, found.first, found.second))
    missed = np.asarray(found.missed).reshape(2, size)[:, -count:]
    return planes, Assessment(np.asarray(found.loss), missed, first, second)  # type: ignore[arg-type]

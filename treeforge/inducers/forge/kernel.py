"""Fit all the gates of a soft tree at once, by proximal Adam on blocks of rows.

This lowers the parts of the cost in `fitting` that vary smoothly with the weights: the loss, the ridge and the
sparsity penalty. Every tunable number is traced, so that changing one compiles nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers.forge import flow
from treeforge.inducers.forge.flow import Assessment, Block, Wiring
from treeforge.inducers.forge.padding import BLOCK, blocks_for, dealt, padded, padded_width
from treeforge.inducers.forge.soft_tree import SoftTree

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99  # Adam's; the second is short, as a fit takes only hundreds of steps
EPSILON = 0.1  # Adam's; large, so that a gate that few rows reach does not wander
WARM_UP = 10  # steps over which the rate rises, while Adam's moments are still noisy

# Work is counted in multiply-adds.
CHUNK_WORK = 2e9  # between looks at the clock: about a tenth of a second
PERIOD_WORK = 1e10  # after which Adam's moments begin afresh
LEAST_PERIOD = 100  # steps, since Adam then warms up again


class Rows(NamedTuple):
    blocks: Block
    n_blocks: Int[Any, ""]  # those in use

    def block(self, number: Array) -> Block:
        return Block(*(part[number] for part in self.blocks))


class Settings(NamedTuple):
    free: Bool[Any, "gates width"]  # the weights that may change
    centres: Float[Any, "gates width"]  # about which each gate turns, which frees its weights from its bias
    spreads: Float[Any, "gates width"]  # of each column at each gate: the unit of a weight's steps and penalty
    sparsity: Float[Any, " width"]
    bend: Float[Any, ""]
    ridge: Float[Any, ""]
    floor: Float[Any, ""]
    rate: Float[Any, ""]
    steps: Int[Any, ""]
    first_block: Int[Any, ""]
    assessed: Int[Any, ""]  # so many blocks, evenly spaced, stand for all


class Adam(NamedTuple):
    planes: Float[Any, "gates width"]
    mean: Float[Any, "gates width"]  # of recent gradients
    square: Float[Any, "gates width"]


class State(NamedTuple):
    """A fit between chunks. It is a series of ticks: one for each step, and then one for each block assessed."""

    adam: Adam
    assessment: Assessment


def _is_bias(planes: Float[Array, "gates width"]) -> Bool[Array, " width"]:
    return jnp.arange(planes.shape[1]) == planes.shape[1] - 1


def _centred_gradient(
    planes: Float[Array, "gates width"], wiring: Wiring, rows: Rows, settings: Settings, t: Int[Array, ""]
) -> Float[Array, "gates width"]:
    """Step t's estimate for the loss and the ridge."""
    block = rows.block((settings.first_block + t) % rows.n_blocks)
    of_loss = flow.gradient(planes, wiring, block, settings.floor) * rows.n_blocks
    of_ridge = settings.ridge * planes * settings.spreads**2
    through_bias = of_loss[:, -1:] * settings.centres
    return jnp.add(of_loss, jnp.where(_is_bias(planes), 0, of_ridge - through_bias))


def _rate(settings: Settings, t: Int[Array, ""], age: Float[Array, ""]) -> Float[Array, ""]:
    """It warms up as Adam ages, and falls to zero at the last step."""
    rate: Array = settings.rate * jnp.minimum(age / WARM_UP, 1) * (1 - t / settings.steps).astype(jnp.float32)
    return rate


def soft_threshold(planes: Float[Array, "*shape"], amounts: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.sign(planes) * jnp.maximum(abs(planes) - amounts, 0)


def _step(wiring: Wiring, rows: Rows, settings: Settings, old: Adam, t: Array, age: Array) -> Adam:
    """Adam on the loss and the ridge, then the proximal step for the sparsity penalty's tangent."""
    spreads = settings.spreads
    slope = _centred_gradient(old.planes, wiring, rows, settings, t)
    mean = MEAN_DECAY * old.mean + (1 - MEAN_DECAY) * slope
    square = SQUARE_DECAY * old.square + (1 - SQUARE_DECAY) * slope**2
    step_sizes = _rate(settings, t, age) / (jnp.sqrt(square / (1 - SQUARE_DECAY**age)) + EPSILON * spreads) / spreads
    descended = old.planes - step_sizes * mean / (1 - MEAN_DECAY**age)

    shrinkage = step_sizes * settings.sparsity * spreads / (1 + abs(old.planes) * spreads / settings.bend)
    planes = jnp.where(settings.free, soft_threshold(descended, shrinkage), old.planes)

    is_bias = _is_bias(planes)
    drift_at_centre = jnp.where(is_bias, 0, (planes - old.planes) * settings.centres).sum(1, keepdims=True)
    return Adam(planes=planes - is_bias * drift_at_centre, mean=mean, square=square)


@jax.jit
def _fit(wiring: Wiring, rows: Rows, settings: Settings, old: State, period: Array, start: Array, stop: Array) -> State:
    """Run ticks `start` to `stop`. Adam's moments begin afresh every `period` steps."""

    def step(t: Array, adam: Adam) -> Adam:
        age = t % period + 1
        mean, square = (jnp.where(age > 1, moment, 0) for moment in (adam.mean, adam.square))
        return _step(wiring, rows, settings, adam._replace(mean=mean, square=square), t, age.astype(jnp.float32))

    adam = jax.lax.fori_loop(start, jnp.minimum(stop, settings.steps), step, old.adam)

    def assess(number: Array, total: Assessment) -> Assessment:
        own = flow.assessment(
            adam.planes, wiring, rows.block(number * rows.n_blocks // settings.assessed), settings.floor
        )
        return Assessment(*map(jnp.add, total, own, strict=True))

    blocks = jnp.maximum(start - settings.steps, 0), stop - settings.steps
    return State(adam=adam, assessment=jax.lax.fori_loop(*blocks, assess, old.assessment))


def _init(planes: Floats) -> State:
    zeros = np.zeros_like(planes)
    nothing = Assessment(
        loss=np.zeros((), np.float32),
        removal_loss=np.zeros((2, len(zeros)), np.float32),
        first_moments=zeros,
        second_moments=zeros,
    )
    return State(adam=Adam(planes=planes, mean=zeros, square=zeros), assessment=nothing)


def lay_out(matrix: Floats, labels: Ints, weights: Floats, device: int) -> Rows:
    """The rows dealt into blocks, on the device of this number."""
    blocks = Block(
        x=dealt(matrix, padded_width(matrix.shape[1])),
        labels=dealt(labels.astype(np.int32)),
        weights=dealt(weights.astype(np.float32)),
    )
    rows = Rows(blocks=blocks, n_blocks=np.int32(blocks_for(len(labels))))
    placed: Rows = jax.device_put(rows, jax.devices()[device % jax.device_count()])
    return placed


def _run(
    tree: SoftTree, rows: Rows, settings: Settings, work_a_tick: int, out_of_time: Callable[[], bool]
) -> State | None:
    """Run the ticks in chunks. The result does not depend on where those end."""
    steps, wiring = int(settings.steps), Wiring.of(tree)
    start, end, state = 0, steps + int(settings.assessed), _init(tree.planes)
    chunk, period = max(1, int(CHUNK_WORK / work_a_tick)), max(LEAST_PERIOD, int(PERIOD_WORK / work_a_tick))
    while start < end:
        if out_of_time():
            start = max(start, steps)
            if end - start > chunk:
                return None
        stop = min(start + chunk, end)
        state = jax.device_get(_fit(wiring, rows, settings, state, *np.array([period, start, stop], np.int32)))
        start = stop
    return state


def fit(
    tree: SoftTree, size: int, rows: Rows, settings: Settings, out_of_time: Callable[[], bool]
) -> tuple[SoftTree, Assessment] | None:
    """Fit a tree of NumPy arrays, padded to `size` leaves, and assess the result.

    Once time is up, the tree is only assessed as it stands. None if even that would take more than one chunk.
    """
    width = rows.blocks.x.shape[1]
    planes, centres = padded(tree.planes, size, width), padded(settings.centres, size, width)
    paths, labels = padded(tree.paths, size, size), padded(tree.labels, size, value=-1)
    padded_settings = settings._replace(
        free=padded(settings.free, size, width),
        centres=centres,
        spreads=padded(settings.spreads, size, width, value=1),
        sparsity=padded(settings.sparsity, width),
    )
    n_gates, n_columns = tree.planes.shape
    work_a_tick = 2 * BLOCK * n_gates * (n_gates + n_columns)
    padded_tree = SoftTree(planes=planes, centres=centres, paths=paths, labels=labels)
    if not (state := _run(padded_tree, rows, padded_settings, work_a_tick, out_of_time)):
        return None
    found, gates, columns = state.assessment, slice(-n_gates, None), slice(-n_columns, None)
    scale = np.float32(int(rows.n_blocks) / settings.assessed)
    return tree._replace(planes=state.adam.planes[gates, columns]), Assessment(
        loss=scale * found.loss,
        removal_loss=scale * found.removal_loss[:, gates],
        first_moments=scale * found.first_moments[gates, columns],
        second_moments=scale * found.second_moments[gates, columns],
    )

"""Fit a soft tree's gates together with a linear table on each side of each, by proximal Adam on blocks of rows.

    cost = mean over rows of  sum over leaves of  reach * (error - tables on the leaf's path @ row)**2 / 2
         + penalty * (sum of log(1 + |gate weight|)  +  BEND * sum of log(1 + |table weight| / BEND))

`error` is what is left of the row's target under that leaf's present points, in units of the noise. Each leaf answers
for itself, so the gates harden as they are fitted.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from treeforge.data.arrays import Floats, Mask
from treeforge.inducers.forge.flow import STEEPEST, answers, product
from treeforge.inducers.forge.kernel import MEAN_DECAY, SQUARE_DECAY, WARM_UP, soft_threshold
from treeforge.inducers.forge.padding import blocks_for, dealt, padded
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge.inducers.search.bitsets import bucket

STEPS, RATE = 1_200, 0.08  # more steps, at a lower rate, found no better trees
BEND = 0.5  # the table weight beyond which its penalty flattens
TABLE_RATE = 0.3  # of the gates' rate, since a table's weights are smaller
EPSILON = 1e-3  # Adam's
EASING = 3  # the penalties rise over the first such part of the steps, and the rate falls over the last
LEAST_SIZE = 16  # of leaves and of columns, so that most fits share one compiled kernel


class Rows(NamedTuple):
    matrix: Float[Any, "blocks width rows"]  # the last column is ones
    errors: Float[Any, "blocks leaves rows"]
    weights: Float[Any, "blocks rows"]  # which add up to 1 in an average block
    n_blocks: Int[Any, ""]


def _loss(weights: Float[Array, "sums width"], tree: SoftTree, rows: Rows, block: Int[Array, ""]) -> Float[Array, ""]:
    """`weights` holds the gates, then the tables of their sides, then the root's table."""
    planes, tables, root = jnp.split(weights, [len(tree.planes), len(weights) - 1])
    x, sides = rows.matrix[block], jnp.concatenate([tree.paths > 0, tree.paths < 0], axis=1).astype(jnp.float32)
    reach = jnp.exp(product(sides, answers(planes, x)[0]))
    errors = rows.errors[block] - product(product(sides, tables) + root, x)
    return product((reach * errors**2).sum(0), rows.weights[block]) / 2


@jax.jit
def _fit(tree: SoftTree, free: Bool[Array, "gates width"], rows: Rows, penalty: Float[Array, ""]) -> Array:
    n_gates, width = tree.planes.shape
    first = jnp.pad(tree.planes, [(0, 2 * n_gates + 1), (0, 0)])
    is_gate, is_term = (jnp.arange(len(first)) < n_gates)[:, None], jnp.arange(width) < width - 1
    penalties = is_term * penalty
    bends = jnp.where(is_gate, 1, BEND)
    rates = RATE * jnp.pad(free, [(0, 2 * n_gates + 1), (0, 0)], constant_values=True)
    rates *= jnp.where(is_gate, 1, TABLE_RATE)

    def step(t: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weights, mean, square = state
        age, done = (t + 1).astype(jnp.float32), (t / STEPS).astype(jnp.float32)
        slope = jax.grad(_loss)(weights, tree, rows, t % rows.n_blocks)
        mean = MEAN_DECAY * mean + (1 - MEAN_DECAY) * slope
        square = SQUARE_DECAY * square + (1 - SQUARE_DECAY) * slope**2
        pace = jnp.minimum(age / WARM_UP, 1) * jnp.minimum(EASING * (1 - done), 1)
        sizes = pace * rates / (jnp.sqrt(square / (1 - SQUARE_DECAY**age)) + EPSILON)
        shrinkage = sizes * jnp.minimum(EASING * done, 1) * penalties / (1 + abs(weights) / bends)
        return soft_threshold(weights - sizes * mean, shrinkage), mean, square

    last: Array = jax.lax.fori_loop(0, STEPS, step, (first, 0 * first, 0 * first))[0]
    return last[:n_gates]


def fit(tree: SoftTree, free: Mask, matrix: Floats, errors: Floats, weights: Floats, penalty: float) -> SoftTree:
    """From NumPy arrays of any size: `matrix` [rows, width], `errors` [rows, leaves], and `free` as the gates."""
    size, width = (max(LEAST_SIZE, bucket(length, 1)) for length in (tree.n_leaves, matrix.shape[1]))
    planes, paths = padded(tree.planes, size, width), padded(tree.paths, size, size)
    n_blocks, spare = blocks_for(len(matrix)), size - tree.n_leaves
    paths[:spare, 0], planes[0, -1] = 1, -STEEPEST  # spare leaves lie behind a spare gate that is shut
    rows = Rows(
        matrix=dealt(matrix, width),
        errors=dealt(errors.astype(np.float32), size),
        weights=dealt((weights * n_blocks / weights.sum()).astype(np.float32)),
        n_blocks=np.int32(n_blocks),
    )
    whole = SoftTree(planes=planes, centres=planes, paths=paths, labels=np.zeros(size, np.int32))
    found = np.asarray(_fit(whole, padded(free, size, width), rows, np.float32(penalty)))
    return tree._replace(planes=found[-len(tree.planes) :, -matrix.shape[1] :])

"""How a block of rows flows through a soft tree, and what that says about the loss in `fitting`.

Sums along paths, and sums over subtrees, are both products with one matrix of the gates above each leaf.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from treeforge.data.arrays import Ints, Mask
from treeforge.inducers.forge.soft_tree import SoftTree

STEEPEST = 15.0  # log odds are clipped here, so that the odds can be squared and divided by in float32
LEAST_CURVATURE = 1e-3  # of a gate's sigmoid, so that a saturated gate still has a centre


class Wiring(NamedTuple):
    """A tree's shape. Its nodes are its leaves and then its gates; its sides are each gate's yes, and then each no."""

    labels: Int[Any, " leaves"]
    above: Float[Any, "leaves gates"]  # 1 for the gates on a leaf's path, except the root, which no side leads to
    side_into_leaf: Int[Any, " leaves"]
    side_into_gate: Int[Any, " gates"]
    node_after_yes: Int[Any, " gates"]
    node_after_no: Int[Any, " gates"]

    @classmethod
    def of(cls, tree: SoftTree) -> "Wiring":
        def keys(leaves: Mask) -> Ints:
            """Of sets of leaves [leaves, sets]. In a tree, the first leaf and their number say which set it is."""
            return np.asarray(leaves.argmax(0) * (tree.n_leaves + 1) + leaves.sum(0))

        under_nodes = np.hstack([np.eye(tree.n_leaves, dtype=bool), tree.paths != 0])
        leads_to = keys(under_nodes)[:, None] == keys(np.hstack([tree.paths > 0, tree.paths < 0]))
        into_leaf, into_gate = np.split(leads_to.argmax(1).astype(np.int32), [tree.n_leaves])
        after_yes, after_no = np.split(leads_to.argmax(0).astype(np.int32), 2)
        return cls(
            labels=tree.labels,
            above=abs(tree.paths) * leads_to.any(1)[tree.n_leaves :],
            side_into_leaf=into_leaf,
            side_into_gate=into_gate,
            node_after_yes=after_yes,
            node_after_no=after_no,
        )


class Block(NamedTuple):
    x: Float[Any, "*blocks width rows"]  # the last column is ones
    labels: Int[Any, "*blocks rows"]
    weights: Float[Any, "*blocks rows"]


class Flow(NamedTuple):
    odds_against: Float[Array, "gates rows"]  # each gate's odds of no
    by_yes: Float[Array, "gates rows"]  # the probability of success by way of its yes side
    by_no: Float[Array, "gates rows"]
    success: Float[Array, " rows"]


class Assessment(NamedTuple):
    loss: Float[Any, ""]
    removal_loss: Float[Any, "2 gates"]  # the rise in loss if a gate's yes side, or its no side, were removed
    first_moments: Float[Any, "gates width"]  # of the columns, weighted by the loss's curvature at each gate
    second_moments: Float[Any, "gates width"]


def product(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")


def answers(
    planes: Float[Array, "gates width"], x: Float[Array, "width rows"]
) -> tuple[Float[Array, "sides rows"], Float[Array, "gates rows"]]:
    """The log probability of taking each side, and each gate's odds of no."""
    log_odds = jnp.clip(product(planes, x), -STEEPEST, STEEPEST)
    odds_against = jnp.exp(-log_odds)
    log_yes = -jnp.log(1 + odds_against)
    return jnp.concatenate([log_yes, log_yes - log_odds]), odds_against


def _rows_of(array: Array, numbers: Array) -> Array:
    return array.at[numbers].get(mode="promise_in_bounds")


def flow(planes: Float[Array, "gates width"], wiring: Wiring, block: Block) -> Flow:
    log_sides, odds_against = answers(planes, block.x)
    log_reach_of_parent = product(wiring.above, _rows_of(log_sides, wiring.side_into_gate))
    reach = jnp.exp(log_reach_of_parent + _rows_of(log_sides, wiring.side_into_leaf))
    by_leaf = jnp.where(wiring.labels[:, None] == block.labels, reach, 0)
    by_node = jnp.concatenate([by_leaf, product(wiring.above.T, by_leaf)])
    by_yes, by_no = _rows_of(by_node, wiring.node_after_yes), _rows_of(by_node, wiring.node_after_no)
    return Flow(odds_against=odds_against, by_yes=by_yes, by_no=by_no, success=by_leaf.sum(0))


def gradient(
    planes: Float[Array, "gates width"], wiring: Wiring, block: Block, floor: Float[Array, ""]
) -> Float[Array, "gates width"]:
    odds_against, by_yes, by_no, success = flow(planes, wiring, block)
    success_lost = (by_no - by_yes * odds_against) / (1 + odds_against)  # for each unit of a gate's log odds
    slopes = success_lost * (block.weights / (success + floor))
    return jnp.einsum("gr,wr->gw", slopes, block.x, precision="highest")


def assessment(
    planes: Float[Array, "gates width"], wiring: Wiring, block: Block, floor: Float[Array, ""]
) -> Assessment:
    odds_against, by_yes, by_no, success = flow(planes, wiring, block)
    rerouted = jnp.concatenate([by_no / odds_against, by_yes * odds_against])  # a removed side's rows take the other
    success_without = jnp.maximum(success - jnp.concatenate([by_yes, by_no]), 0) + rerouted
    gate_curvature = odds_against / (1 + odds_against) ** 2 + LEAST_CURVATURE
    curvature = (by_yes + by_no) * gate_curvature * (block.weights / (success + floor))
    return Assessment(
        loss=product(jnp.log((1 + floor) / (success + floor)), block.weights),
        removal_loss=product(jnp.log((success + floor) / (success_without + floor)), block.weights).reshape(2, -1),
        first_moments=product(curvature, block.x.T),
        second_moments=product(curvature, block.x.T**2),
    )

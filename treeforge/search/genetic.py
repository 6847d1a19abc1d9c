"""Genetic programming of axis-parallel trees, with the heuristic crossover of Karakatič and Podgorelec (2014).

A tree lists its nodes in preorder, yes side first, in arrays of one fixed capacity. A subtree is then a run of slots,
and crossover and mutation are both a splice.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from treeforge.search import noise
from treeforge.search.bitsets import tally

# The fields of a node: its test, or LEAF; its class; its subtree's length; the distance back to its parent; its depth.
TEST, LABEL, SIZE, UP, DEPTH = range(5)
LEAF = -1
Tree = Int[Array, "slots 5"]
Trees = Int[Array, "members slots 5"]


class Problem(NamedTuple):
    answers: UInt32[Array, "tests words"]  # the rows that say yes to each test
    present: UInt32[Array, " words"]
    weights: Float[Array, "words classes"]
    spans: Int[Array, "tests 2"]  # the first and last test on the same column, whose thresholds are in order
    columns: Int[Array, " columns"]  # the first test of each
    n_columns: Int[Array, ""]
    key: noise.Key
    most_nodes: Int[Array, ""]
    most_depth: Int[Array, ""]
    crossover_rate: Float[Array, ""]
    mutation_rate: Float[Array, ""]
    size_penalty: Float[Array, ""]


class Population(NamedTuple):
    trees: Trees
    fitness: Float[Array, " members"]
    weakest: Int[Array, " members"]  # the node that heuristic crossover replaces


def splice(host: Tree, at: Array, donor: Tree, start: Array) -> Tree:
    """The host with its subtree at `at` replaced by the donor's at `start`."""
    slots = jnp.arange(len(host))
    length = donor[start, SIZE]
    extra = length - host[at, SIZE]
    before, after = slots < at, slots >= at + length
    source = jnp.where(before, slots, jnp.where(after, slots - extra, len(host) + start + slots - at))
    test, label, size, up, depth = jnp.concatenate([host, donor]).at[source].get(mode="clip").T
    size += jnp.where(before & (slots + size > at), extra, 0)
    up = jnp.where(slots == at, host[at, UP], up + jnp.where(after & (source - up < at), extra, 0))
    depth += jnp.where(before | after, 0, host[at, DEPTH] - donor[start, DEPTH])
    return jnp.stack([test, label, size, up, depth], axis=1).astype(jnp.int32)


def live(trees: Int[Array, "*members slots 5"]) -> Bool[Array, "*members slots"]:
    return jnp.arange(trees.shape[-2]) < trees[..., :1, SIZE]


def _if_allowed(problem: Problem, wanted: Array, new: Tree, old: Tree) -> Tree:
    fits = (new[0, SIZE] <= problem.most_nodes) & (jnp.where(live(new), new[:, DEPTH], 0).max() <= problem.most_depth)
    return jnp.where(wanted & fits, new, old)


def _pick(share: Array, limit: Array | int) -> Array:
    return jnp.minimum((share * limit).astype(jnp.int32), limit - 1)


def cross(problem: Problem, dice: Float[Array, " 3"], first: Tree, second: Tree, at: Array | None) -> Tree:
    """Replace the node `at`, or a random one below the root, by a random subtree of the second parent."""
    at = jnp.minimum(1 + _pick(dice[0], first[0, SIZE] - 1), first[0, SIZE] - 1) if at is None else at
    child = splice(first, at, second, _pick(dice[1], second[0, SIZE]))
    return _if_allowed(problem, dice[2] < problem.crossover_rate, child, first)


def mutate(problem: Problem, dice: Float[Array, " 8"], tree: Tree, labelled: bool) -> Tree:
    """At a branch: change the column, move the threshold, or cut to a leaf. At a leaf: change the label, or grow."""
    at, kind = _pick(dice[0], tree[0, SIZE]), dice[1]
    old, is_leaf = tree[at, TEST], tree[at, TEST] == LEAF
    low, high = problem.spans[problem.columns[_pick(dice[2], problem.n_columns)]]
    fresh = low + _pick(dice[3], high - low + 1)
    low, high = problem.spans[old]
    distance = jnp.exp(dice[3] * jnp.log(high - low + 1.0)).astype(jnp.int32)  # mostly short
    moved = jnp.clip(old + jnp.where(dice[4] < 0.5, distance, -distance), low, high)

    yes, no = (_pick(share, problem.weights.shape[1]) for share in dice[5:7])
    stump = jnp.array([[fresh, 0, 3, 0, 0], [LEAF, yes, 1, 1, 1], [LEAF, no, 1, 2, 1]], jnp.int32)
    grows = is_leaf & ((kind < 0.5) | (not labelled))
    reshaped = splice(tree, at, stump, jnp.where(grows, 0, 1))
    here = (jnp.arange(len(tree)) == at)[:, None] & (jnp.arange(5) == TEST)
    retested = jnp.where(here, jnp.where(kind < 0.6, fresh, moved), tree)
    child = jnp.where(is_leaf | (kind < 0.2), reshaped, retested)
    return _if_allowed(problem, dice[7] < problem.mutation_rate, child, tree)


def class_counts(problem: Problem, trees: Trees) -> Float[Array, "slots members classes"]:
    """The class weights that reach each node."""
    members, slots, _ = trees.shape
    everyone, tests, ups = jnp.arange(members), trees[:, :, TEST].T, trees[:, :, UP].T

    def visit(slot: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        reach, counts = state
        parent = jnp.maximum(slot - ups[slot], 0)
        answers = problem.answers.at[tests[parent, everyone]].get(mode="clip")
        rows = reach[parent, everyone] & jnp.where((ups[slot] == 1)[:, None], answers, ~answers)
        reach = reach.at[slot].set(rows)
        return reach, counts.at[slot].set(tally(reach[slot], problem.weights))

    reach = jnp.broadcast_to(problem.present, (slots, members, len(problem.present)))
    whole = tally(problem.present, problem.weights)
    counts = jnp.broadcast_to(whole, (slots, members, len(whole)))
    return jax.lax.fori_loop(1, trees[:, 0, SIZE].max(), visit, (reach, counts))[1]  # type: ignore[no-any-return]


def macro_f1(right: Array, predicted: Array, actual: Array) -> Array:
    """From class weights along the last axis; the mean is over the classes that occur or are predicted."""
    occurs = predicted + actual > 1e-3
    return jnp.where(occurs, 2 * right / (predicted + actual), 0).sum(-1) / jnp.maximum(occurs.sum(-1), 1)


@dataclass(frozen=True)
class Search:
    """A step for `loop.evolve`."""

    heuristic: bool
    f1_fitness: bool
    f1_ranking: bool
    labelled: bool  # leaves carry evolved classes, not their rows' majority

    def judge(self, problem: Problem, trees: Trees) -> Population:
        counts, slots = class_counts(problem, trees), jnp.arange(trees.shape[1])
        rows, alive = counts.sum(-1), live(trees).T
        leaves = alive & (trees[:, :, TEST].T == LEAF)

        def subtree_sums(values: Array) -> Array:
            running = jnp.tensordot(
                jnp.tri(len(slots) + 1, len(slots), -1, jnp.float32), values, 1, precision="highest"
            )
            ends = jnp.minimum(slots[:, None] + trees[:, :, SIZE].T, len(slots))
            return running[ends, jnp.arange(len(trees))] - running[:-1]

        if self.labelled or self.f1_fitness or self.f1_ranking:
            labels = trees[:, :, LABEL].T if self.labelled else counts.argmax(-1)
            says = leaves[..., None] & (labels[..., None] == jnp.arange(counts.shape[-1]))
            by_class, predicted = counts * says, rows[..., None] * says
            right = by_class.sum(-1)
        else:
            right = jnp.where(leaves, counts.max(-1), 0)
        fitness = macro_f1(by_class.sum(0), predicted.sum(0), counts[0]) if self.f1_fitness else right.sum(0) / rows[0]
        fitness -= problem.size_penalty * trees[:, 0, SIZE].astype(jnp.float32)
        if not self.heuristic:
            return Population(trees, fitness, jnp.zeros(len(trees), jnp.int32))
        if self.f1_ranking:
            quality = macro_f1(subtree_sums(by_class), subtree_sums(predicted), counts)
        else:
            quality = subtree_sums(right) / jnp.maximum(rows, 1e-9)
        weakness = jnp.where(alive & (slots[:, None] > 0), rows / rows[0] + 1 - quality, -1)
        return Population(trees, fitness, weakness.argmax(0).astype(jnp.int32))

    def breed(self, problem: Problem, key: noise.Key, old: Population) -> Trees:
        """Parents win binary tournaments. The fittest tree passes on unchanged."""
        members = len(old.fitness)
        a, b = noise.below(noise.fold(key, 0), members, (2, 2, members))
        first, second = jnp.where(old.fitness[a] >= old.fitness[b], a, b)

        def child(dice: Array, first: Array, second: Array) -> Tree:
            at = old.weakest[first] if self.heuristic else None
            crossed = cross(problem, dice[:3], old.trees[first], old.trees[second], at)
            return mutate(problem, dice[3:], crossed, self.labelled)

        children = jax.vmap(child)(noise.uniform(noise.fold(key, 1), (members, 11)), first, second)
        return children.at[0].set(old.trees[old.fitness.argmax()])

    def __call__(self, problem: Problem, old: Population, generation: Array) -> tuple[Population, Array, Array]:
        children = self.breed(problem, noise.fold(problem.key, generation), old)
        new = self.judge(problem, jnp.where(generation == 0, old.trees, children))
        return new, new.fitness.max(), new.fitness.max() >= 1

"""Genetic programming of axis-parallel trees, with the heuristic crossover of Karakatič and Podgorelec (2014).

A tree lists its nodes in preorder, yes side first, in arrays of one fixed capacity. A subtree is then a run of slots,
and crossover and mutation are both a splice.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from treeforge.inducers.search import noise
from treeforge.inducers.search.bitsets import tally

LEAF = -1


class Tree(NamedTuple):
    """One tree, or a population of them along a first axis."""

    test: Int[Array, "*members slots"]  # or LEAF
    label: Int[Array, "*members slots"]
    size: Int[Array, "*members slots"]  # of the node's subtree
    up: Int[Array, "*members slots"]  # the distance back to its parent
    depth: Int[Array, "*members slots"]

    @property
    def live(self) -> Bool[Array, "*members slots"]:
        return jnp.arange(self.size.shape[-1]) < self.size[..., :1]

    def member(self, number: Array) -> "Tree":
        return Tree(*(field.at[number].get(mode="promise_in_bounds") for field in self))

    def unless(self, condition: Array, other: "Tree") -> "Tree":
        return Tree(*(jnp.where(condition, theirs, ours) for ours, theirs in zip(self, other, strict=True)))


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
    size_penalty: Float[Array, ""]


class Population(NamedTuple):
    trees: Tree
    fitness: Float[Array, " members"]
    weakest: Int[Array, " members"]  # the node that heuristic crossover replaces


def splice(host: Tree, at: Array, donor: Tree, start: Array) -> Tree:
    """The host with its subtree at `at` replaced by the donor's at `start`."""
    slots = jnp.arange(len(host.size), dtype=jnp.int32)
    length = donor.size[start]
    extra = length - host.size[at]
    before, after = slots < at, slots >= at + length

    def moved(tree: Tree, distance: Array) -> Tree:
        """By slices, which XLA copies several times faster than it gathers single elements."""
        padded = (jnp.pad(field, (len(slots), 2 * len(slots) - len(field))) for field in tree)
        return Tree(*(jax.lax.dynamic_slice_in_dim(field, len(slots) - distance, len(slots)) for field in padded))

    test, label, size, up, depth = moved(donor, at - start).unless(before, host).unless(after, moved(host, extra))
    size += jnp.where(before & (slots + size > at), extra, 0)
    up = jnp.where(slots == at, host.up[at], up + jnp.where(after & (slots - extra - up < at), extra, 0))
    depth += jnp.where(before | after, 0, host.depth[at] - donor.depth[start])
    return Tree(test, label, size, up, depth)


def _if_allowed(problem: Problem, wanted: Array | bool, new: Tree, old: Tree) -> Tree:
    fits = (new.size[0] <= problem.most_nodes) & (jnp.where(new.live, new.depth, 0).max() <= problem.most_depth)
    return old.unless(wanted & fits, new)


def _pick(share: Array, limit: Array | int) -> Array:
    return jnp.minimum((share * limit).astype(jnp.int32), limit - 1)


def cross(problem: Problem, dice: Float[Array, " 3"], first: Tree, second: Tree, at: Array | None) -> Tree:
    """Replace the node `at`, or a random one below the root, by a random subtree of the second parent."""
    at = jnp.minimum(1 + _pick(dice[0], first.size[0] - 1), first.size[0] - 1) if at is None else at
    child = splice(first, at, second, _pick(dice[1], second.size[0]))
    return _if_allowed(problem, dice[2] < problem.crossover_rate, child, first)


def mutate(problem: Problem, dice: Float[Array, " 7"], tree: Tree, labelled: bool) -> Tree:
    """At a branch: change the column, move the threshold, or cut to a leaf. At a leaf: change the label, or grow."""
    at, kind = _pick(dice[0], tree.size[0]), dice[1]
    old, is_leaf = tree.test[at], tree.test[at] == LEAF
    low, high = problem.spans[problem.columns[_pick(dice[2], problem.n_columns)]]
    fresh = low + _pick(dice[3], high - low + 1)
    low, high = problem.spans[old]
    distance = jnp.exp(dice[3] * jnp.log(high - low + 1.0)).astype(jnp.int32)  # mostly short
    moved = jnp.clip(old + jnp.where(dice[4] < 0.5, distance, -distance), low, high)

    yes, no = (_pick(share, problem.weights.shape[1]) for share in dice[5:7])
    stump = Tree(*jnp.array([[fresh, LEAF, LEAF], [0, yes, no], [3, 1, 1], [0, 1, 2], [0, 1, 1]], jnp.int32))
    grows = is_leaf & ((kind < 0.5) | (not labelled))
    retested = jnp.where(jnp.arange(len(tree.test)) == at, jnp.where(kind < 0.6, fresh, moved), tree.test)
    child = tree._replace(test=retested).unless(is_leaf | (kind < 0.2), splice(tree, at, stump, jnp.where(grows, 0, 1)))
    return _if_allowed(problem, True, child, tree)


def class_counts(problem: Problem, trees: Tree) -> Float[Array, "slots members classes"]:
    """The class weights that reach each node."""
    members, slots = trees.size.shape
    everyone, tests, ups = jnp.arange(members), trees.test.T, trees.up.T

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
    return jax.lax.fori_loop(1, trees.size[:, 0].max(), visit, (reach, counts))[1]  # type: ignore[no-any-return]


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
    mutants: int = 0  # offspring that mutate in each generation

    def judge(self, problem: Problem, trees: Tree) -> Population:
        counts, slots = class_counts(problem, trees), jnp.arange(trees.size.shape[1])
        rows, alive = counts.sum(-1), trees.live.T
        leaves = alive & (trees.test.T == LEAF)

        def subtree_sums(values: Array) -> Array:
            running = jnp.tensordot(
                jnp.tri(len(slots) + 1, len(slots), -1, jnp.float32), values, 1, precision="highest"
            )
            ends = jnp.minimum(slots[:, None] + trees.size.T, len(slots))
            return running[ends, jnp.arange(len(trees.size))] - running[:-1]

        if self.labelled or self.f1_fitness or self.f1_ranking:
            labels = trees.label.T if self.labelled else counts.argmax(-1)
            says = leaves[..., None] & (labels[..., None] == jnp.arange(counts.shape[-1]))
            by_class, predicted = counts * says, rows[..., None] * says
            right = by_class.sum(-1)
        else:
            right = jnp.where(leaves, counts.max(-1), 0)
        fitness = macro_f1(by_class.sum(0), predicted.sum(0), counts[0]) if self.f1_fitness else right.sum(0) / rows[0]
        fitness -= problem.size_penalty * trees.size[:, 0].astype(jnp.float32)
        if not self.heuristic:
            return Population(trees, fitness, jnp.zeros(len(trees.size), jnp.int32))
        if self.f1_ranking:
            quality = macro_f1(subtree_sums(by_class), subtree_sums(predicted), counts)
        else:
            quality = subtree_sums(right) / jnp.maximum(rows, 1e-9)
        weakness = jnp.where(alive & (slots[:, None] > 0), rows / rows[0] + 1 - quality, -1)
        return Population(trees, fitness, weakness.argmax(0).astype(jnp.int32))

    def mate(self, problem: Problem, dice: Array, old: Population, first: Array, second: Array) -> Tree:
        weakest = old.weakest[first] if self.heuristic else None
        return jax.vmap(partial(cross, problem))(dice, old.trees.member(first), old.trees.member(second), weakest)

    def vary(self, problem: Problem, dice: Array, old: Population, children: Tree) -> Tree:
        """Offspring come in no order, so mutating the last few is as good as drawing lots. The first is the elite."""
        last = slice(len(dice) - self.mutants, None)
        chosen = Tree(*(field[last] for field in children))
        mutants = jax.vmap(partial(mutate, problem, labelled=self.labelled))(dice[last], chosen)
        fields = zip(children, mutants, old.trees.member(old.fitness.argmax()), strict=True)
        return Tree(*(field.at[last].set(mutant).at[0].set(elite) for field, mutant, elite in fields))

    def __call__(self, problem: Problem, old: Population, generation: Array) -> tuple[Population, Array, Array]:
        """Parents win binary tournaments. Each stage has a `cond` of its own, which also keeps XLA from fusing the
        stages and so drawing every random number again for every slot."""
        key, members = noise.fold(problem.key, generation), len(old.fitness)
        a, b = noise.below(noise.fold(key, 0), members, (2, 2, members))
        first, second = jnp.where(old.fitness[a] >= old.fitness[b], a, b)
        dice = noise.uniform(noise.fold(key, 1), (members, 10))
        crossed = jax.lax.cond(
            generation > 0, lambda: self.mate(problem, dice[:, :3], old, first, second), lambda: old.trees
        )
        children = jax.lax.cond(generation > 0, lambda: self.vary(problem, dice[:, 3:], old, crossed), lambda: crossed)
        new = self.judge(problem, children)
        return new, new.fitness.max(), new.fitness.max() >= 1

"""Genetic programming of axis-parallel trees, with the heuristic crossover of Karakatič and Podgorelec (2014).

A tree lists its nodes in preorder, yes side first, in arrays of one fixed capacity. A subtree is then a run of slots,
and crossover and mutation are both a splice.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from treeforge.inducers.search import noise
from treeforge.inducers.search.bitsets import tally

LEAF = -1

# How mutation divides a uniform number among its kinds.
CUT_BELOW, NEW_COLUMN_BELOW = 0.2, 0.6  # at a branch; the rest move the threshold
GROW_BELOW = 0.5  # at a leaf; the rest change the label


class Tree(NamedTuple):
    """One tree, or a population of them along a first axis."""

    test: Int[Any, "*members slots"]  # or LEAF
    label: Int[Any, "*members slots"]
    size: Int[Any, "*members slots"]  # of the node's subtree
    up: Int[Any, "*members slots"]  # the distance back to its parent
    depth: Int[Any, "*members slots"]

    @property
    def live(self) -> Bool[Any, "*members slots"]:
        return jnp.arange(self.size.shape[-1]) < self.size[..., :1]

    def member(self, number: Array) -> "Tree":
        return Tree(*(field.at[number].get(mode="promise_in_bounds") for field in self))

    def unless(self, condition: Array, other: "Tree") -> "Tree":
        return Tree(*(jnp.where(condition, theirs, ours) for ours, theirs in zip(self, other, strict=True)))


class Problem(NamedTuple):
    answers: UInt32[Any, "tests words"]  # the rows that say yes to each test
    present: UInt32[Any, " words"]
    weights: Float[Any, "words classes"]
    spans: Int[Any, "tests 2"]  # the first and last test on the same column, whose thresholds are in order
    columns: Int[Any, " columns"]  # the first test of each
    n_columns: Int[Any, ""]
    key: UInt32[Any, ""]
    most_nodes: Int[Any, ""]
    most_depth: Int[Any, ""]
    rows_a_weight: Float[Any, " classes"]
    min_leaf_rows: Float[Any, ""]  # a smaller leaf gets no row right
    crossover_rate: Float[Any, ""]
    size_penalty: Float[Any, ""]


class Population(NamedTuple):
    trees: Tree
    fitness: Float[Any, " members"]
    weakest: Int[Any, " members"]  # the node that heuristic crossover replaces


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
    return Tree(test=test, label=label, size=size, up=up, depth=depth)


def _within_caps(problem: Problem, tree: Tree) -> Bool[Array, ""]:
    depth = jnp.where(tree.live, tree.depth, 0).max()
    return jnp.logical_and(tree.size[0] <= problem.most_nodes, depth <= problem.most_depth)


def cross(problem: Problem, draws: Float[Array, " 3"], first: Tree, second: Tree, at: Array | None) -> Tree:
    """Replace the node `at`, or a random one below the root, by a random subtree of the second parent."""
    node_draw, donor_draw, crossover_draw = draws
    if at is None:
        at = jnp.minimum(1 + noise.pick(node_draw, first.size[0] - 1), first.size[0] - 1)
    child = splice(first, at, second, noise.pick(donor_draw, second.size[0]))
    return first.unless((crossover_draw < problem.crossover_rate) & _within_caps(problem, child), child)


def _random_test(problem: Problem, column_draw: Array, test_draw: Array) -> Int[Any, ""]:
    first, last = problem.spans[problem.columns[noise.pick(column_draw, problem.n_columns)]]
    return first + noise.pick(test_draw, last - first + 1)


def _nearby_test(problem: Problem, test: Array, distance_draw: Array, direction_draw: Array) -> Int[Array, ""]:
    """Another on the same column, at a log-uniform distance."""
    first, last = problem.spans[test]
    distance = jnp.exp(distance_draw * jnp.log(last - first + 1.0)).astype(jnp.int32)
    return jnp.clip(test + jnp.where(direction_draw < 0.5, distance, -distance), first, last)


def _stump(test: Array, yes: Array, no: Array) -> Tree:
    fields = Tree(test=[test, LEAF, LEAF], label=[0, yes, no], size=[3, 1, 1], up=[0, 1, 2], depth=[0, 1, 1])
    return Tree(*jnp.array(fields, jnp.int32))


def mutate(problem: Problem, draws: Float[Array, " 7"], tree: Tree, labelled: bool) -> Tree:
    """At a branch: change the column, move the threshold, or cut to a leaf. At a leaf: change the label, or grow."""
    node_draw, kind, column_draw, test_draw, direction_draw, *label_draws = draws
    at = noise.pick(node_draw, tree.size[0])
    is_leaf = tree.test[at] == LEAF

    fresh = _random_test(problem, column_draw, test_draw)
    nearby = _nearby_test(problem, tree.test[at], test_draw, direction_draw)
    new_test = jnp.where(kind < NEW_COLUMN_BELOW, fresh, nearby)
    retested = tree._replace(test=jnp.where(jnp.arange(len(tree.test)) == at, new_test, tree.test))

    # Splicing in a whole stump grows the tree. Splicing in one of its leaves cuts a branch, or relabels a leaf.
    yes, no = (noise.pick(draw, problem.weights.shape[1]) for draw in label_draws)
    grows = is_leaf & ((kind < GROW_BELOW) | (not labelled))
    reshaped = splice(tree, at, _stump(fresh, yes, no), jnp.where(grows, 0, 1))

    child = retested.unless(is_leaf | (kind < CUT_BELOW), reshaped)
    return tree.unless(_within_caps(problem, child), child)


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
        """fitness = accuracy or macro F1 - size penalty * nodes; a node's weakness = its share of rows + its error."""
        counts, slots = class_counts(problem, trees), jnp.arange(trees.size.shape[1])
        rows, alive = counts.sum(-1), trees.live.T
        leaves = alive & (trees.test.T == LEAF) & ((counts * problem.rows_a_weight).sum(-1) >= problem.min_leaf_rows)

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
            return Population(trees=trees, fitness=fitness, weakest=jnp.zeros(len(trees.size), jnp.int32))
        if self.f1_ranking:
            quality = macro_f1(subtree_sums(by_class), subtree_sums(predicted), counts)
        else:
            quality = subtree_sums(right) / jnp.maximum(rows, 1e-9)
        weakness = jnp.where(alive & (slots[:, None] > 0), rows / rows[0] + 1 - quality, -1)
        return Population(trees=trees, fitness=fitness, weakest=weakness.argmax(0).astype(jnp.int32))

    def mate(self, problem: Problem, draws: Array, old: Population, first: Array, second: Array) -> Tree:
        weakest = old.weakest[first] if self.heuristic else None
        return jax.vmap(partial(cross, problem))(draws, old.trees.member(first), old.trees.member(second), weakest)

    def vary(self, problem: Problem, draws: Array, old: Population, children: Tree) -> Tree:
        """Offspring come in no order, so mutating the last few is as good as drawing lots. The first is the elite."""
        last = slice(len(draws) - self.mutants, None)
        chosen = Tree(*(field[last] for field in children))
        mutants = jax.vmap(partial(mutate, problem, labelled=self.labelled))(draws[last], chosen)
        fields = zip(children, mutants, old.trees.member(old.fitness.argmax()), strict=True)
        return Tree(*(field.at[last].set(mutant).at[0].set(elite) for field, mutant, elite in fields))

    def __call__(self, problem: Problem, old: Population, generation: Array) -> tuple[Population, Array, Array]:
        """Parents win binary tournaments. Each stage has a `cond` of its own, which also keeps XLA from fusing the
        stages and so drawing every random number again for every slot."""
        key, members = noise.fold(problem.key, generation), len(old.fitness)
        a, b = noise.below(noise.fold(key, 0), members, (2, 2, members))
        first, second = jnp.where(old.fitness[a] >= old.fitness[b], a, b)
        draws = noise.uniform(noise.fold(key, 1), (members, 10))
        crossed = jax.lax.cond(
            generation > 0, lambda: self.mate(problem, draws[:, :3], old, first, second), lambda: old.trees
        )
        children = jax.lax.cond(generation > 0, lambda: self.vary(problem, draws[:, 3:], old, crossed), lambda: crossed)
        new = self.judge(problem, children)
        return new, new.fitness.max(), new.fitness.max() >= 1

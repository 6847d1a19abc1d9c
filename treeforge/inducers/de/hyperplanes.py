"""Differential evolution of complete trees of hyperplanes. A single hyperplane is a tree of depth one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from treeforge.data.arrays import Floats
from treeforge.inducers.de import de
from treeforge.inducers.search.bitsets import BITS, Words, bucket, pack, tally
from treeforge.objectives.criteria import Criterion, score
from treeforge.trees.design import Design

BLOCK_WORDS = 1024
BLOCK_PRODUCTS = 1 << 21  # row-hyperplane products held at once


class Rows(NamedTuple):
    matrix: Float[Array, "blocks width rows"]  # bit 0 of every word, then bit 1, and so on
    present: UInt32[Array, "blocks words"]
    weights: Float[Array, "blocks words classes"]


class Problem(NamedTuple):
    """One search, or several along a first axis."""

    rows: Rows
    key: UInt32[Array, ""]
    ceiling: Float[Array, ""]  # the fitness that nothing can beat


def lay_out(design: Design, words: Words, steps: int) -> Rows:
    """The rows in equal blocks, padded to one of `steps` sizes an octave."""
    blocks = -(-len(words.rows) // BLOCK_WORDS)
    size = bucket(max(4, -(-len(words.rows) // blocks)), steps)
    rows, present, weights = words.padded(blocks * size)
    matrix = np.stack([design.matrix(block.T.ravel()).T for block in np.split(rows, blocks)])
    return Rows(matrix, present.reshape(blocks, size), weights.reshape(blocks, size, -1))  # type: ignore[arg-type]


def sparse(planes: Float[Array, "*batch width"], terms: int | None) -> Float[Array, "*batch width"]:
    """Zero all but the `terms` largest weights of each hyperplane. The last entry is its bias."""
    if terms is None or terms >= planes.shape[-1] - 1:
        return planes
    columns = jnp.arange(planes.shape[-1])
    kept = jnp.broadcast_to(columns == columns[-1], planes.shape)
    for _ in range(terms):
        kept |= columns == jnp.where(kept, -1, abs(planes)).argmax(-1, keepdims=True)
    return jnp.where(kept, planes, 0)


def leaf_counts(planes: Float[Array, "members nodes width"], rows: Rows) -> Float[Array, "leaves members classes"]:
    """Class weights at the leaves of complete trees. A level lists its yes children, then its no children."""
    members, nodes, width = planes.shape
    flat = planes.swapaxes(0, 1).reshape(-1, width)

    def add_block(counts: Array, block: Rows) -> tuple[Array, None]:
        products = jnp.matmul(flat, block.matrix, precision="highest")
        answers = pack(products.reshape(nodes * members, BITS, -1) > 0).reshape(nodes, members, -1)
        reach = block.present[None, None]
        while (level := len(reach)) <= nodes:
            yes = answers[level - 1 : 2 * level - 1]
            reach = jnp.concatenate([reach & yes, reach & ~yes])
        return counts + tally(reach, block.weights), None

    empty = jnp.zeros((nodes + 1, members, rows.weights.shape[-1]), jnp.float32)
    return jax.lax.scan(add_block, empty, rows)[0]


@dataclass(frozen=True)
class Search:
    """A step for `loop.evolve` over a batch of problems. The fitness is a criterion or, without one, accuracy."""

    criterion: Criterion | None
    max_terms: int | None

    def judge(self, rows: Rows, planes: Float[Array, "members nodes width"]) -> de.Fitness:
        counts = leaf_counts(sparse(planes, self.max_terms), rows)
        if self.criterion is None:
            return counts.max(-1).sum(0) / counts.sum((0, 2))
        result: Array = score(self.criterion, counts[0], counts[1])
        return result

    def fitness(self, rows: Rows, genes: de.Genes) -> de.Fitness:
        _, width, height = rows.matrix.shape
        members, nodes = len(genes), genes.shape[1] // width
        groups = -(-members * nodes * height // BLOCK_PRODUCTS)
        size = -(-members // groups)
        planes = jnp.pad(genes, [(0, -members % size), (0, 0)]).reshape(-1, size, nodes, width)
        return jax.lax.map(partial(self.judge, rows), planes).ravel()[:members]  # type: ignore[no-any-return]

    def __call__(
        self, task: tuple[de.Settings, Problem], old: de.Population, generation: Array
    ) -> tuple[de.Population, Array, Array]:
        settings, problems = task

        def one(problem: Problem, population: de.Population) -> de.Population:
            return de.step(partial(self.fitness, problem.rows), settings, problem.key, population, generation)

        new = _batched(one, problems, old)
        best = new.fitness.max(axis=1)
        return new, best[0], (best >= problems.ceiling).all()


def _batched(
    function: Callable[[Problem, de.Population], de.Population], problems: Problem, populations: de.Population
) -> de.Population:
    """`vmap`, except for a batch of one, whose plain matrix product is faster than a batched one."""
    if len(problems.key) > 1:
        return jax.vmap(function)(problems, populations)
    result = function(*jax.tree.map(lambda part: part[0], (problems, populations)))
    return de.Population(result.genes[None], result.fitness[None])


def unscored(genes: Floats) -> de.Population:
    return de.Population(genes.astype(np.float32), np.full(genes.shape[:-1], -np.inf, np.float32))  # type: ignore[arg-type]

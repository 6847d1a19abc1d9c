"""Differential evolution of complete trees of hyperplanes. A single hyperplane is a tree of depth one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from treeforge.data.arrays import Floats
from treeforge.inducers.de import rand1bin
from treeforge.inducers.de.options import DEOptions
from treeforge.inducers.de.rand1bin import Fitness, Genes, Population, Settings
from treeforge.inducers.search import loop
from treeforge.inducers.search.bitsets import BITS, Words, bucket, pack, tally
from treeforge.objectives.classes import Classes
from treeforge.trees.design import Design

BYTES_A_GENE = 20  # the population, its trials and their copies
BYTES_A_CELL = 12  # the standardised rows and their copies
ROOT_SIZES = 8  # padded sizes an octave for a search on all rows, where padding costs more than compiling
BLOCK_WORDS = 256  # of rows, scored at once; more would fall out of the cache
BLOCK_PRODUCTS = 1 << 21  # row-hyperplane products held at once


class Rows(NamedTuple):
    """One block, or several along the leading axes."""

    matrix: Float[Any, "*blocks width rows"]  # bit 0 of every word, then bit 1, and so on
    present: UInt32[Any, "*blocks words"]
    weights: Float[Any, "*blocks words classes"]


class Problem(NamedTuple):
    """One search, or several along a first axis."""

    rows: Rows
    key: UInt32[Any, "*problems"]
    ceiling: Float[Any, "*problems"]  # the fitness that nothing can beat


def lay_out(design: Design, words: Words, steps: int) -> Rows:
    """The rows in equal blocks, padded to one of `steps` sizes an octave."""
    blocks = -(-len(words.rows) // BLOCK_WORDS)
    size = bucket(max(4, -(-len(words.rows) // blocks)), steps)
    rows, present, weights = words.padded(blocks * size)
    matrix = np.stack([design.matrix(block.T.ravel()).T for block in np.split(rows, blocks)])
    return Rows(matrix=matrix, present=present.reshape(blocks, size), weights=weights.reshape(blocks, size, -1))


def sparse(planes: Float[Any, "*batch width"], terms: int | None) -> Float[Any, "*batch width"]:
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

    criterion: Classes | None
    max_terms: int | None

    def judge(self, rows: Rows, planes: Float[Array, "members nodes width"]) -> Fitness:
        counts = leaf_counts(sparse(planes, self.max_terms), rows)
        if self.criterion is None:
            return counts.max(-1).sum(0) / counts.sum((0, 2))
        return self.criterion.split_score(counts[0], counts[1])

    def fitness(self, rows: Rows, genes: Genes) -> Fitness:
        _, width, height = rows.matrix.shape
        members, nodes = len(genes), genes.shape[1] // width
        groups = -(-members * nodes * height // BLOCK_PRODUCTS)
        size = -(-members // groups)
        planes = jnp.pad(genes, [(0, -members % size), (0, 0)]).reshape(-1, size, nodes, width)
        return jax.lax.map(partial(self.judge, rows), planes).ravel()[:members]

    def __call__(
        self, task: tuple[Settings, Problem], old: Population, generation: Array
    ) -> tuple[Population, Array, Array]:
        settings, problems = task

        def one(problem: Problem, population: Population) -> Population:
            return rand1bin.step(partial(self.fitness, problem.rows), settings, problem.key, population, generation)

        new = _batched(one, problems, old)
        best = new.fitness.max(axis=1)
        return new, best[0], (best >= problems.ceiling).all()


def _batched(
    function: Callable[[Problem, Population], Population], problems: Problem, populations: Population
) -> Population:
    """`vmap`, except for a batch of one, whose plain matrix product is faster than a batched one."""
    if len(problems.key) > 1:
        return jax.vmap(function)(problems, populations)
    result = function(*jax.tree.map(lambda part: part[0], (problems, populations)))
    return Population(genes=result.genes[None], fitness=result.fitness[None])


def evolve(
    search: Search, options: DEOptions, problems: list[Problem], genes: Floats, keep_going: Callable[[float], bool]
) -> tuple[Floats, list[float]] | None:
    """Evolve a population [members, genes] for each problem. Give their fittest members, and the first's history.

    None if time runs out before the first generation.
    """
    settings = Settings(
        first_scale=options.first_scale,
        last_scale=options.last_scale,
        crossover_rate=options.crossover_rate,
        generations=options.generations,
    )
    batch = jax.tree.map(lambda *parts: np.stack(parts), *problems)
    unscored = Population(genes=genes.astype(np.float32), fitness=np.full(genes.shape[:-1], -np.inf, np.float32))
    if not (found := loop.evolve(search, (settings, batch), unscored, options.generations, keep_going, members_axis=1)):
        return None
    last, history = found
    fittest = np.asarray(last.fitness).argmax(axis=1)
    return np.asarray(last.genes)[np.arange(len(problems)), fittest], history

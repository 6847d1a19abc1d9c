"""DE/rand/1/bin (Storn and Price, 1997), with the falling F of Rivera-Lopez and Canul-Reich (2018)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from treeforge.inducers.search import noise

Genes = Float[Any, "members genes"]
Fitness = Float[Any, " members"]


class Settings(NamedTuple):
    first_scale: float
    last_scale: float
    crossover_rate: float
    generations: int


class Population(NamedTuple):
    """One population, or several along a first axis."""

    genes: Float[Any, "*problems members genes"]
    fitness: Float[Any, "*problems members"]  # minus infinity until generation 0 has scored it


def partners(key: noise.Key, size: int) -> list[Int[Array, " members"]]:
    """For each member, three others, all distinct."""
    a, b, c = (noise.below(noise.fold(key, k), size - 1 - k, (size,)) for k in range(3))
    b += b >= a
    c += c >= jnp.minimum(a, b)
    c += c >= jnp.maximum(a, b)
    return [(jnp.arange(size) + 1 + offset) % size for offset in (a, b, c)]


def trials(key: noise.Key, genes: Genes, scale: Array | float, crossover_rate: Array | float) -> Genes:
    size, length = genes.shape
    x1, x2, x3 = (genes.at[r].get(mode="promise_in_bounds") for r in partners(noise.fold(key, 0), size))
    forced = noise.below(noise.fold(key, 1), length, (size, 1)) == jnp.arange(length)
    crossed = noise.uniform(noise.fold(key, 2), genes.shape) < crossover_rate
    return jnp.where(crossed | forced, x1 + scale * (x2 - x3), genes)


def step(
    fitness: Callable[[Genes], Fitness], settings: Settings, key: noise.Key, old: Population, generation: Array
) -> Population:
    """One generation, in which the trial wins ties. Generation 0 scores the members as they are."""
    done = (generation - 1) / jnp.maximum(settings.generations - 1, 1)
    scale = (settings.first_scale + (settings.last_scale - settings.first_scale) * done).astype(jnp.float32)
    genes = trials(noise.fold(key, generation), old.genes, scale, settings.crossover_rate)
    genes = jnp.where(generation == 0, old.genes, genes)
    scores = fitness(genes)
    wins = scores >= old.fitness
    return Population(genes=jnp.where(wins[:, None], genes, old.genes), fitness=jnp.where(wins, scores, old.fitness))

"""The one driver of evolutionary searches: compiled generations, in chunks that leave Python in control."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from treeforge.inducers.search.compiling import in_background, wait_for

# (problem, state, generation) -> (next state, its best fitness, whether nothing can improve)
type Step[State] = Callable[[Any, State, Array], tuple[State, Array, Array]]

CHUNK_SECONDS = 0.1
LONGEST_CHUNK = 256


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def advance[State](
    step: Step[State], problem: Any, state: State, start: Array, stop: Array
) -> tuple[Array, State, Array, Array]:
    """Run generations from `start` to `stop`; give the one reached, the state, the best fitnesses and `done`."""

    def body(carry: tuple[Array, State, Array, Array]) -> tuple[Array, State, Array, Array]:
        generation, state, history, _ = carry
        state, best, done = step(problem, state, generation)
        return generation + 1, state, history.at[generation - start].set(best), done

    carry = start, state, jnp.zeros(LONGEST_CHUNK, jnp.float32), jnp.array(False)
    return jax.lax.while_loop(lambda carry: (carry[0] < stop) & ~carry[3], body, carry)


def place[State](problem: Any, state: State, members_axis: int) -> tuple[Any, State]:
    """Share the population among as many devices as divide it evenly, and give each a copy of the problem."""
    members = jax.tree.leaves(state)[0].shape[members_axis]
    count = max(n for n in range(1, jax.device_count() + 1) if members % n == 0)
    mesh = Mesh(np.array(jax.devices()[:count]), ("members",))
    specs = PartitionSpec(), PartitionSpec(*[None] * members_axis, "members")  # type: ignore[no-untyped-call]
    whole, shared = (NamedSharding(mesh, spec) for spec in specs)
    return jax.device_put(problem, whole), jax.device_put(state, shared)


def evolve[State](
    step: Step[State],
    problem: Any,
    state: State,
    generations: int,
    keep_going: Callable[[float], bool],
    members_axis: int = 0,
) -> tuple[State, list[float]] | None:
    """Run generation 0, which scores the first population, then up to `generations` more.

    `keep_going` hears the share done after each chunk. The result does not depend on where chunks end.
    None if it says to stop before the kernel is compiled.
    """
    if not keep_going(0):
        return None
    problem, state = place(problem, state, members_axis)
    idle = in_background(partial(advance, step, problem, state, np.int32(0), np.int32(0)))
    if not wait_for(idle, lambda: not keep_going(0)):
        return None
    _, state, _, _ = idle.result()
    history: list[float] = []
    chunk = 1
    while len(history) <= generations:
        start, began = len(history), time.perf_counter()
        stop = min(start + chunk, generations + 1)
        reached, state, best, done = advance(step, problem, state, np.int32(start), np.int32(stop))
        history += np.asarray(best)[: int(reached) - start].tolist()
        if not keep_going(len(history) / (generations + 1)) or done:
            break
        chunk = int(np.clip(chunk * CHUNK_SECONDS / (time.perf_counter() - began), 1, LONGEST_CHUNK))
    return state, history

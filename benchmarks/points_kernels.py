"""The two heavy loops of the search for points, as they are and as JAX kernels."""

import time
import timeit

import jax
import jax.numpy as jnp
import numpy as np

from common import header, load, parser, row
from treeforge.data.sample import prepare
from treeforge.inducers.forge.points.basis import Basis, columns_of
from treeforge.inducers.forge.points.sums import Blends, NodeSums
from treeforge.objectives.classes import Classes
from treeforge.trees.draft import Node

SETS = ["credit-g", "telco", "adult"]
TERMS = 24  # in a usual model


def least_ms(work):
    return 1e3 * min(timeit.repeat(work, number=1, repeat=9))


def compare(title, ours, kernel, *arguments):
    arguments, began = jax.device_put(arguments), time.perf_counter()
    compiled = jax.jit(kernel).lower(*arguments).compile()
    compiling = 1e3 * (time.perf_counter() - began)
    np.testing.assert_allclose(compiled(*arguments), ours(), rtol=1e-2, atol=1e-1)
    row(title, least_ms(ours), least_ms(lambda: compiled(*arguments).block_until_ready()), f"{compiling:.0f}")


def measure(name, sample):
    blends = Blends(Basis(sample, columns_of(sample, sample.labels.astype(float))))
    sums = NodeSums(blends, [Node(sample, Classes())])
    vectors = np.random.default_rng(0).random((len(sample), TERMS), np.float32)
    matrix = np.ascontiguousarray(vectors.T)

    def scattered(knots, shares, vectors):
        return jnp.zeros((blends.basis.n_knots, TERMS)).at[knots].add(shares[..., None] * vectors[:, None])

    def by_knot():
        return sums.by_leaf(vectors)[0]

    compare(f"{name}, sums by knot (scatter)", by_knot, scattered, blends.knots, blends.shares, vectors)
    compare(f"{name}, sums by knot (dense)", by_knot, jnp.matmul, sums.shares.toarray(), vectors)
    compare(f"{name}, Hessian", lambda: matrix @ matrix.T, lambda m: m @ m.T, matrix)


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    header("set and loop", "NumPy and SciPy, ms", "JAX, ms", "compiling, ms")
    for name in SETS:
        measure(name, prepare(load(folder, name)))

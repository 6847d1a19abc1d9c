"""Time a generation of oc1-de (at the root) and de-odt beside scipy's DE and a parallel numba row loop.

All three score the same float32 population on the same standardised rows, and their fitness is checked to agree.
"""

import time
from functools import cache

import jax
import numba
import numpy as np
from scipy.optimize import differential_evolution

from common import best_time, geometric_mean, header, load, parser, row
from treeforge.data.sample import prepare
from treeforge.inducers.de import de_odt, hyperplanes
from treeforge.inducers.de.options import DEODTOptions
from treeforge.inducers.search import bitsets
from treeforge.objectives.criteria import Twoing
from treeforge.trees.design import Design


@numba.njit(parallel=True, fastmath=True)
def numba_counts(planes, x, labels, weights, n_classes):
    members, nodes, width = planes.shape
    counts = np.zeros((members, nodes + 1, n_classes), np.float32)
    for member in numba.prange(members):
        for i in range(len(x)):
            slot, level = 0, 1
            while slot < nodes:
                total = np.float32(0)
                for j in range(width):
                    total += planes[member, slot, j] * x[i, j]
                slot += level if total > 0 else 2 * level
                level *= 2
            counts[member, slot - nodes, labels[i]] += weights[i]
    return counts


def numpy_counts(planes, x, labels, weights, n_classes):
    members, nodes, _ = planes.shape
    if nodes == 1:
        by_class = np.eye(n_classes, dtype=np.float32)[labels] * weights[:, None]
        yes = (planes[:, 0] @ x.T > 0).astype(np.float32) @ by_class
        return np.stack([yes, by_class.sum(0) - yes], axis=1)
    counts, starts = np.empty((members, nodes + 1, n_classes)), np.arange(len(x)) * nodes
    for member in range(members):
        no = (x @ planes[member].T <= 0).ravel()
        slot, level = np.zeros(len(x), np.intp), 1
        while level <= nodes:
            slot += level + level * no[starts + slot]
            level *= 2
        cells = (slot - nodes) * n_classes + labels
        counts[member] = np.bincount(cells, weights, counts[0].size).reshape(-1, n_classes)
    return counts


def fitness(counts):
    if counts.shape[1] == 2:
        return Twoing().gain(counts[:, 0], counts[:, 1])
    return counts.max(-1).sum(-1) / counts[0].sum()


def scipy_generation(genes, score, generations):
    stamps = []
    differential_evolution(
        lambda columns: -score(columns.T.astype(np.float32, order="C")),
        [(-10, 10)] * genes.shape[1],
        strategy="rand1bin",
        init=genes,
        maxiter=generations + 1,
        mutation=0.5,
        recombination=0.9,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        callback=lambda intermediate_result: stamps.append(time.perf_counter()),
    )
    return float(np.median(np.diff(stamps)))


@cache
def multiply_adds_a_second():
    square = np.ones((2048, 2048), np.float32)
    return 2048**3 / best_time(lambda: square @ square)


def measure(sample, method):
    design, options = Design(sample), DEODTOptions()
    nodes = 1 if method == "oc1-de" else 2 ** de_odt.height(design.width - 1, sample.n_classes, options) - 1
    generations = 100 if nodes == 1 else 5
    genes = np.random.default_rng(0).normal(size=(options.members(nodes * design.width), nodes * design.width))
    genes, everything = genes.astype(np.float32), np.arange(len(sample))
    data = np.ascontiguousarray(design.matrix(everything)), sample.labels, sample.weights.astype(np.float32)

    def scorer(count):
        return lambda genes: fitness(count(genes.reshape(len(genes), nodes, -1), *data, sample.n_classes))

    search = hyperplanes.Search(Twoing() if nodes == 1 else None, None)
    rows = hyperplanes.lay_out(design, bitsets.arrange(sample, everything), hyperplanes.ROOT_SIZES)
    for count in (numba_counts, numpy_counts):
        np.testing.assert_allclose(jax.jit(search.fitness)(rows, genes), scorer(count)(genes), atol=2e-3)
    problem = hyperplanes.Problem(rows, np.uint32(0), np.float32(np.inf))
    timed = DEODTOptions(generations=generations - 1)  # scoring the first population costs a generation too
    return (
        best_time(lambda: hyperplanes.evolve(search, timed, [problem], genes[None], lambda _: True), 3) / generations,
        scipy_generation(genes, scorer(numpy_counts), min(generations, 20)),
        best_time(lambda: scorer(numba_counts)(genes), generations),
        genes.size * len(sample) / multiply_adds_a_second(),
    )


def main():
    folder = parser(__doc__).parse_args().data
    samples = {name: prepare(load(folder, name)) for name in ("diabetes", "segment", "spambase", "magic")}
    for method in ("oc1-de", "de-odt"):
        header(method, "ms", "scipy, ms", "numba, ms", "scipy / ours", "numba / ours", "ours / multiply-add limit")
        ratios = []
        for name, sample in samples.items():
            ours, scipy, loop, limit = measure(sample, method)
            ratios.append((scipy / ours, loop / ours, ours / limit))
            row(name, 1e3 * ours, 1e3 * scipy, 1e3 * loop, *ratios[-1])
        row("geometric mean", "", "", "", *map(geometric_mean, zip(*ratios, strict=True)))


main()

"""The differential-evolution kernels, against slow oracles."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treeforge
from builders import accuracy, dataset, mixed
from treeforge.data.sample import prepare
from treeforge.inducers.de import de_odt, hyperplanes, rand1bin
from treeforge.inducers.de.initialisation import separating_planes
from treeforge.inducers.de.options import DEODTOptions
from treeforge.inducers.search import bitsets, loop
from treeforge.objectives.classes import Classes
from treeforge.objectives.criteria import CRITERIA
from treeforge.trees.design import Design
from treeforge.trees.draft import Node


def test_partners_are_distinct_and_even():
    drawn = np.array(jax.vmap(lambda key: jnp.stack(rand1bin.partners(key, 5)))(jnp.arange(2000, dtype=jnp.uint32)))
    members = np.concatenate([drawn, np.broadcast_to(np.arange(5), (2000, 1, 5))], axis=1)
    assert (np.diff(np.sort(members, axis=1), axis=1) > 0).all()
    for partner in range(3):
        assert np.bincount(drawn[:, partner, 0])[1:] == pytest.approx([500] * 4, abs=75)


def test_crossover_takes_its_share_and_always_one_gene():
    genes = jnp.asarray(np.random.default_rng(0).normal(size=(200, 50)), jnp.float32)
    assert ((rand1bin.trials(jnp.uint32(1), genes, 0.5, 0.0) != genes).sum(axis=1) == 1).all()
    assert float((rand1bin.trials(jnp.uint32(1), genes, 0.5, 0.9) != genes).mean()) == pytest.approx(0.902, abs=0.01)


@pytest.mark.parametrize(("generation", "scale"), [(1, 0.5), (6, 0.3), (11, 0.1)])
def test_scale_falls_and_trials_win_ties(generation, scale):
    old = rand1bin.Population(jnp.eye(6), jnp.zeros(6))
    new = rand1bin.step(
        lambda genes: jnp.zeros(6), rand1bin.Settings(0.5, 0.1, 1.0, 11), jnp.uint32(3), old, jnp.array(generation)
    )
    np.testing.assert_allclose(np.sort(new.genes), [[-scale, 0, 0, 0, scale, 1]] * 6, atol=1e-6)


@pytest.mark.parametrize("criterion", [None, *CRITERIA])
def test_fitness_equals_a_row_loop(monkeypatch, criterion):
    monkeypatch.setattr(hyperplanes, "BLOCK_WORDS", 6)
    monkeypatch.setattr(hyperplanes, "BLOCK_PRODUCTS", 1000)
    data, rng = mixed(0), np.random.default_rng(0)
    data.weights[:] = rng.integers(1, 4, len(data.weights))
    sample, nodes = prepare(data, "balanced"), 1 if criterion else 7
    design, everything = Design(sample), np.arange(len(sample))
    planes = rng.normal(size=(9, nodes, design.width)).astype(np.float32)
    counts = np.zeros((9, nodes + 1, 3))
    for member in range(9):
        for x, label, weight in zip(design.matrix(everything), sample.labels, sample.weights, strict=True):
            slot, level = 0, 1
            while slot < nodes:
                slot, level = slot + (level if planes[member, slot] @ x > 0 else 2 * level), 2 * level
            counts[member, slot - nodes, label] += weight
    if criterion:
        expected = CRITERIA[criterion].split_score(counts[:, 0], counts[:, 1])
    else:
        expected = counts.max(2).sum(1) / sample.weights.sum()
        roots = [de_odt.decode(design, tree, Node(sample, Classes())) for tree in planes]
        errors = [sum(leaf.loss for leaf in root.leaves()) for root in roots]
        np.testing.assert_allclose(1 - np.array(errors) / sample.weights.sum(), expected)
    rows = hyperplanes.lay_out(design, bitsets.arrange(sample, everything), 1)
    found = jax.jit(hyperplanes.Search(CRITERIA.get(criterion), None).fitness)(rows, planes.reshape(9, -1))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


def test_first_hyperplanes_separate_rows_of_different_classes():
    sample = prepare(mixed(1, rows=12))
    design, rows = Design(sample), np.arange(12)
    for yes in separating_planes(design, rows, 50, np.random.default_rng(0)) @ design.matrix(rows).T > 0:
        assert (sample.labels[yes][:, None] != sample.labels[~yes]).any()


def test_chromosome_length_matches_the_papers_example():
    assert (2 ** de_odt.height(3, 3, DEODTOptions()) - 1) * (3 + 1) == 28


def test_chunking_and_tunable_numbers_change_neither_result_nor_traces(monkeypatch):
    first = treeforge.train(mixed(0), "de-odt", generations=30, max_depth=2)
    traces = loop.advance._cache_size()
    monkeypatch.setattr(loop, "CHUNK_SECONDS", 0)
    assert treeforge.train(mixed(0), "de-odt", generations=30, max_depth=2) == first
    treeforge.train(mixed(0), "de-odt", generations=7, max_depth=2, crossover_rate=0.5, first_scale=0.9, seed=4)
    assert loop.advance._cache_size() == traces


@pytest.mark.parametrize("criterion", CRITERIA)
def test_oc1_de_finds_one_oblique_cut(criterion):
    x = np.random.default_rng(0).normal(size=(200, 3))
    data = dataset(x, x @ [1, -2, 0.5] > 0.3)
    model = treeforge.train(data, "oc1-de", criterion=criterion)
    assert (model.n_leaves, accuracy(model, data)) == (2, 1)


def test_de_odt_refuses_a_chromosome_too_long_for_memory():
    x = np.random.default_rng(0).normal(size=(20, 2000))
    with pytest.raises(treeforge.TreeforgeError, match="--max-depth"):
        treeforge.train(dataset(x, np.arange(20) % 2), "de-odt")

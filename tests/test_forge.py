import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import treeforge
from builders import accuracy, dataset, mixed
from conftest import PENGUINS, ROOT
from treeforge.inducers.forge import flow, kernel
from treeforge.inducers.forge.flow import Block, Wiring
from treeforge.inducers.forge.soft_tree import SoftTree
from treeforge_schemas.sums import mentions


def held_out(x, y, rows, **options):
    model = treeforge.train(dataset(x[:rows], y[:rows]), **options)
    return model, accuracy(model, dataset(x[rows:], y[rows:]))


def diagonal(rows, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 4))
    return x, (x[:, 0] + 2 * x[:, 1] > 0.5) + 2 * (x[:, 2] > 1)


def test_the_kernel_equals_the_plain_loss_and_its_gradient():
    rng, tree = np.random.default_rng(0), SoftTree.single_leaf(8)
    for leaf, labels in (0, (0, 1)), (0, (2, 0)), (1, (1, 2)), (2, (0, 1)), (4, (2, 1)):
        tree = tree.divided(leaf, rng.normal(size=8).astype("f"), np.zeros(8, "f"), labels)
    x, y, weights = rng.normal(size=(256, 8)).astype("f"), rng.integers(3, size=256), rng.random(256)

    def loss(planes):
        yes = jax.nn.sigmoid(jnp.matmul(x, planes.T, precision="highest"))[:, None]  # a GPU would round more
        reach = jnp.where(tree.paths > 0, yes, jnp.where(tree.paths < 0, 1 - yes, 1)).prod(2)
        return -jnp.log(((reach * (tree.labels == y[:, None])).sum(1) + 0.01) / 1.01) @ weights

    given = tree.planes, Wiring.of(tree), Block(x.T, y, weights), np.float32(0.01)
    np.testing.assert_allclose(jax.jit(flow.gradient)(*given), jax.grad(loss)(tree.planes), atol=2e-3)
    assert jax.jit(flow.assessment)(*given).loss.item() == pytest.approx(loss(tree.planes).item(), rel=1e-4)
    np.testing.assert_allclose(tree.reach(x).sum(0), 1, atol=1e-4)


def test_data_of_similar_shape_compiles_nothing_new():
    treeforge.train(dataset(*diagonal(200)))
    compiled = kernel._fit._cache_size()
    for rows, columns in (150, 4), (333, 5), (601, 6):
        x, y = diagonal(rows, rows)
        treeforge.train(dataset(np.hstack([x, x**2])[:, :columns], y % 3))
    assert kernel._fit._cache_size() == compiled


def test_finds_a_small_tree_with_plain_thresholds_where_they_do():
    model, score = held_out(*diagonal(3000), 1000)
    assert score > 0.98
    assert model.n_leaves == 4
    assert model.n_terms <= 5
    assert "threshold" in {split.kind for split in model.splits}


def test_units_constants_and_copies_change_nothing():
    x, y = diagonal(1300)
    variants = x, x * [1e-6, 1e6, -3, 1] + [0, 0, 1e3, -7], np.column_stack([x, np.ones(len(x)), x[:, 1]])
    scores = [held_out(variant, y, 300)[1] for variant in variants]
    assert scores[2] == scores[0] > 0.95
    assert scores[1] == pytest.approx(scores[0], abs=0.015)


def test_outliers_heavy_tails_and_noise_cost_little():
    (x, y), rng = diagonal(1400), np.random.default_rng(1)
    spoiled = x.copy()
    spoiled[[3, 50, 200], [0, 1, 2]] = 1e9, -1e7, 1e12
    assert held_out(spoiled, y, 400)[1] > 0.95
    assert held_out(np.column_stack([x[:, :2], np.exp(4 * x[:, 2])]), y, 400)[1] > 0.95
    assert held_out(np.hstack([x, rng.normal(size=(1400, 20))]), y, 400)[1] > 0.93


def test_only_a_column_with_far_tails_is_clamped():
    x, y = diagonal(600)
    x[[3, 50], 0] = 1e9, 1e5
    model = treeforge.train(dataset(x, y))
    terms = {term.feature: term.operand for split in model.splits if split.kind == "linear" for term in split.terms}
    assert -4 < terms[0].low < -2 < 2 < terms[0].high < 4
    assert not terms[1].is_clamped
    assert treeforge.predict(model, np.array([[1e9, -2, 0, 0], [-1e9, 2.5, 0, 0]])).tolist() == [0, 1]


def test_a_clamp_spares_a_tail_that_holds_a_class():
    x = np.exp(1.5 * np.random.default_rng(0).normal(size=(1500, 2)))
    data = dataset(x, x[:, 0] > np.sort(x[:, 0])[-9])
    assert accuracy(treeforge.train(data), data) == 1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_clean_threshold_makes_no_error(seed, classes):
    x = 1.5 * np.random.default_rng(seed).normal(size=(60 + 80 * seed, 2)).round(2)
    data = dataset(x, np.digitize(x[:, 0], [1, -0.7][: classes - 1]))
    model = treeforge.train(data)
    assert accuracy(model, data) == 1
    assert [split.kind for split in model.splits] == ["threshold"] * (classes - 1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_label_that_says_a_value_is_missing_gets_that_question(seed, classes):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 2))
    x[rng.random(200) < 0.25, 0] = np.nan
    model = treeforge.train(dataset(x, np.where(np.isnan(x[:, 0]), 2, (x[:, 1] > 0.3) * (classes - 2))))
    assert {split.kind for split in model.splits if mentions(split)[0].feature == 0} == {"missing"}


@pytest.mark.parametrize(("rows", "columns", "classes"), [(80, 2, 2), (300, 5, 3), (200, 30, 2), (3000, 6, 4)])
@pytest.mark.parametrize("options", [{}, {"max_terms": 1}, {"class_weight": "balanced"}], ids=str)
def test_noise_gets_one_leaf(rows, columns, classes, options):
    rng = np.random.default_rng(0)
    data = dataset(rng.normal(size=(rows, columns)), rng.integers(classes, size=rows))
    assert treeforge.train(data, **options).n_leaves == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_thresholds_grow_no_tree_on_the_noise_beside_a_rule(classes):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4000, 5)), rng.integers(classes, size=4000)
    model = treeforge.train(dataset(x, np.where(x[:, 0] > 1, 0, y.clip(min=classes - 2))), max_terms=1)
    assert 2 <= model.n_leaves <= 8


def test_many_weak_columns_are_not_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2300, 30))
    assert held_out(x, x.sum(1) + 3 * rng.normal(size=2300) > 0, 300)[1] > 0.7


@pytest.mark.parametrize("classes", [2, 3])
def test_an_interval_around_a_handful_of_rows_must_be_asked_for(classes):
    x = np.arange(3000)[:, None]
    y = np.minimum(x[:, 0] // 1000, classes - 1)
    y[500:514] = 1
    assert not treeforge.predict(treeforge.train(dataset(x, y)), x[500:514]).any()
    assert treeforge.train(dataset(x, y), min_samples_leaf=5).n_leaves == classes + 2


@pytest.mark.parametrize(("columns", "cells"), [(2, 2), (3, 2), (2, 3), (2, 4)])
def test_parity_and_checkerboards(columns, cells):
    x = np.random.default_rng(0).uniform(0, cells, (3500, columns + 1))
    assert held_out(x, x[:, :columns].astype(int).sum(1) % 2, 1500)[1] > 0.9


def test_a_narrow_exception_to_a_noisy_trend_gets_its_leaf():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(24_000, 3)), rng.integers(100, size=24_000)])
    y = (x[:, :3].sum(1) + rng.logistic(size=24_000) > 2) | np.isin(x[:, 3], [40, 41, 42])
    model, _ = held_out(x, y, 20_000)
    assert treeforge.predict(model, np.array([[-1, -1, -1, code] for code in (39, 40, 42, 43)])).tolist() == [
        0,
        1,
        1,
        0,
    ]


def test_a_rare_class_gets_a_leaf():
    x, y = diagonal(5000)
    y[np.argsort(x[:, 3])[:8]] = 9
    assert 9 in treeforge.predict(treeforge.train(dataset(x, y)), x)


def test_several_devices_give_as_good_a_tree():
    script = """
import jax, treeforge, builders
from treeforge.inducers.search import loop
_, state = loop.place(0, jax.numpy.zeros((1, 150)), 1)
assert [shard.data.shape for shard in state.addressable_shards] == [(1, 50)] * 3
for method, options in [("forge", {"restarts": 4}), ("de-odt", {"generations": 30}), ("oc1-de", {"generations": 30}),
                        ("gp", {"generations": 200})]:
    print(builders.accuracy(treeforge.train(builders.mixed(0), method, **options), builders.mixed(1, 2000)))
"""
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | flags, cwd=ROOT / "tests")
    scores = list(map(float, printed.split()))
    assert scores[0] == accuracy(treeforge.train(mixed(0), restarts=4), mixed(1, 2000))
    assert min(scores) > 0.9


def test_frontier_lists_draws_and_saves(cli, tmp_path):
    arguments = "--folds", 3, "--jobs", 1, "--json", "--plot", "f.svg", "--save", 2, "-o", "two.json"
    points = json.loads(cli("frontier", PENGUINS, *arguments).stdout)
    assert [point["max_leaves"] for point in points[:2]] == [2, 3]
    assert points[0]["accuracy"] < 0.8 < 0.95 < points[1]["accuracy"]
    assert points[-1]["leaves"] < points[-1]["max_leaves"]
    assert treeforge.load("two.json").n_leaves == 2
    assert "cap 2" in (tmp_path / "f.svg").read_text()

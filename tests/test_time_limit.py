"""Time limits, on a clock that only work moves."""

import warnings
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

import treeforge
from builders import accuracy, dataset, mixed
from treeforge.data.sample import prepare
from treeforge.inducers import monitor
from treeforge.inducers.de import de_odt
from treeforge.inducers.forge import augmentation, gates, kernel
from treeforge.inducers.search import loop
from treeforge.trees import axis
from treeforge.trees.design import Design

# Roughly a core's speeds.
SECONDS_A_SCAN, SECONDS_A_CELL, SECONDS_A_MULTIPLY_ADD = 2e-3, 5e-8, 2e-11


@pytest.fixture
def clock(monkeypatch):
    clock, scan, fit = SimpleNamespace(now=0.0), axis.best_cuts, kernel._fit

    def timed_scan(projections, statistics, *others):
        clock.now += SECONDS_A_SCAN + SECONDS_A_CELL * len(projections) * statistics.size
        return scan(projections, statistics, *others)

    def timed_fit(wiring, rows, settings, state, period, start, stop):
        clock.now += SECONDS_A_MULTIPLY_ADD * int(stop - start) * kernel.BLOCK * 4 * wiring.above.size
        return fit(wiring, rows, settings, state, period, start, stop)

    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(axis, "best_cuts", timed_scan)
    monkeypatch.setattr(kernel, "_fit", timed_fit)
    monkeypatch.setattr(gates, "THREADS", 1)
    return clock


def clusters(classes, rows, columns=20):
    rng, labels = np.random.default_rng(0), np.arange(rows) % classes
    return dataset(rng.normal(size=(classes, columns))[labels] + 0.1 * rng.normal(size=(rows, columns)), labels)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("forge", {}),
        ("forge", {"max_terms": 1, "max_leaves": 8}),
        ("oc1-de", {}),
    ],
)
def test_a_thousand_classes_end_near_the_limit(clock, method, options):
    model = treeforge.train(clusters(1_000, 4_000), method, time_limit=1, **options)
    assert 0.8 <= clock.now < 1.6
    assert model.n_leaves > 1


@pytest.mark.parametrize("limit", [0.1, 0.45, 1, 1.5])
def test_caps_hold_wherever_time_runs_out(clock, monkeypatch, limit):
    monkeypatch.setattr(kernel, "CHUNK_WORK", 1e7)  # so that this tree is too large to assess at once
    data = clusters(60, 2_400, columns=6)
    model = treeforge.train(data, time_limit=limit, max_leaves=40, max_terms=2)
    assert clock.now < limit + 0.05
    assert model.n_leaves <= 40
    assert all(len(getattr(node.split, "terms", [])) <= 2 for node in model.nodes if node.kind == "branch")
    assert accuracy(model, data) > 0.2


def test_chunks_and_a_limit_that_is_not_reached_change_nothing(clock, monkeypatch):
    whole = treeforge.train(mixed(0))
    monkeypatch.setattr(kernel, "CHUNK_WORK", 1e6)
    assert treeforge.train(mixed(0), time_limit=1e3).nodes == whole.nodes


def test_a_generation_of_de_odt_scores_fewer_rows_under_a_limit(monkeypatch):
    monkeypatch.setattr(de_odt, "WORK_A_SECOND", 1)
    scored, thinned = [], Design.thinned
    monkeypatch.setattr(Design, "thinned", lambda *given: scored.append(thinned(*given)) or scored[-1])
    data = clusters(2, 3_000, columns=4)
    model = treeforge.train(data, "de-odt", time_limit=600, generations=20)
    assert len(scored[-1].sample) <= de_odt.LEAST_ROWS
    assert accuracy(model, data) > 0.99
    assert sum(sum(leaf.counts) for leaf in model.leaves.values()) == 3_000


def test_a_limit_that_loading_uses_up_still_gives_each_class_a_leaf(clock, monkeypatch):
    def slow_to_start(*given, augment=gates.augment):
        clock.now += 5
        return augment(*given)

    monkeypatch.setattr(gates, "augment", slow_to_start)
    data = clusters(4, 200)
    assert accuracy(treeforge.train(data, time_limit=1), data) > 0.99


@pytest.mark.parametrize(
    ("method", "options"), [("gp", {}), ("de-odt", {}), ("oc1-de", {}), ("forge", {"max_terms": 1})]
)
def test_a_kernel_that_compiles_past_the_limit_is_left_behind(clock, monkeypatch, method, options):
    def slow_to_compile(first_call):
        clock.now += 0.9
        return Future()

    monkeypatch.setattr(loop, "in_background", slow_to_compile)
    data = clusters(6, 600)
    with warnings.catch_warnings(record=True, action="always") as said:
        model = treeforge.train(data, method, time_limit=1, max_leaves=4, min_samples_leaf=20, **options)
    assert any("this is a greedy tree" in str(one.message) for one in said) == (method in ("gp", "de-odt"))
    assert clock.now < 1.3
    assert 1 < model.n_leaves <= 4
    assert accuracy(model, data) > 0.3


def test_forge_searches_fewer_rows_under_a_limit(monkeypatch):
    monkeypatch.setattr(augmentation, "ROWS_A_SECOND", 10)
    design = Design(prepare(clusters(3, 9_000, columns=2)))
    sizes = [len(augmentation.augment(design, 0, None, limit).sample) for limit in (600, None)]
    assert sizes == [pytest.approx(6_000, abs=3), 9_000]

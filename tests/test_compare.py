import csv
import json
import os
import signal
import subprocess
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import LocalCluster
from scipy import stats
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import treeforge
from builders import dataset, mixed
from conftest import PENGUINS
from treeforge.evaluation import statistics, workers

METHODS = "forge:max_leaves=3,gp:generations=20,cart,logistic"
ON_LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def scores(result):
    return [{**fit["scores"], "seconds": 0} for fit in result["fits"]]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return scores(treeforge.compare(PENGUINS, METHODS, folds=4, jobs=1, journal=tmp_path_factory.mktemp("journal")))


def test_friedman_matches_scipy_with_ties():
    table = np.random.default_rng(0).integers(5, size=(15, 4)).astype(float)
    found = statistics.across_sets(table, list("abcd"))["friedman"]
    assert (found["statistic"], found["p"]) == pytest.approx(tuple(stats.friedmanchisquare(*table.T)))


@pytest.mark.parametrize("methods", [3, 4, 5])
def test_bergmann_hommel_equals_its_definition(methods):
    """A hypothesis stands if it is in a transitive set whose least p exceeds alpha over the set's size."""
    pairs = list(combinations(range(methods), 2))
    p = np.random.default_rng(methods).random(len(pairs)) ** 3
    subsets = (set(subset) for size in range(1, len(pairs) + 1) for subset in combinations(pairs, size))
    closed = [s for s in subsets if all(len(s & set(combinations(t, 2))) != 2 for t in combinations(range(methods), 3))]
    bounds = np.array([max(len(s) * min(p[pairs.index(h)] for h in s) for s in closed if pair in s) for pair in pairs])
    expected = [min(1, bounds[p <= value].max()) for value in p]
    np.testing.assert_allclose(statistics.bergmann_hommel(p, methods), expected)


def test_holm_takes_over_above_nine_methods():
    np.testing.assert_allclose(statistics.holm(np.array([0.01, 0.04, 0.03])), [0.03, 0.06, 0.06])
    assert statistics.across_sets(np.random.default_rng(0).random((5, 10)), list("abcdefghij"))["adjustment"] == "Holm"


def test_scores_table_and_its_outputs(cli):
    Path("t.csv").write_text("set;=a;b|c;$d_$\n" + "".join(f"s{i};9{i},5;8{i};7{i % 3}\n" for i in range(8)))
    outputs = "-o", "r.csv", "-o", "r.md", "--cd-diagram", "cd.png", "--p-graph", "p.svg"
    result = json.loads(cli("compare", "--scores", "t.csv", "--json", *outputs).stdout)
    assert result["ranks"] == {"=a": 1, "b|c": 2, "$d_$": 3}
    assert result["friedman"]["statistic"] == 16
    assert next(csv.DictReader(Path("r.csv").read_text().splitlines()))["first"] == "'=a"
    assert "| b\\|c | 2.000 |" in Path("r.md").read_text()
    assert "$d_$" in Path("p.svg").read_text()
    assert treeforge.compare_scores("t.csv", lower_is_better=True)["ranks"]["=a"] == 3
    Path("t.csv").write_text("set,a,b\nx,1,2\ny,,3\n")
    assert 'line 3, column "a"' in cli("compare", "--scores", "t.csv", status=2).stderr


def test_folds_are_scikit_learns_and_every_baseline_runs():
    data, methods = mixed(0), "cart,pruned-cart,naive-bayes,mlp:max_iter=200,rbf,random-forest:n_estimators=9,logistic"
    data.labels[0], data.classes[:] = 3, [0, 1, 2, 3]  # a class smaller than the folds
    results = treeforge.compare({"a": data}, methods, folds=3, jobs=1)["results"]
    assert all(result["accuracy"] > 0.8 and result["fits"] == 3 for result in results)
    x, y = np.random.default_rng(0).normal(size=(90, 3)).astype("f"), np.arange(90) % 3
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    expected = cross_val_score(DecisionTreeClassifier(random_state=0), x, y, cv=folds)
    assert [fit["accuracy"] for fit in scores(treeforge.compare((x, y), "cart", folds=5, jobs=1))] == expected.tolist()


def test_train_cv_reports_what_compare_does(cli, serial):
    printed = cli("train", PENGUINS, "--max-leaves", 3, "--cv", 4, "--jobs", 1).stdout
    assert f"Cross-validated accuracy {100 * np.mean([fit['accuracy'] for fit in serial[:4]]):.1f} ±" in printed


def test_the_journal_is_used_only_for_the_same_fit():
    def resumed(data, method="cart", **plan):
        return sum(
            fit["resumed"] for fit in treeforge.compare({"a": data}, method, jobs=1, **{"folds": 3} | plan)["fits"]
        )

    data = mixed(0)
    assert [resumed(data), resumed(data), resumed(data, repeats=2), resumed(data, fresh=True)] == [0, 3, 3, 0]
    assert resumed(data, "cart:max_depth=2") == resumed(data, seed=7) == resumed(data, folds=2) == 0
    data.columns[0, 0] += 1
    assert resumed(data) == 0


def test_a_failed_fit_loses_no_other():
    wide = dataset(np.random.default_rng(0).normal(size=(20, 2000)), np.arange(20) % 2)
    result = treeforge.compare({"wide": wide, "usual": mixed(0)}, "de-odt:generations=1,cart", folds=2, jobs=1)
    assert [entry["fits"] for entry in result["results"]] == [0, 2, 2, 2]
    assert "--max-depth" in result["fits"][0]["error"]
    assert result["data_sets"] == 1


def test_a_task_that_kills_its_worker_is_found():
    tasks = [partial(abs, -1), partial(os._exit, 1), partial(abs, -3)]
    assert dict(workers.completed(tasks, 2, None)) == {0: 1, 1: None, 2: 3}


def test_an_error_that_is_no_dead_worker_surfaces():
    with pytest.raises(ValueError, match="invalid literal"):
        dict(workers.completed([partial(abs, -1), partial(int, "one")], 2, None))


def started(folder, *options):
    """A run in another process, once it has recorded a fit."""
    command = ["treeforge", "compare", PENGUINS, "--methods", METHODS, "--folds", "4", "--json", "--journal", folder]
    process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE)
    while not any(path.stat().st_size for path in folder.glob("*.jsonl")):
        assert process.poll() is None
        time.sleep(0.01)
    return process


def test_two_processes_killed_and_resumed_give_the_serial_scores(tmp_path, serial):
    with started(tmp_path, "--jobs", "2") as process:
        process.kill()
    result = treeforge.compare(PENGUINS, METHODS, folds=4, jobs=2, journal=tmp_path)
    assert 0 < sum(fit["resumed"] for fit in result["fits"]) < 16
    assert scores(result) == serial


def test_a_cluster_that_loses_a_worker_gives_the_serial_scores(tmp_path, serial):
    with (
        LocalCluster(n_workers=2, **ON_LOOPBACK) as cluster,
        started(tmp_path, "--scheduler", cluster.scheduler_address) as process,
    ):
        os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        assert scores(json.loads(process.communicate(timeout=300)[0])) == serial


def test_a_cluster_gives_up_only_the_task_that_kills_its_worker():
    """With one worker and no second chances, Dask also blames the task that waits behind that one."""
    tasks = [partial(os._exit, 1), partial(abs, -2), partial(abs, -3)]
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, **ON_LOOPBACK) as cluster,
    ):
        assert dict(workers.completed(tasks, None, cluster.scheduler_address)) == {0: None, 1: 2, 2: 3}
        with pytest.raises(ValueError, match="invalid literal"):
            dict(workers.completed([partial(int, "one")], None, cluster.scheduler_address))


def test_a_cluster_whose_last_worker_is_not_replaced_gets_a_message(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 2)
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as cluster:
        address = cluster.scheduler_address
        command = ["dask", "worker", address, "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        with subprocess.Popen(command) as worker:
            try:
                cluster.wait_for_workers(1, timeout=60)
                with pytest.raises(treeforge.TreeforgeError, match="has no worker"):
                    dict(workers.completed([partial(os._exit, 1)], None, address))
            finally:
                worker.kill()

"""What the benchmark scripts share: the data folder, the protocol's folds, timing and tables."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from joblib import Memory
from platformdirs import user_cache_path
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeforge
from treeforge.evaluation.folds import stratified
from treeforge.evaluation.journal import own_software
from treeforge.runtime.evaluator import evaluate

PAPER_SETS = [
    *("glass", "diabetes", "balance-scale", "heart-statlog", "iris", "australian", "ionosphere", "wine", "sonar"),
    *("vehicle", "liver-disorders", "page-blocks", "blood-transfusion", "breast-tissue", "movement-libras"),
    *("parkinsons", "seeds", "segment", "ecoli", "spambase"),
]
RISK_SETS = [
    *("adult", "attrition", "bank", "caravan", "credit-data"),
    *("credit-g", "hmda", "lending-club", "mlc-churn", "telco"),
]
REGRESSION_SETS = [
    *("abalone", "ames", "auto-mpg", "california", "computers"),
    *("concrete", "cpu-act", "deliveries", "diamonds", "kin8nm"),
]

PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""

# A long search resumes. What it found is kept until treeforge's source changes.
remembered = Memory(user_cache_path("treeforge") / "benchmarks" / own_software()[:16], verbose=0).cache


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="a folder that holds NAME.csv or NAME.csv.gz, at any depth")
    return arguments


def find(folder, name):
    found = sorted(folder.rglob(f"{name}.csv*"))
    if not found:
        raise SystemExit(f"There is no {name}.csv under {folder}.")
    return found[0]


def load(folder, name):
    task = "regression" if name in REGRESSION_SETS else None  # abalone's rings and cpu-act's percents could be classes
    return treeforge.read_dataset(find(folder, name), lambda note: None, task=task)


def first_fold(data, seed=0):
    """Training and test rows: the first of five stratified folds."""
    return tuple(map(data.take, stratified(data.labels, 5, seed)[0]))


def accuracy(model, data):
    return float(np.mean(evaluate(model, data.inputs_for(model)).labels == data.labels))


def pruned_cart(train):
    """scikit-learn's best tree: pruned by five-fold cross-validation."""
    kind, y = (DecisionTreeClassifier, train.labels) if train.classes else (DecisionTreeRegressor, train.targets)
    grid = {"ccp_alpha": np.geomspace(3e-3, 1e-4, 6) * (1 if train.classes else y.var())}
    search = GridSearchCV(kind(random_state=0), grid, cv=stratified(train.labels, 5, 0), n_jobs=-1)
    return search.fit(train.columns.T, y).best_estimator_


def best_time(function, repeats=5):
    """The least of some timings, after one call to warm up."""
    function()
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        timings.append(time.perf_counter() - began)
    return min(timings)


def peak_memory(*command):
    """In GB, of a command that runs in a process of its own."""
    done = subprocess.run([sys.executable, "-c", PEAK_MEMORY, *map(str, command)], check=True, capture_output=True)
    return float(done.stdout)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def header(*titles):
    print()
    row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")

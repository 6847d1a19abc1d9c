"""What ten times the rows, leaves or terms cost, in time and in the memory that NumPy and Python allocate."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import treeforge
from common import best_time, header, row
from speed import generated
from treeforge.tables import as_dataset
from treeforge_schemas import Branch, Leaf, Linear, Output, Points, Term

METHODS = {
    "forge": {},
    "oc1-de": {"generations": 20, "max_depth": 4},
    "de-odt": {"generations": 20, "max_depth": 4},
    "gp": {"generations": 200},
}


def compare(title, task_for, size, repeats=5):
    small, large = (best_time(task_for(count), repeats) for count in (size, 10 * size))
    task = task_for(10 * size)
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row(title, f"{size:,}", f"{small:.3g}", f"{large:.3g}", f"{large / small:.1f}", f"{peak / 2**20:,.0f}")


def training(method, rows):
    return partial(treeforge.train, as_dataset(generated(rows, 10, 3)), method, **METHODS[method])


def capped(method, cap, size):
    """On rows that have use for many leaves and terms. The cap takes the place of any on depth."""
    options = {name: value for name, value in METHODS[method].items() if (name, cap) != ("max_depth", "max_leaves")}
    return partial(treeforge.train, as_dataset(generated(10_000, 30, 8)), method, **options, **{cap: size})


def reading(folder, rows):
    x, y = generated(rows, 10, 3)
    pd.DataFrame(x).assign(y=y).to_csv(path := Path(folder, f"{rows}.csv"), index=False)
    return partial(treeforge.read_dataset, path)


def noise_tree(leaves):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8 * leaves, 10)), rng.integers(3, size=8 * leaves)
    return treeforge.from_sklearn(DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(x, y))


def long_sums(terms):
    """A risk with one split and one table, each of so many terms."""
    rng = np.random.default_rng(0)
    stump = treeforge.from_sklearn(DecisionTreeClassifier().fit(rng.normal(size=(2, terms)), [0, 1]))
    slopes = [Term(feature=i, weight=1 + i % 7) for i in range(terms)]
    ramps = [Term(feature=i, weight=1 + i % 7, low=-1, high=1) for i in range(terms)]
    root = Branch(split=Linear(terms=slopes, threshold=0), points=Points(terms=ramps), yes=1, no=2, counts=[1, 1])
    leaves = Leaf(points=Points(start=1), counts=[0, 1]), Leaf(points=Points(start=-1), counts=[1, 0])
    return stump.changed(nodes=[root, *leaves], output=Output(kind="risk", cut=0))


if __name__ == "__main__":
    header("what grows", "from", "seconds", "seconds for ten times as many", "ratio", "their peak, MB")
    for method in METHODS:
        compare(f"{method}, rows", partial(training, method), 10_000, repeats=1)
        compare(f"{method}, `max_leaves`", partial(capped, method, "max_leaves"), 10, repeats=1)
        compare(f"{method}, `max_terms`", partial(capped, method, "max_terms"), 3, repeats=1)
    with tempfile.TemporaryDirectory() as temporary:
        compare("reading, rows", partial(reading, temporary), 50_000)
    model = training("forge", 10_000)()
    compare("predict, rows", lambda rows: partial(treeforge.predict, model, generated(rows, 10, 3)[0]), 50_000)
    for to in ("c", "python", "js", "sql", "onnx", "dot", "rules", "html"):
        compare(f"{to}, leaves", lambda leaves, to=to: partial(treeforge.export, noise_tree(leaves), to), 300)
        compare(f"{to}, terms", lambda terms, to=to: partial(treeforge.export, long_sums(terms), to), 50)

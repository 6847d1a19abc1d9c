"""Time each feature beside its peer, through the command line and through Python. Run nothing else meanwhile."""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import treeforge
from common import PAPER_SETS, best_time, first_fold, header, load, parser, peak_memory, pruned_cart, row
from treeforge import ForgeClassifier
from treeforge_schemas import counted

PEER_SCRIPT = """
import sys, pandas, sklearn.tree
frame = pandas.read_csv(sys.argv[1])
sklearn.tree.DecisionTreeClassifier().fit(frame.iloc[:, :-1], frame.iloc[:, -1])
"""


def report(what, peer, ours, theirs, note=""):
    row(what, peer, f"{ours:.3g}", f"{theirs:.3g}", ours / theirs, note)


def once(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def process(*command, cache="cache"):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("JAX_", "PYTHONDONT"))}
    environment["XDG_CACHE_HOME"] = str(Path(cache).resolve())
    return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True, env=environment)


@cache
def generated(rows, columns, classes):
    informative = min(columns // 2, 20)
    clusters = 1 if classes > 10 else 2
    x, y = make_classification(
        rows, columns, n_informative=informative, n_classes=classes, n_clusters_per_class=clusters, random_state=1
    )
    return x.round(4).astype(np.float32), y


def written(rows, columns, classes):
    import pyarrow.csv

    x, y = generated(rows, columns, classes)
    path = Path(f"{rows}x{columns}.csv")
    if not path.exists():
        pyarrow.csv.write_csv(pyarrow.table({f"c{i}": column for i, column in enumerate(x.T)} | {"y": y}), path)
    return path


def start_up(folder):
    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    peer, train = best_time(process(sys.executable, "-c", PEER_SCRIPT, "iris.csv")), ("treeforge", "train")
    empty = min(once(process(*train, "iris.csv", cache=f"empty{k}")) for k in range(3))
    report(
        "`train` on iris, warm cache", "pandas and a scikit-learn tree", best_time(process(*train, "iris.csv")), peer
    )
    report("the same, empty cache", "the same", empty, peer)
    path = written(400, 11, 2)
    peer = best_time(process(sys.executable, "-c", PEER_SCRIPT, path), 2)
    report("the same, 400 x 11, a shape new to the cache", "the same", once(process(*train, path)), peer)
    export, peer = (
        process("treeforge", "export", "model.json", "--to", "c"),
        process(sys.executable, "-c", "import sklearn.tree"),
    )
    report("`export --to c`", "`import sklearn.tree`", best_time(export), best_time(peer))


def small_fits(folder):
    timings = {}
    for name in PAPER_SETS:
        data = load(folder, name)
        x, y = data.columns.T.astype(float), data.labels
        timings[name] = [best_time(partial(kind().fit, x, y), 2) for kind in (ForgeClassifier, RandomForestClassifier)]
    report("`forge`, summed over the 20 sets", "random forest", *np.sum(list(timings.values()), axis=0))


def fits_beside(what, peer, kind, rows, columns, classes):
    """Compilation is included."""
    (x, y), fitted = generated(rows * 5 // 4, columns, classes), (ForgeClassifier(), kind(random_state=0))
    timings = [once(partial(one.fit, x[:rows], y[:rows])) for one in fitted]
    ours, theirs = (one.score(x[rows:], y[rows:]) for one in fitted)
    report(what, peer, *timings, f"accuracy {ours:.1%} with {fitted[0].get_n_leaves()} leaves, against {theirs:.1%}")


def large_fits(folder):
    fits_beside("`forge` on 2,000 x 1,000", "random forest", RandomForestClassifier, 2_000, 1_000, 2)
    fits_beside("`forge` on 10,000 x 40, 100 classes", "random forest", RandomForestClassifier, 10_000, 40, 100)
    fits_beside("`forge` on 1,000,000 x 20", "scikit-learn tree", DecisionTreeClassifier, 1_000_000, 20, 3)


def files(folder):
    path = written(1_000_000, 20, 3)
    peer = best_time(partial(pd.read_csv, path), 2)
    for command in ("train", path), ("predict", "model.json", path, "-o", "out.csv"):
        memory = f"{peak_memory('treeforge', *command):.2f} GB"
        seconds = once(process("treeforge", *command))
        report(f"`{command[0]}` on a CSV of 1,000,000 x 20", "`pandas.read_csv`", seconds, peer, memory)


def prediction(folder):
    for name in ("magic", "satimage"):
        train, test = first_fold(load(folder, name))
        tree, model = pruned_cart(train), treeforge.train(train)
        x = test.columns.T[np.random.default_rng(0).integers(len(test.labels), size=1_000_000)]
        note = f"{model.n_leaves} leaves and {model.n_terms} terms, against {tree.get_n_leaves()} leaves"
        for rows, repeats in (1_000_000, 3), (1, 500):
            timings = (
                best_time(partial(f, x[:rows]), repeats) for f in (partial(treeforge.predict, model), tree.predict)
            )
            report(
                f"`predict`, {name}, {counted(rows, 'row')}", "pruned scikit-learn tree", *timings, note * (rows > 1)
            )


def parallel(folder):
    command = ["treeforge", "compare", written(1_500, 12, 3), written(3_000, 8, 2), "--repeats", 2, "--fresh"]
    command += ["--methods", "forge,gp:generations=500,random-forest"]
    runs = [*command, "--jobs", 2], ["taskset", "-c", 0, *command, "--jobs", 1]
    process(*command, "--repeats", 1)()  # fills the cache of compiled kernels
    two, one = (once(process(*run)) for run in runs)
    report("`compare` on two cores, 120 fits", "itself on one core", two, one)


PARTS = {part.__name__: part for part in (start_up, small_fits, large_fits, files, prediction, parallel)}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = arguments.parse_args()
    folder = given.data.resolve()
    header("treeforge", "peer", "ours, s", "peer's, s", "ours / peer's", "")
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        for part in given.only:
            PARTS[part](folder)

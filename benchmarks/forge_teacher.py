"""forge with its own teacher forest, and with scikit-learn's extra trees in its place. Times are CPU seconds."""

import resource
import subprocess
import sys
import tempfile
import time
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

import treeforge
from common import PAPER_SETS, accuracy, find, header, load, parser, row
from treeforge.evaluation.folds import stratified
from treeforge.inducers.forge import augmentation, teacher

TRAIN = "from treeforge.cli.process import start; start()"
# The import is timed where it would happen: after the command line has tuned the garbage collector.
TRAIN_WITH_IMPORT = (
    "from treeforge.cli import process; main = process.main\n"
    "def importing(): import sklearn.ensemble; main()\n"
    "process.main = importing; process.start()"
)
PEER = (
    "import sys, pandas; from sklearn.tree import DecisionTreeClassifier\n"
    "rows = pandas.read_csv(sys.argv[1]); DecisionTreeClassifier().fit(rows.iloc[:, :-1], rows.iloc[:, -1])"
)


class ExtraTrees:
    """As many trees as forge's own teacher has. The 20 sets have no categories, which it would read as numbers."""

    def __init__(self, sample, rng):
        self.usable = sample.usable
        self.forest = ExtraTreesClassifier(teacher.TREES, random_state=int(rng.integers(2**31)))
        self.forest.fit(sample.columns[self.usable].T, sample.labels, sample.weights)
        self.importances = np.zeros(len(sample.features))
        self.importances[self.usable] = self.forest.feature_importances_

    def predict(self, columns):
        return self.forest.predict(columns[self.usable].T)


TEACHERS = {"its own": teacher.Forest, "scikit-learn's": ExtraTrees}


def cross_validated(data, seed):
    """For each teacher, the means of accuracy, leaves, terms and time over five folds."""
    folds = [tuple(map(data.take, fold)) for fold in stratified(data.labels, 5, seed)]
    treeforge.train(folds[0][0], seed=seed)  # compiles
    results = {name: [] for name in TEACHERS}
    for train, test in folds:
        for name, forest in TEACHERS.items():
            with patch.object(augmentation, "Forest", forest):
                began = time.process_time()
                model = treeforge.train(train, seed=seed)
                seconds = time.process_time() - began
            results[name].append((100 * accuracy(model, test), model.n_leaves, model.n_terms, seconds))
    return np.mean(list(results.values()), axis=1)


def process_time(script, *arguments):
    """The least of five runs, after one that fills the cache."""
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(6):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([sys.executable, "-c", script, *arguments], cwd=folder, check=True, capture_output=True)
            timings.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(timings[1:])


def fits(folder, seeds):
    sets = [load(folder, name) for name in PAPER_SETS]
    results = np.array([[cross_validated(data, seed) for seed in seeds] for data in sets]).mean(axis=1)
    header("teacher", "accuracy, %", "leaves", "terms", "s a fit")
    for name, means in zip(TEACHERS, results.mean(axis=0).tolist(), strict=True):
        row(name, *means)
    differences = results[:, 0, 0] - results[:, 1, 0]
    error = differences.std(ddof=1) / len(differences) ** 0.5
    print(f"\nThe difference in accuracy has a standard error of {error:.2f} over the sets.")


def start_up(folder, _):
    iris = find(folder, "iris").resolve()
    peer = process_time(PEER, iris)
    header("process, on iris", "s", "over the peer's")
    row("pandas and a scikit-learn tree", peer, 1.0)
    for name, script in {"`train`": TRAIN, "`train`, importing `sklearn.ensemble`": TRAIN_WITH_IMPORT}.items():
        seconds = process_time(script, "train", iris)
        row(name, seconds, seconds / peer)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5])
    arguments.add_argument("--only", choices=["fits", "start-up"])
    given = arguments.parse_args()
    for part, run in {"fits": fits, "start-up": start_up}.items():
        if given.only in (None, part):
            run(given.data, given.seeds)

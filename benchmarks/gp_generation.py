"""Time a generation of 150 trees beside the gatree package (pip install --no-deps gatree)."""

import time

import pandas as pd
from gatree.methods.gatreeclassifier import GATreeClassifier

import treeforge
from common import best_time, header, load, parser, row

GENERATIONS = 2_000


def gatree_generation(data):
    """The difference between a longer and a shorter run, which leaves out making the first population."""
    x, y, timings = pd.DataFrame(data.columns.T, columns=data.names), pd.Series(data.labels), []
    for generations in (1, 4):
        began = time.perf_counter()
        GATreeClassifier(random_state=0).fit(x, y, population_size=150, max_iter=generations)
        timings.append(time.perf_counter() - began)
    return (timings[1] - timings[0]) / 3


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    header("set", "treeforge, ms", "gatree, ms", "gatree / treeforge")
    for name in ("iris", "diabetes"):
        data = load(folder, name)
        ours = best_time(lambda data=data: treeforge.train(data, "gp", generations=GENERATIONS), 2) / GENERATIONS
        theirs = gatree_generation(data)
        row(name, 1e3 * ours, 1e3 * theirs, f"{theirs / ours:,.0f}")

"""How far past a time limit a fit ends, on awkward shapes. Each fit is in a new process, and so loads and compiles."""

import argparse
import multiprocessing
import time
import warnings

import numpy as np

import treeforge
from common import header, row
from treeforge.tables import as_dataset

SHAPES = {  # rows, columns and classes; none for a number
    "5,000 x 3,000, 3 classes": (5_000, 3_000, 3),
    "5,000 x 3,000, 2 classes": (5_000, 3_000, 2),
    "5,000 x 3,000, a number": (5_000, 3_000, 0),
    "30,000 x 30, 1,000 classes": (30_000, 30, 1_000),
    "300,000 x 30, 4 classes": (300_000, 30, 4),
    "300,000 x 30, a number": (300_000, 30, 0),
}
METHODS = "forge", "oc1-de", "de-odt", "gp"


def generated(rows, columns, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    scores = np.tanh(x[:, :20] @ rng.normal(size=(20, 16)) / 2) @ rng.normal(size=(16, classes or 1))
    if not classes:
        return x, scores[:, 0]
    return x, np.where(np.arange(rows) < classes, np.arange(rows), scores.argmax(axis=1))


def overrun(shape, method, limit):
    warnings.simplefilter("ignore")
    data, train = as_dataset(generated(*shape), "classification" if shape[2] else "regression"), treeforge.train
    began = time.perf_counter()
    try:
        train(data, method, time_limit=limit)
    except treeforge.TreeforgeError:
        return "refused"
    return f"{time.perf_counter() - began - limit:+.1f}"


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--limit", type=float, default=3, help="seconds")
    arguments.add_argument("--methods", nargs="+", default=METHODS)
    given = arguments.parse_args()
    header(f"seconds past a limit of {given.limit:g}", *given.methods)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for title, shape in SHAPES.items():
            row(title, *(pool.apply(overrun, (shape, method, given.limit)) for method in given.methods))

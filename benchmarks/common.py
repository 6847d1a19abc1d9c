"""What the benchmark scripts share: the data folder, the protocol's folds, timing and tables."""

import argparse
import time
from pathlib import Path

import numpy as np

import treeforge

PAPER_SETS = [
    *("glass", "diabetes", "balance-scale", "heart-statlog", "iris", "australian", "ionosphere", "wine", "sonar"),
    *("vehicle", "liver-disorders", "page-blocks", "blood-transfusion", "breast-tissue", "movement-libras"),
    *("parkinsons", "seeds", "segment", "ecoli", "spambase"),
]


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
    return treeforge.read_dataset(find(folder, name))


def best_time(function, repeats=5):
    """The least of some timings, after one call to warm up."""
    function()
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        timings.append(time.perf_counter() - began)
    return min(timings)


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

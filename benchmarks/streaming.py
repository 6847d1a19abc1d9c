"""Train on a generated file that is too large to hold, as CSV and as Parquet. It needs 5 GB of disk for the default."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import treeforge
from common import header, peak_memory, row

PART_ROWS = 500_000


def part(rng):
    """20 columns. Four classes follow three of them, with noise, and a fifth has about one row in 100,000."""
    x = rng.normal(size=(20, PART_ROWS)).round(3).astype(np.float32)
    y = (x[0] + 2 * x[1] + 0.3 * rng.normal(size=PART_ROWS) > 0.5) + 2 * (x[2] > 1)
    return pa.table({f"x{i}": column for i, column in enumerate(x)} | {"y": np.where(x[3] > 4.3, 4, y)})


def write(path, rows):
    """Gives the rows of each class."""
    rng, counts = np.random.default_rng(0), 0
    writer = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with writer(path, part(rng).schema) as file:
        for _ in range(rows // PART_ROWS):
            file.write(table := part(rng))
            counts += np.bincount(table["y"], minlength=5)
    return counts


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--rows", type=int, default=20_000_000)
    rows = arguments.parse_args().rows
    header(f"{rows:,} x 20", "file, GB", "seconds", "peak memory, GB", "leaves", "accuracy, %")
    for name in "CSV", "Parquet":
        with tempfile.TemporaryDirectory() as folder:
            counts, saved = write(path := Path(folder, f"rows.{name.lower()}"), rows), Path(folder, "model.json")
            began = time.perf_counter()
            peak = peak_memory("treeforge", "train", path, "-o", saved)
            seconds, model = time.perf_counter() - began, treeforge.load(saved)
            assert model.nodes[0].counts == counts.tolist()
            accuracy = 100 * model.training.figures["accuracy"]
            row(name, path.stat().st_size / 2**30, round(seconds), peak, model.n_leaves, accuracy)

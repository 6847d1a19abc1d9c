"""The points of accuracy that forge and CART lose when the columns are spoiled, on eight of the smaller sets."""

from dataclasses import replace

import numpy as np

import treeforge
from common import header, load, parser, row

SETS = "australian", "balance-scale", "diabetes", "glass", "heart-statlog", "iris", "seeds", "wine"


def with_outliers(x, rng):
    return np.where(rng.random(x.shape) < 0.003, x + 1e4 * x.std(1, keepdims=True) * rng.choice([-1, 1], x.shape), x)


CHANGES = {
    "none": lambda x, rng: x,
    "rescaled and shifted": lambda x, rng: (x + 10 * x.std(1, keepdims=True)) * 10 ** rng.uniform(-4, 4, (len(x), 1)),
    "a constant and a duplicate": lambda x, rng: np.vstack([x, np.ones_like(x[0]), x[0]]),
    "heavy tails (sinh of the z-score)": lambda x, rng: np.sinh(
        (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    ),
    "0.3% extreme cells": with_outliers,
    "20 noise columns": lambda x, rng: np.vstack([x, rng.normal(size=(20, x.shape[1]))]),
}


def changed(data, change):
    columns = change(data.columns, np.random.default_rng(0)).astype(np.float32)
    return replace(data, columns=columns, names=[f"x{i}" for i in range(len(columns))], levels=[None] * len(columns))


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    header("change", "forge, %", "CART, %")
    for title, change in CHANGES.items():
        results = treeforge.compare({name: changed(load(folder, name), change) for name in SETS}, "forge,cart")[
            "results"
        ]
        row(title, *(100 * np.mean([result["accuracy"] for result in results[k::2]]) for k in range(2)))

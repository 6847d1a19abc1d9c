"""Put the JSON of `treeforge compare` beside Tables 2 and 4 of Rivera-Lopez and Canul-Reich (2018)."""

import argparse
import json
from pathlib import Path

import pandas as pd

from common import header, row

NOT_COMPARABLE = "breast-tissue"  # the paper's copy seems to have lost its measurements

if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    for name in ("comparison", "accuracies", "leaves"):
        arguments.add_argument(name, type=Path)
    given = arguments.parse_args()
    results = pd.DataFrame(json.loads(given.comparison.read_text())["results"])
    results = results[results.method != "forge"]  # forge_accuracy.py reports it
    for title, measure, factor, path in (
        ("accuracy, %", "accuracy", 100, given.accuracies),
        ("leaves", "leaves", 1, given.leaves),
    ):
        ours = factor * results.pivot_table(measure, "data", "method", sort=False)
        table = pd.read_csv(path, index_col=0)[["OC1-DE", "DE-ODT"]].add_suffix(", published").join(ours)
        header(title, *table.columns)
        means = {"mean of 19": table.drop(NOT_COMPARABLE).mean()}
        for name, cells in [*table.iterrows(), *means.items()]:
            row(name, *(f"{cell:,.{2 if name in means else 1}f}" for cell in cells))

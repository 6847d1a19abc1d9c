"""The experiment of Karakatič and Podgorelec (2014): heuristic against random crossover. It resumes when run again."""

import numpy as np

import treeforge
from common import header, load, parser, row

SETS = "autos", "glass", "diabetes", "iris", "primary-tumor", "sonar"
PAPER = "gp:leaf_labels=evolved:size_penalty=0"

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=10, help="of ten folds, at the paper's settings")
    arguments.add_argument("--default-repeats", type=int, default=3, help="at treeforge's")
    given = arguments.parse_args()
    sets = {name: load(given.data, name) for name in SETS}
    for title, method, repeats in ("defaults", "gp", given.default_repeats), ("paper's settings", PAPER, given.repeats):
        found = treeforge.compare(sets, [method, f"{method}:crossover=random"], repeats=repeats)
        measures = [f"{who} {what}" for who in ("heuristic", "random") for what in ("accuracy, %", "F, %", "leaves")]
        header(f"{title}, {repeats} x 10 folds", *measures, "Mann-Whitney p")
        table = [[100 * one["accuracy"], 100 * one["macro_f1"], one["leaves"]] for one in found["results"]]
        table = np.reshape(table, (len(SETS), -1))
        for name, cells, test in zip(SETS, table, found["mann_whitney"], strict=True):
            row(name, *cells, f"{test['p']:.3f}")
        row("mean", *table.mean(0), "")

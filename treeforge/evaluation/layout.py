"""Results as tables of text, for the terminal and for Markdown."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from treeforge_schemas import counted
from treeforge_schemas.errors import visible

# Each measure's heading, factor and decimals.
COLUMNS = {
    "accuracy": ("accuracy %", 100, 1),
    "macro_f1": ("macro F1", 1, 3),
    "leaves": ("leaves", 1, 1),
    "terms": ("terms", 1, 1),
    "seconds": ("fit seconds", 1, 2),
}
HEADINGS = [heading for heading, _, _ in COLUMNS.values()]


class Section(NamedTuple):
    title: str
    rows: list[list[str]]  # the first holds the headings
    text_columns: int = 1


def cells(summary: Mapping[str, Any]) -> list[str]:
    """Each measure's mean and, where there is one, its standard deviation."""
    return [
        " ± ".join(f"{factor * v:,.{places}f}" for v in (summary[key], summary.get(f"{key}_sd")) if v is not None)
        or "-"
        for key, (_, factor, places) in COLUMNS.items()
    ]


def sections(comparison: Mapping[str, Any]) -> Iterator[Section]:
    results, ranks = comparison.get("results", []), comparison.get("ranks", {})
    if results:
        title = f"Mean ± standard deviation over {comparison['repeats']} x {comparison['folds']} folds."
        rows = [[visible(result["data"]), result["method"], *cells(result)] for result in results]
        yield Section(title, [["data", "method", *HEADINGS], *rows], 2)
    if comparison.get("data_sets", 0) > 1:
        failed = {fit["data"] for fit in comparison.get("fits", []) if fit["error"]}
        rows = [["method", "mean rank", *(HEADINGS if results else [])]]
        for method in sorted(ranks, key=ranks.get):
            own = [result for result in results if result["method"] == method and result["data"] not in failed]
            means = {key: _mean([result[key] for result in own]) for key in COLUMNS}
            rows.append([visible(method), f"{ranks[method]:.3f}", *(cells(means) if results else [])])
        yield Section(f"Over {counted(comparison['data_sets'], 'data set')}; rank 1 is the best.", rows)
    if friedman := comparison.get("friedman"):
        title = f"Friedman statistic {friedman['statistic']:.3f}, p = {friedman['p']:.4g}."
        rows = [
            [visible(pair["first"]), visible(pair["second"]), f"{pair['p']:.4e}", f"{pair['adjusted_p']:.4e}"]
            for pair in comparison["pairs"]
        ]
        yield Section(title, [["method", "against", "p", f"{comparison['adjustment']} p"], *rows], 2)
    elif tests := comparison.get("mann_whitney"):
        rows = [[visible(t["data"]), t["first"], t["second"], f"{t['u']:g}", f"{t['p']:.4g}"] for t in tests]
        title = "Mann-Whitney U on the folds' accuracies. Folds share training rows, so p is only a guide."
        yield Section(title, [["data", "method", "against", "U", "p"], *rows], 3)


def _mean(values: list[float | None]) -> float | None:
    return None if not values or None in values else float(np.mean(np.array(values, float)))

"""The target column."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa

from treeforge.data.arrays import Floats, recode
from treeforge.tables.categories import Categories, read_categories, typed_labels
from treeforge.tables.cells import is_readable
from treeforge.tables.inference import check_levels, check_not_trailed
from treeforge.tables.numbers import spell_out
from treeforge.tables.table import Table
from treeforge_schemas import TreeforgeError, limits, quoted

LabelCase = Literal["keep", "merge"] | None
FEW = 20  # this many distinct values can always be classes


def read_labels(table: Table, index: int, case: LabelCase, insisted: bool) -> tuple[list[Any], Floats]:
    """The sorted classes and each row's class. `insisted` accepts a column of many values."""
    found = read_categories(table, index)
    if problem := _problem(table, index, found, insisted):
        check_not_trailed(table, index, found)
        raise TreeforgeError(
            f"{table.source}: the target {quoted(table.names[index])} {problem}\n{_advice(table, index)}"
        )
    check_levels(table, index, found.levels)
    labels = typed_labels(found.levels if case == "keep" else _one_spelling(table, index, found, case))
    classes = sorted(set(labels))
    if len(classes) < 2:
        raise TreeforgeError(f"{table.source}: every label is {quoted(*classes)}.\n{_advice(table, index)}")
    return classes, recode(found.codes, [classes.index(label) for label in labels])


def looks_continuous(values: Floats, sizes: Floats) -> bool:
    """Whether these different numbers, with so many rows each, are amounts and not classes."""
    distinct, rows = len(values), sizes.sum()
    if distinct <= FEW:
        return bool(distinct > rows / 2 and (values % 1 > 0).any())
    return bool((values % 1 > 0).any() or distinct > rows / 4 or np.median(sizes) < 3)


def _problem(table: Table, index: int, found: Categories, insisted: bool) -> str | None:
    distinct, rows = len(found.levels), int(found.sizes.sum())
    if distinct < 2:
        return f"has a single class, {quoted(*found.levels)}." if distinct else "is empty."
    if not insisted and (distinct > FEW or distinct > rows / 2):
        values = np.fmin(*spell_out(pa.chunked_array([found.levels])).values.values())
        insist = table.option("categorical", table.names[index])
        remedy = f" If they are classes, pass {insist}." if distinct <= limits.CLASSES else ""
        if found.sizes @ np.isnan(values) < rows / 2:
            if looks_continuous(values, found.sizes):
                return f"looks continuous, with {distinct:,} different numbers, and treeforge predicts classes.{remedy}"
        elif distinct > max(FEW, rows / 2):
            return f"has {distinct:,} values in {rows:,} rows.{remedy}"
    return f"has {distinct:,} classes, and the limit is {limits.CLASSES:,}." if distinct > limits.CLASSES else None


def _advice(table: Table, target: int) -> str:
    distinct = {i: len(column[:10_000].unique()) for i, column in enumerate(table.columns) if is_readable(column)}
    likely = [i for i, count in distinct.items() if i != target and 2 <= count <= min(FEW, max(2, len(table) / 2))]
    likely.sort(key=lambda i: distinct[i])
    names = f" Likely columns: {quoted(*(table.names[i] for i in likely))}." if likely else ""
    return f"Choose the column to predict with --target.{names}"


def _one_spelling(table: Table, index: int, found: Categories, case: LabelCase) -> list[str]:
    """Each label in its most frequent case."""
    usual: dict[str, str] = {}
    for k in np.argsort(-found.sizes, kind="stable"):
        label = found.levels[k]
        if usual.setdefault(label.casefold(), label) != label and case is None:
            raise table.cell_error(
                found.first_row(label),
                index,
                f"differs only in case from the label {quoted(usual[label.casefold()])}.\n"
                "Pass --label-case merge if they are one class, or --label-case keep if they are two.",
            )
    return [usual[label.casefold()] for label in found.levels]

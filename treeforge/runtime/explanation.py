"""Why a row got its answer: its path, with its values and, in each sum, every term's contribution and the margin."""

from typing import Any

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.runtime.contract import coded, goes_yes, operand, total
from treeforge.runtime.prediction import columns_of
from treeforge.runtime.routing import visits
from treeforge_exporters import wording
from treeforge_schemas import Branch, Category, Feature, Linear, Model, Threshold
from treeforge_schemas.errors import visible


def explain(model: Model, data: Any) -> list[str]:
    """One text for each row, with its steps separated by semicolons."""
    return explain_columns(model, columns_of(model, data))


def explain_columns(model: Model, columns: Floats) -> list[str]:
    columns, paths = coded(model, columns), np.full(columns.shape[1], "", object)
    for index, rows in visits(model, columns):
        if isinstance(node := model.nodes[index], Branch):
            split = node.split
            step = _sum(model, split, columns, rows) if split.kind == "linear" else _test(model, split, columns, rows)
            paths[rows] += step + "; "
        else:
            paths[rows] += f"so {visible(model.classes[node.label])} ({wording.support(node)})"
    return list(paths)


def _spelled(values: Floats, spell: Any) -> Any:
    """Each distinct value is spelled once."""
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([spell(value) for value in distinct], object)[positions]


def _values(feature: Feature, values: Floats, filled: bool = False) -> Any:
    def spell(value: Any) -> str:
        if feature.kind == "categorical":
            return visible(feature.levels[int(value)]) if value == value else "missing or unseen"
        stand_in = f" (read as {wording.number(feature.fill)})" if filled else ""
        return str(value).removesuffix(".0") if value == value else f"missing{stand_in}"

    return f"{wording.title(feature)} = " + _spelled(values, spell)


def _test(model: Model, split: Threshold | Category, columns: Floats, rows: Ints) -> Any:
    values, answers = columns[split.feature][rows], goes_yes(split, model.features, columns, rows).astype(int)
    if isinstance(split, Category) or wording.asks_if_missing(split):
        sides = [f" ({' '.join(wording.question(model, split, answer))})" for answer in (False, True)]
    else:
        sides = [f"{how} {sign} {wording.number(split.threshold)}" for how in ("", ", read as") for sign in ("<=", ">")]
        answers += 2 * np.isnan(values)
    return _values(model.features[split.feature], values) + np.array(sides, object)[answers]


def _sum(model: Model, split: Linear, columns: Floats, rows: Ints) -> Any:
    text: Any = ""
    for term in split.terms:
        contributions = term.weight * operand(term, model.features, columns, rows) + 0
        text += _values(model.features[term.feature], columns[term.feature][rows], filled=True)
        text += _spelled(contributions, " adds {:.6g}, ".format)
    threshold = wording.number(split.threshold)

    def verdict(value: float) -> str:
        sign = ">" if value > split.threshold else "<="
        return f"sum {value:.6g} {sign} {threshold} (margin {value - split.threshold:+.4g})"

    return text + _spelled(total(split.terms, model.features, columns, rows), verdict)

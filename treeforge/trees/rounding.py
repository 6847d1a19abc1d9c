"""Rewrite splits with the fewest digits and terms that keep the training rows where they are."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from treeforge.data.arrays import Floats, Ints, Mask
from treeforge.runtime.contract import goes_yes, operand, total
from treeforge.trees.draft import Node
from treeforge_schemas import (
    CategoricalFeature,
    Category,
    Feature,
    Linear,
    Missing,
    NumericFeature,
    Split,
    Term,
    Threshold,
)
from treeforge_schemas.float32 import between, shortest
from treeforge_schemas.sums import Side

# How far rounding one weight may move a sum, as a share of the sum's spread; tried in turn.
PRECISIONS = (0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6)
TOTAL_TOLERANCE = 0.1  # the largest share of any one total, such as a class's weight, that rounding may move


def round_splits(root: Node, tolerance: float = 0.0) -> None:
    """Round every split. `tolerance` is the share of a node's rows that rounding may send the other way."""
    for node in root.walk():
        round_split(node, tolerance)


def round_split(node: Node, tolerance: float = 0.0) -> None:
    if node.split is None:
        return
    yes = node.answers(node.split)
    if isinstance(node.split, Linear):
        node.split, swapped = _linear(node, node.split, yes, tolerance)
        if swapped:
            node.children.reverse()
        now = node.answers(node.split)
        if ((now ^ swapped) != yes).any():
            node.graft(node)
        yes = now
    if isinstance(node.split, Threshold):
        node.split = _threshold(node, node.split, yes)
        if isinstance(node.split, Missing) and (node.answers(node.split) != yes).all():  # it asked for a value
            node.children.reverse()


def _threshold(node: Node, split: Threshold, yes: Mask) -> Threshold | Missing:
    x, feature = node.sample.columns[split.feature][node.rows], node.sample.features[split.feature]
    assert isinstance(feature, NumericFeature)
    known = ~np.isnan(x)
    if (known & yes).any() and (known & ~yes).any():
        threshold = between(float(x[known & ~yes].max()), float(x[known & yes].min()))
        split = split.model_copy(update={"threshold": threshold})
    else:  # it asks only whether the value is missing, so no number beyond those seen should change sides
        return Missing(feature=split.feature)
    if known.all():  # nothing was learned about missing values, so they follow their imputed value
        split = split.model_copy(update={"missing": "yes" if feature.fill > split.threshold else "no"})
    return split


def _linear(node: Node, split: Linear, yes: Mask, tolerance: float) -> tuple[Split, bool]:
    """The split with its most influential term first, at weight 1, and whether that swapped its sides."""
    features, columns, rows = node.sample.features, node.sample.columns, node.rows
    spreads = np.array([operand(term, features, columns, rows).std() for term in split.terms])
    weights = np.array([term.weight for term in split.terms])
    order = np.argsort(-abs(weights) * spreads, kind="stable")[: np.count_nonzero(spreads)]
    lead = weights[order[0]]
    swapped = bool(lead < 0)
    spread = total(split.terms, features, columns, rows).std() / abs(lead)
    for precision in PRECISIONS:
        short = [1.0, *(shortest(weights[k] / lead, precision * spread / spreads[k]) for k in order[1:])]
        if not np.isfinite(short).all():
            break
        terms = _by_column(_gathered([split.terms[k] for k in order], short))
        threshold = _same_cut(total(terms, features, columns, rows), yes ^ swapped, node, tolerance)
        if threshold is not None:
            return simplest(terms, threshold, features), swapped
    return split, False


def _gathered(terms: Sequence[Term], weights: Sequence[float]) -> list[Term]:
    """The terms at new weights, without zeros, and with a column's equally weighted levels in one indicator."""
    gathered: list[Term] = []
    for term, weight in zip(terms, weights, strict=True):
        levels = term.levels and sorted(term.levels)
        for k, earlier in enumerate(gathered):
            alike = (earlier.feature, earlier.weight) == (term.feature, weight)
            if alike and levels and earlier.levels and set(levels).isdisjoint(earlier.levels):
                gathered[k] = earlier.model_copy(update={"levels": sorted(earlier.levels + levels)})
                break
        else:
            gathered.append(term.model_copy(update={"weight": float(weight), "levels": levels}))
    return [term for term in gathered if term.weight]


def _by_column(terms: list[Term]) -> list[Term]:
    """Each column's terms follow its first."""
    columns = list(dict.fromkeys(term.feature for term in terms))
    return sorted(terms, key=lambda term: columns.index(term.feature))


def turn_sums(root: Node, outcomes: Floats) -> None:
    """Make the rows above each sum's threshold those with the higher mean of these outcomes."""
    for node in root.walk():
        if isinstance(split := node.split, Linear):
            weights = node.sample.multiplicity
            yes, no = (np.average(outcomes[side.rows], weights=weights[side.rows]) for side in node.children)
            terms = [term.model_copy(update={"weight": -term.weight}) for term in split.terms]
            turned = Linear(terms=terms, threshold=0 - split.threshold)
            if yes < no and (node.answers(turned) != node.answers(split)).all():  # no row lies on the threshold
                node.split, node.children = turned, node.children[::-1]


def _same_cut(sums: Floats, yes: Mask, node: Node, tolerance: float) -> float | None:
    """A threshold with as many rows above it as `yes` has, and nearly the same ones."""
    rank = len(yes) - int(yes.sum())
    below, above = np.partition(sums, [rank - 1, rank])[[rank - 1, rank]].tolist()
    moved = node.rows[(sums > below) != yes]
    moved_totals = node.objective.totals(node.sample, moved)
    close = len(moved) <= tolerance * len(yes) and (abs(moved_totals) <= TOTAL_TOLERANCE * abs(node.totals)).all()
    return between(below, above) if close and _can_spare(node, moved) else None


def _can_spare(node: Node, rows: Ints) -> bool:
    """Whether every leaf under the node would keep enough rows without these."""
    sample = node.sample
    if not sample.min_leaf_rows or not len(rows):
        return True
    kept = (leaf.rows[~np.isin(leaf.rows, rows)] for leaf in node.leaves())
    return all(sample.fills_leaf(sample.multiplicity[part].sum()) for part in kept)


def simplest(terms: list[Term], threshold: float, features: Sequence[Feature]) -> Split:
    """A sum over one column as a plainer split, where one asks the same of every value."""
    index, feature = terms[0].feature, features[terms[0].feature]
    linear = Linear(terms=terms, threshold=threshold)
    if any(term.feature != index for term in terms):
        return linear

    def answers(*values: float) -> list[bool]:
        columns = np.broadcast_to(np.array(values, np.float32), (len(features), len(values)))
        return list(goes_yes(linear, features, columns, np.arange(len(values))))

    missing: Side = "yes" if answers(np.nan)[0] else "no"
    if isinstance(feature, CategoricalFeature):
        levels = list(compress(feature.levels, answers(*range(len(feature.levels)))))
        return Category(feature=index, levels=levels, missing=missing)
    numbers = [term for term in terms if not term.missing]
    if not numbers and answers(np.nan, 0) == [True, False]:
        return Missing(feature=index)
    if len(numbers) == 1 and numbers[0].weight == 1 and numbers[0].operand.low <= threshold < numbers[0].operand.high:
        return Threshold(feature=index, threshold=threshold, missing=missing)
    return linear

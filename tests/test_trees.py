"""Criteria, the axis-parallel search, pruning and rounding, against hand-worked values and brute force."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from builders import dataset, mixed
from treeforge.data.sample import prepare
from treeforge.objectives.classes import Classes
from treeforge.objectives.criteria import CRITERIA
from treeforge.objectives.objective import Objective
from treeforge.runtime.contract import goes_yes
from treeforge.trees import axis, pruning
from treeforge.trees.design import Design
from treeforge.trees.draft import Draft, Node
from treeforge.trees.finishing import leaf_values, simplify
from treeforge.trees.greedy import grow, grow_and_prune
from treeforge.trees.rounding import round_splits
from treeforge_schemas import Category, Linear, Missing, Term, Threshold
from treeforge_schemas.float32 import between


def cut(feature, threshold, missing="no"):
    return Threshold(feature=feature, threshold=threshold, missing=missing)


def greedy(sample, max_depth=None):
    root = Node(sample, CRITERIA["gini"])
    grow(root, lambda level: [axis.best_split(node).split for node in level], max_depth)
    return root


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("twoing", 0.4 * 0.6 / 4 * (0.75 + 1 / 12 + 2 / 3) ** 2),
        ("gini", 0.66 - 0.4 * 0.375 - 0.6 * 4 / 9),
        ("information-gain", 1.0889 - 0.4 * 0.562335 - 0.6 * 0.636514),
        ("max-minority", -2),
        ("sum-minority", -3),
        ("sum-of-impurities", -(0.75 + 4 / 3)),
    ],
)
def test_criteria(name, expected):
    assert CRITERIA[name].gain(np.array([3.0, 1, 0]), np.array([0.0, 2, 4])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["twoing", "gini", "information-gain", "sum-minority"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("least", [0, 14])
def test_best_axis_split_equals_brute_force(name, seed, least):
    rng = np.random.default_rng(seed)
    x = rng.integers(5, size=(40, 3)).astype(float)
    x[rng.random(x.shape) < 0.15] = np.nan
    sample = prepare(dataset(x, rng.integers(2, size=40), [None, None, list("abcde")], rng.integers(1, 4, 40)))
    sample = replace(sample, min_leaf_rows=least, usable=[0, 1] if least else sample.usable)  # subsets are then inexact
    rows = np.arange(len(sample))

    def value(split):
        yes = goes_yes(split, sample.features, sample.columns, rows)
        if min(sample.multiplicity[yes].sum(), sample.multiplicity[~yes].sum()) < least - 1e-9:
            return -np.inf
        return CRITERIA[name].split_score(sample.counts(rows[yes]), sample.counts(rows[~yes]))

    splits = [cut(i, t, side) for i in (0, 1) for t in range(5) for side in ("yes", "no")]
    subsets = [list(levels) for k in range(1, 6) for levels in combinations(sample.features[2].levels, k)]
    splits += [Category(feature=2, levels=levels, missing="no") for levels in subsets if not least]
    found = axis.best_split(Node(sample, CRITERIA[name]))
    assert found.score == pytest.approx(max(map(value, splits))) == value(found.split)


def test_pessimistic_errors_match_quinlans_example():
    assert [pruning.pessimistic_errors(n, 0) / n for n in (6, 9, 1)] == pytest.approx([0.206, 0.143, 0.75], abs=1e-3)
    assert pruning.pessimistic_errors(16, 1) == pytest.approx(2.476, abs=1e-3)
    assert pruning.pessimistic_errors(2, 1.6) == 2


def test_pruning_raises_the_largest_branch():
    x = np.column_stack([np.arange(44), np.arange(44) % 2])
    root = Node(prepare(dataset(x, x[:, 1])), Classes())
    few, many = root.divide(cut(0, 39.5))
    few.divide(cut(0, 42.5))
    many.divide(cut(1, 0.5))
    pruning.prune_error_based(root)
    assert root.split == cut(1, 0.5)
    assert [(leaf.weight, leaf.loss) for leaf in root.leaves()] == [(22, 0), (22, 0)]


def test_pruning_removes_a_split_that_fits_noise():
    y = np.zeros(100)
    y[[30, 60]] = 1
    root = greedy(prepare(dataset(np.arange(100)[:, None], y)))
    assert len(root.leaves()) > 2
    pruning.prune_error_based(root)
    assert len(root.leaves()) == 1


def subtrees(node):
    """(leaves, errors) of every pruning."""
    if not node.children:
        return [(1, node.loss)]
    yes, no = map(subtrees, node.children)
    return [(1, node.loss)] + [(a + b, e + f) for a, e in yes for b, f in no]


@pytest.mark.parametrize("most", range(1, 9))
def test_leaf_cap_and_cost_complexity_are_optimal(most):
    rng = np.random.default_rng(most)
    sample = prepare(dataset(rng.normal(size=(80, 2)), rng.integers(3, size=80)))
    options, capped, pruned = subtrees(greedy(sample, 4)), greedy(sample, 4), greedy(sample, 4)
    pruning.limit_leaves(capped, most)
    assert len(capped.leaves()) <= most
    assert sum(leaf.loss for leaf in capped.leaves()) == min(e for leaves, e in options if leaves <= most)
    pruning.prune_cost_complexity(pruned, most / 160)
    assert sum(leaf.loss + most / 2 for leaf in pruned.leaves()) == min(e + most / 2 * n for n, e in options)


@pytest.mark.parametrize(("below", "above", "expected"), [(1.9, 3.1, 2.5), (2, 3, 2.5), (-1, 2, 0), (1234, 5678, 3000)])
def test_thresholds_are_short_and_keep_a_margin(below, above, expected):
    assert between(below, above) == expected


def test_neighbouring_floats_are_still_separated():
    below = np.float32(0.1)
    assert between(float(below), float(np.nextafter(below, np.float32(1)))) == below


@pytest.mark.parametrize("seed", range(10))
def test_folding_and_rounding_move_no_row(seed):
    sample, rng = prepare(mixed(seed)), np.random.default_rng(seed)
    design, root = Design(sample), Node(sample, Classes())
    plane = rng.normal(size=design.width)
    yes, no = root.divide(design.split(plane))
    assert yes.rows.tolist() == np.flatnonzero(design.matrix(root.rows) @ plane > 0).tolist()
    before = len(root.split.model_dump_json())
    round_splits(root)
    assert len(root.split.model_dump_json()) < before
    assert root.split.terms[0].weight == 1
    after = Node(sample, Classes()).divide(root.split)
    assert {tuple(node.rows) for node in after} == {tuple(yes.rows), tuple(no.rows)}


def number(weight, feature=0, **kind):
    return Term(feature=feature, weight=weight, **kind)


@pytest.mark.parametrize(
    ("terms", "threshold", "kind"),
    [
        ([number(2, low=-1, high=1), number(-1, 1, high=0.5), number(3, 1, missing=True)], 0.3, Linear),
        ([number(1, high=0), number(-1, low=0)], -0.5, Linear),
        ([number(1, low=-1, high=0), number(1, low=1, high=2), number(1, missing=True)], 1.2, Linear),
        ([number(-2, low=-1, high=1)], 0.4, Threshold),
        ([number(1), number(2, missing=True)], 1, Threshold),
        ([number(-2, missing=True)], -1, Missing),
        ([number(1, 2, levels=["a", "b"]), number(1, 2, levels=["b"]), number(2, 2, missing=True)], 1.5, Category),
    ],
)
def test_rounding_keeps_clamps_and_tests_for_missing(terms, threshold, kind):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(300, 2)), rng.integers(3, size=300)])
    x[rng.random(x.shape) < 0.1] = np.nan
    root = Node(prepare(dataset(x, rng.integers(2, size=300), [None, None, list("abc")])), Classes())
    sides = {tuple(child.rows) for child in root.divide(Linear(terms=terms, threshold=threshold))}
    round_splits(root)
    assert isinstance(root.split, kind)
    assert {tuple(child.rows) for child in root.divide(root.split)} == sides
    if kind is Linear:
        assert {term.operand for term in root.split.terms} == {term.operand for term in terms}


def test_a_threshold_under_every_value_asks_whether_one_is_missing():
    root = Node(prepare(dataset([[1], [2], [np.nan]], [0, 0, 1])), Classes())
    root.divide(cut(0, -5))
    round_splits(root)
    assert root.split == Missing(feature=0)
    assert [child.totals.tolist() for child in root.children] == [[0, 1], [2, 0]]


class SquaredError(Objective):
    """Reads each label as a position in `targets`. Its statistics are the weight, and the target's first two powers."""

    def __init__(self, targets):
        self.targets = np.array(targets)

    def row_statistics(self, sample, rows):
        return sample.weights[rows] * self.targets[sample.labels[rows]] ** np.arange(3)[:, None]

    def totals(self, sample, rows):
        return self.row_statistics(sample, rows).sum(axis=1)

    def weight(self, totals):
        return totals[..., 0]

    def impurity(self, totals):
        return totals[..., 2] - totals[..., 1] ** 2 / (totals[..., 0] + 1e-20)

    loss = impurity

    def leaf_value(self, totals, prior):
        return totals[1] / totals[0]

    def decision(self, value):
        return value


def test_a_tree_grows_prunes_and_finishes_under_squared_error():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(10, size=300), rng.integers(4, size=300), rng.normal(size=300)])
    y = np.where(x[:, 0] > 6, -20, np.where(np.isin(x[:, 1], [0, 2]), 3, -1)) + rng.normal(scale=0.3, size=300)
    data = dataset(x, y, [None, list("abcd"), None])
    sample, objective = prepare(data), SquaredError(data.classes)

    def grown(leaf_penalty):
        grow_and_prune(root := Node(sample, objective), leaf_penalty, 6, lambda: False)
        return root

    overgrown = grown(0)
    assert len(overgrown.leaves()) > 20
    pruning.limit_leaves(overgrown, 3)
    for root in simplify(Draft(grown(5))), simplify(Draft(overgrown)):
        splits = [node.split for node in root.walk() if node.split]
        assert [split.feature for split in splits] == [0, 1]
        assert splits[0].threshold == 6.5
        assert set(splits[1].levels) in ({"a", "c"}, {"b", "d"})
        values = leaf_values(root)
        assert sorted(values[leaf] for leaf in root.leaves()) == pytest.approx([-20, -1, 3], abs=0.1)

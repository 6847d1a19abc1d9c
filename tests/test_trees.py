"""Criteria, the axis-parallel search, pruning and shortening, against hand-worked values and brute force."""

from itertools import combinations

import numpy as np
import pytest

from builders import dataset, mixed
from treeforge.data.sample import prepare
from treeforge.objectives.criteria import CRITERIA, score
from treeforge.runtime.contract import goes_yes
from treeforge.trees import axis, pruning
from treeforge.trees.design import Design
from treeforge.trees.draft import Node, grow
from treeforge.trees.rounding import between, shorten
from treeforge_schemas import Category, Threshold


def cut(feature, threshold, missing="no"):
    return Threshold(feature=feature, threshold=threshold, missing=missing)


def greedy(sample, max_depth=None):
    def choose(level):
        return [axis.best_split(sample, node.rows, CRITERIA["gini"]).split for node in level]

    grow([root := Node(sample)], choose, max_depth)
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
    assert CRITERIA[name](np.array([3.0, 1, 0]), np.array([0.0, 2, 4])) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["twoing", "gini", "information-gain", "sum-minority"])
@pytest.mark.parametrize("seed", range(6))
def test_best_axis_split_equals_brute_force(name, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(5, size=(40, 3)).astype(float)
    x[rng.random(x.shape) < 0.15] = np.nan
    sample = prepare(dataset(x, rng.integers(2, size=40), [None, None, list("abcde")], rng.integers(1, 4, 40)))
    rows = np.arange(len(sample))

    def value(split):
        yes = goes_yes(split, sample.features, sample.columns, rows)
        return score(CRITERIA[name], sample.counts(rows[yes]), sample.counts(rows[~yes]))

    splits = [cut(i, t, side) for i in (0, 1) for t in range(5) for side in ("yes", "no")]
    subsets = [list(levels) for k in range(1, 6) for levels in combinations(sample.features[2].levels, k)]
    splits += [Category(feature=2, levels=levels, missing="no") for levels in subsets]
    found = axis.best_split(sample, rows, CRITERIA[name])
    assert found.score == pytest.approx(max(map(value, splits))) == value(found.split)


def test_charges_match_quinlans_example():
    assert [pruning.charge(n, 0) / n for n in (6, 9, 1)] == pytest.approx([0.206, 0.143, 0.75], abs=1e-3)
    assert pruning.charge(16, 1) == pytest.approx(2.476, abs=1e-3)
    assert pruning.charge(2, 1.6) == 2


def test_pruning_raises_the_largest_branch():
    x = np.column_stack([np.arange(44), np.arange(44) % 2])
    root = Node(prepare(dataset(x, x[:, 1])))
    few, many = root.divide(cut(0, 39.5))
    few.divide(cut(0, 42.5))
    many.divide(cut(1, 0.5))
    pruning.prune_error_based(root)
    assert root.split == cut(1, 0.5)
    assert [(leaf.weight, leaf.errors) for leaf in root.leaves()] == [(22, 0), (22, 0)]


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
        return [(1, node.errors)]
    yes, no = map(subtrees, node.children)
    return [(1, node.errors)] + [(a + b, e + f) for a, e in yes for b, f in no]


@pytest.mark.parametrize("most", range(1, 9))
def test_leaf_cap_and_cost_complexity_are_optimal(most):
    rng = np.random.default_rng(most)
    sample = prepare(dataset(rng.normal(size=(80, 2)), rng.integers(3, size=80)))
    options, capped, priced = subtrees(greedy(sample, 4)), greedy(sample, 4), greedy(sample, 4)
    pruning.limit_leaves(capped, most)
    assert len(capped.leaves()) <= most
    assert sum(leaf.errors for leaf in capped.leaves()) == min(e for leaves, e in options if leaves <= most)
    pruning.prune_cost_complexity(priced, most / 160)
    assert sum(leaf.errors + most / 2 for leaf in priced.leaves()) == min(e + most / 2 * n for n, e in options)


@pytest.mark.parametrize(("below", "above", "expected"), [(1.9, 3.1, 2.5), (2, 3, 2.5), (-1, 2, 0), (1234, 5678, 3000)])
def test_thresholds_are_short_and_keep_a_margin(below, above, expected):
    assert between(below, above) == expected


def test_neighbouring_floats_are_still_separated():
    below = np.float32(0.1)
    assert between(float(below), float(np.nextafter(below, np.float32(1)))) == below


@pytest.mark.parametrize("seed", range(10))
def test_folding_and_shortening_move_no_row(seed):
    sample, rng = prepare(mixed(seed)), np.random.default_rng(seed)
    design, root = Design(sample), Node(sample)
    plane = rng.normal(size=design.width)
    yes, no = root.divide(design.split(plane))
    assert yes.rows.tolist() == np.flatnonzero(design.matrix(root.rows) @ plane > 0).tolist()
    before = len(root.split.model_dump_json())
    shorten(root)
    assert len(root.split.model_dump_json()) < before
    assert root.split.terms[0].weight == 1
    after = Node(sample).divide(root.split)
    assert {tuple(node.rows) for node in after} == {tuple(yes.rows), tuple(no.rows)}

"""Models, rows and data sets made for tests, and the slow, obvious reading of a model."""

import math
import shutil
from fractions import Fraction

import numpy as np
import pytest

import treeforge
from treeforge.data.dataset import Dataset
from treeforge_schemas import (
    Branch,
    CategoricalFeature,
    Category,
    Leaf,
    Linear,
    Model,
    NumericFeature,
    Term,
    Threshold,
    Training,
)

HOSTILE = [
    *('say "hi"', "it's", "back\\slash\\", "new\nline\r", "*/ end /*", "what??/", "<&>]", "class", "int", "None"),
    *("温度", "größe", "a b", "a_b", "A-B", "N_FEATURES", "label", "probabilities", "X", "\\N\\G", "{x}%s", "1st"),
    *('"""', "\u202eevil", "</script><img src=x onerror=alert(1)>", "x; DROP TABLE t --", "coding: rot13", "__proto__"),
]


def needs(*programs):
    absent = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def numeric(name, low=-5.0, high=5.0, fill=0.3):
    return NumericFeature(name=name, min=low, max=high, fill=fill, spread=1)


def leaf(label, n_classes=2):
    counts = [9.0 if k == label else 1.0 for k in range(n_classes)]
    return Leaf(counts=counts, probabilities=[count / sum(counts) for count in counts])


def branch(split, yes, no, n_classes=2):
    return Branch(split=split, yes=yes, no=no, counts=[10.0] * n_classes)


def model_of(features, nodes, classes=("no", "yes"), target="answer"):
    training = Training(method="test", options={}, seed=0, rows=20, data_hash="", treeforge_version="0")
    return Model.of(target, list(classes), features, nodes, training)


def random_split(rng, features, kinds):
    def some_levels(feature, least=0):
        return rng.permutation(np.array(feature.levels, object))[
            : rng.integers(least, len(feature.levels) + 1)
        ].tolist()

    def number():
        return float(
            rng.choice([round(rng.normal(), 1) or 1.0, rng.normal(), rng.normal() * 10.0 ** rng.integers(-6, 6)])
        )

    if "linear" in kinds and rng.random() < 0.5:
        chosen = rng.choice(len(features), rng.integers(1, len(features) + 2)).tolist()
        levels = [some_levels(features[i], 1) if features[i].kind == "categorical" else None for i in chosen]
        terms = [Term(feature=i, weight=number(), levels=names) for i, names in zip(chosen, levels, strict=True)]
        return Linear(terms=terms, threshold=number())
    i, side = int(rng.integers(len(features))), str(rng.choice(["yes", "no"]))
    if features[i].kind == "categorical":
        return Category(feature=i, levels=some_levels(features[i]), missing=side)
    return Threshold(feature=i, threshold=number(), missing=side)


def random_model(seed, splits=12, kinds=("linear", "category"), names=None, classes=None):
    """Each leaf has its own probabilities, so equal outputs mean the same leaf."""
    rng = np.random.default_rng(seed)
    words = names or ["red", "green", "blue", "007"]
    features = [
        CategoricalFeature(name=name, levels=words)
        if "category" in kinds and i % 3 == 1
        else numeric(name, fill=rng.normal())
        for i, name in enumerate(names or "abcde")
    ]
    classes = classes or [["x", "y", "z"], [-1, 0, 2**40], [False, True]][seed % 3]
    nodes, open_slots = [None], [0]
    for _ in range(splits):
        at = open_slots.pop(rng.integers(len(open_slots)))
        nodes[at] = branch(random_split(rng, features, kinds), len(nodes), len(nodes) + 1, len(classes))
        open_slots += [len(nodes), len(nodes) + 1]
        nodes += [None, None]
    for at in open_slots:
        shares = rng.dirichlet(np.ones(len(classes)))
        nodes[at] = Leaf(counts=(shares * 20).round().tolist(), probabilities=shares.tolist())
    return model_of(features, nodes, classes, target="".join(names[:7]) if names else "answer")


def any_model(seed, splits, kinds, quantized):
    model = random_model(seed, splits, kinds)
    return treeforge.quantize(model) if quantized else model


def chain(depth, side):
    """Each split has a leaf on one side, and the rest of the tree on `side`."""
    nodes = []
    for level in range(depth):
        split = Threshold(feature=0, threshold=level if side == "yes" else -level, missing=side)
        children = (2 * level + 2, 2 * level + 1) if side == "yes" else (2 * level + 1, 2 * level + 2)
        share = (level + 1) / (depth + 2)
        nodes += [branch(split, *children), Leaf(counts=[1, 1], probabilities=[share, 1 - share])]
    return model_of([numeric("x", -depth, depth)], [*nodes, leaf(0)])


def slow_leaf(model, row):
    """The numeric contract in plain Python. `row` holds floats and texts; None is missing."""

    def value(i):
        if model.features[i].kind == "categorical":
            return row[i] if row[i] in model.features[i].levels else None
        if row[i] is None or math.isnan(row[i]):
            return None
        x, feature = float(np.float32(row[i])), model.features[i]
        if not model.quantized:
            return x
        steps = (Fraction(max(-1e300, min(1e300, x))) - Fraction(feature.offset)) / Fraction(feature.scale)
        return max(-32767, min(32767, math.floor(steps + Fraction(1, 2))))

    at = 0
    while isinstance(node := model.nodes[at], Branch):
        split = node.split
        if split.kind == "linear":
            total = 0.0
            for term in split.terms:
                x = value(term.feature)
                total += term.weight * (
                    x in term.levels if term.levels else model.features[term.feature].fill if x is None else x
                )
            yes = total > split.threshold
        elif (x := value(split.feature)) is None:
            yes = split.missing == "yes"
        else:
            yes = x > split.threshold if split.kind == "threshold" else x in split.levels
        at = node.yes if yes else node.no
    return at


def dataset(x, y, levels=None, weights=None):
    x, (classes, labels) = np.asarray(x, np.float32), np.unique(y, return_inverse=True)
    names = [f"x{i}" for i in range(x.shape[1])]
    weights = np.ones(len(x)) if weights is None else np.asarray(weights, float)
    return Dataset(names, levels or [None] * len(names), x.T.copy(), "y", classes.tolist(), labels, weights)


def accuracy(model, data):
    from treeforge.runtime.routing import find_leaves, labels_at

    return (labels_at(model, find_leaves(model, data.columns_for(model))) == data.labels).mean()


def mixed(seed, rows=240):
    """Three classes that depend on a diagonal, a category and whether a cell is missing."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(rows, 3)) * [1, 100, 1] + [0, 5000, 0], rng.integers(4, size=rows)])
    y = np.where(x[:, 0] + (x[:, 1] - 5000) / 100 > 0, 1, 0)
    y[x[:, 3] == 2] = 2
    x[rng.random(rows) < 0.1, 2] = np.nan
    return dataset(x, y, [None, None, None, ["a", "b", "c", "d"]])

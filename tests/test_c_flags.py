"""Under any floating-point flag, the C export is right or does not compile."""

import itertools
import platform
from functools import cache

import numpy as np
import pytest

import treeforge
from builders import EVERYTHING, branch, leaf, model_of, needs, numeric, random_model
from treeforge.runtime.evaluator import evaluate
from treeforge.verification.probes import cells_of, probe_inputs
from treeforge.verification.runners import c
from treeforge.verification.verdict import differences, expected_answers
from treeforge_schemas import Leaf, Linear, Output, Points, Reading, Term, Threshold
from treeforge_schemas.float32 import LARGEST, SMALLEST_NORMAL

TINY = 2.0**-149
AWKWARD = [np.nan, -np.nan, np.inf, -np.inf, LARGEST, 0.0, -0.0, TINY, -TINY, 3 * TINY, SMALLEST_NORMAL, 1, 1e17, -1e17]
BETWEEN_FLOATS = [TINY / 2, 1.5 * TINY, 2.5 * TINY, -0.6 * TINY, SMALLEST_NORMAL - TINY / 2, 1e-320, 1e300]

# Linking with -Ofast, -ffast-math or -funsafe-math-optimizations also switches flush-to-zero on.
FLAGS = [
    ("gcc", "-Ofast -march=native"),
    ("gcc", "-O0 -ffast-math"),
    ("g++", "-O2 -funsafe-math-optimizations -frounding-math"),
    ("clang", "-O2 -fno-honor-nans -fno-honor-infinities"),
    ("clang", "-O3 -ffast-math -fno-finite-math-only -march=native"),
    ("clang++", "-x c++ -Os -ffp-model=fast -fdenormal-fp-math=positive-zero"),
]


def ladder(splits, origin=0.0, marks=()):
    """Each split has a leaf on its yes side. The third column has the origin, and the second the marks."""
    readings = [Reading(), Reading(missing_numbers=list(marks)), Reading(origin=origin)]
    features = [numeric(name).model_copy(update={"reading": one}) for name, one in zip("abc", readings, strict=True)]
    nodes = [node for i, split in enumerate(splits) for node in (branch(split, 2 * i + 1, 2 * i + 2), leaf(i % 2))]
    return model_of(features, [*nodes, leaf(1)])


def thresholds(origin=0.0):
    cuts = [(2, LARGEST, "yes"), (0, LARGEST, "no"), (0, 2 * TINY, "no"), (0, 0.0, "no"), (1, -TINY, "no")]
    splits = [Threshold(feature=i, threshold=cut, missing=side) for i, cut, side in cuts]
    return ladder(splits, origin, marks=[0.0, 1e308])


def sums():
    """Only left to right does 1e17 + 1 - 1e17 lose the 1."""
    plain = [Term(feature=i, weight=1) for i in (0, 1, 2, 1, 0, 2)]
    tiny = [Term(feature=0, weight=-TINY), Term(feature=1, weight=-1e30, low=-TINY)]
    return ladder([Linear(terms=plain[:4], threshold=1.5), *(Linear(terms=t, threshold=0) for t in (plain, tiny))])


def risk():
    points = Points(start=0.1, terms=[Term(feature=i, weight=0.3) for i in range(3)])
    return ladder([]).changed(nodes=[Leaf(points=points, counts=[1, 1])], output=Output(kind="risk", cut=0.1))


MODELS = {
    "thresholds": thresholds,
    "sums": sums,
    "risk": risk,
    "origin": lambda: thresholds(origin=1.7e9 + 0.1),
    "codes": lambda: treeforge.quantize(thresholds()),
    "codes from an origin": lambda: treeforge.quantize(thresholds(origin=1.7e9 + 0.1)),
    "integer points": lambda: treeforge.quantize(random_model(4, 4, EVERYTHING[:4], output="number")),
    "generated": lambda: random_model(5, 8, EVERYTHING, output="risk"),
}


@cache
def case(name):
    """A model, and its probes with every mix of awkward values."""
    model = MODELS[name]()
    inputs = probe_inputs(model)
    if len(model.features) == 3:
        awkward = AWKWARD + BETWEEN_FLOATS * model.takes_doubles
        inputs = np.hstack([inputs, np.array(list(itertools.product(awkward, repeat=3)), inputs.dtype).T])
    return model, cells_of(model, inputs), expected_answers(evaluate(model, inputs))


def differing(name, folder, cc, cflags):
    model, cells, expected = case(name)
    (folder / "tree.h").write_text(treeforge.export(model, "c", "tree"))
    found = c.run(model, folder / "tree.h", cells, cc=cc, cflags=cflags)
    return differences(model, expected, found, model.quantized).sum()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("cc", "cflags"), [pytest.param(cc, cflags, marks=needs(cc)) for cc, cflags in FLAGS])
def test_fast_math_changes_no_answer(tmp_path, cc, cflags, name):
    assert differing(name, tmp_path, cc, cflags) == 0


X87 = ("-mfpmath=387", "-mfpmath=both") if platform.machine() == "x86_64" else ()


@needs("gcc")
@pytest.mark.parametrize(
    ("cflags", "refused", "remedy"),
    [
        ("-fsingle-precision-constant", {"risk", "origin", "generated"}, "single_precision"),
        *((flag, MODELS.keys() - {"thresholds", "codes", "integer points"}, "(?i)excess.precision") for flag in X87),
    ],
)
@pytest.mark.parametrize("name", MODELS)
def test_other_precisions_are_refused_only_where_doubles_need_theirs(tmp_path, name, cflags, refused, remedy):
    if name in refused:
        with pytest.raises(treeforge.TreeforgeError, match=remedy):
            differing(name, tmp_path, "gcc", f"-O1 {cflags}")
    else:
        assert differing(name, tmp_path, "gcc", f"-O1 {cflags}") == 0

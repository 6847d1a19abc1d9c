"""Every export gives the leaf, score, label and probabilities that predict gives, on rows chosen to break it."""

import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeforge
from builders import (
    EVERYTHING,
    HOSTILE,
    OUTPUTS,
    branch,
    chain,
    leaf,
    model_of,
    models,
    needs,
    numeric,
    random_model,
    slow_answer,
)
from treeforge import files
from treeforge.runtime.evaluator import FEW_ROWS, evaluate
from treeforge.verification import verdict
from treeforge.verification.probes import cells_of, probe_inputs
from treeforge.verification.runners.common import rows_of
from treeforge_exporters import TARGETS, target_of, wording
from treeforge_schemas import CategoricalFeature, Leaf, Linear, Output, Points, Term, Threshold, digest, loads
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST

STRICT = "-Wall -Wextra -pedantic -Werror -Wconversion -Wdouble-promotion -Wshadow"
COMPILERS = [
    pytest.param(cc, f"{language} {level} {STRICT}", marks=needs(cc), id=f"{cc} {level}")
    for cc, language in [("gcc", "-std=c99"), ("clang", "-std=c99"), ("g++", "-std=c++20"), ("clang++", "-x c++")]
    for level in ("-O0", "-O3 -march=native -ffp-contract=fast")
]
EACH_OUTPUT = pytest.mark.parametrize("output", OUTPUTS)


def long_sum(terms):
    split = Linear(terms=[Term(feature=i, weight=0.1 + i % 7) for i in range(terms)], threshold=0.1)
    return model_of([numeric(f"c{i}") for i in range(terms)], [branch(split, 1, 2), leaf(0), leaf(1)])


SPECIAL = {
    "one leaf": lambda: model_of([numeric("a")], [leaf(1)]),
    "one leaf, categories": lambda: model_of([CategoricalFeature(name="X", levels=[])], [leaf(1)]),
    "chain of yes": lambda: chain(300, "yes"),
    "chain of no": lambda: chain(300, "no"),
    "is missing": lambda: model_of(
        [numeric("a")], [branch(Threshold(feature=0, threshold=LARGEST, missing="yes"), 1, 2), leaf(0), leaf(1)]
    ),
    "long sum": lambda: long_sum(150),
    "hostile": lambda: random_model(1, 12, names=HOSTILE, classes=HOSTILE),
    "hostile, quantized": lambda: treeforge.quantize(random_model(1, 5, names=HOSTILE, classes=HOSTILE)),
    "hostile risk": lambda: random_model(2, 3, EVERYTHING, HOSTILE, HOSTILE[3:5], "risk"),
    "hostile number, quantized": lambda: treeforge.quantize(random_model(3, 2, EVERYTHING, HOSTILE, output="number")),
    "a constant": lambda: model_of([numeric("a")], [Leaf(counts=[1])], [], output=Output(kind="number")),
    "a far start": lambda: model_of(
        [numeric("a")],
        [Leaf(points=Points(start=1e12 + 0.1, terms=[Term(feature=0, weight=0.3)]), counts=[1])],
        [],
        output=Output(kind="number"),
    ),
    "huge labels": lambda: random_model(1, 3, classes=[2**62 + 1, -(2**63)]),
}


def check(model, folder, ending, **options):
    path = folder / f"tree{ending}"
    files.write(path, treeforge.export(model, target_of(path), "tree"))
    verdict = treeforge.verify(model, path, **options)
    assert verdict, verdict.example
    return path


@EACH_OUTPUT
@settings(max_examples=15)
@given(st.data())
def test_predict_follows_the_contract(output, data):
    model = data.draw(models(output))
    inputs = probe_inputs(model)
    inputs = inputs[:, np.random.default_rng(0).permutation(np.arange(1900, inputs.shape[1]))[:1500]]
    rows = rows_of(cells_of(model, inputs))
    leaves, scores, labels, probabilities = map(np.array, zip(*(slow_answer(model, row) for row in rows), strict=True))
    np.testing.assert_array_equal(treeforge.apply(model, rows), leaves)
    if model.scored:
        np.testing.assert_array_equal(treeforge.score(model, rows), scores)
    np.testing.assert_array_equal(
        treeforge.predict(model, rows), np.take(model.classes, labels) if model.classes else scores
    )
    if model.classes:
        np.testing.assert_allclose(treeforge.predict_proba(model, rows), probabilities, rtol=0, atol=1e-12)
    few = [evaluate(model, inputs[:, start : start + FEW_ROWS]) for start in range(0, len(rows), FEW_ROWS)]
    np.testing.assert_array_equal(np.concatenate([found.leaves for found in few]), leaves)
    np.testing.assert_array_equal(np.concatenate([found.totals for found in few]), evaluate(model, inputs).totals)
    origins = np.array([[feature.reading.origin] for feature in model.features])
    for largest in (1e30, 100):  # without extreme rows, a matrix product settles most sums
        kept = ~(abs(inputs - origins) > largest).any(axis=0)
        np.testing.assert_array_equal(evaluate(model, inputs[:, kept]).leaves, leaves[kept])


@EACH_OUTPUT
@pytest.mark.parametrize(("cc", "cflags"), COMPILERS)
@settings(max_examples=3)
@given(st.data())
def test_c(tmp_path, cc, cflags, output, data):
    check(data.draw(models(output)), tmp_path, ".h", cc=cc, cflags=cflags)


@EACH_OUTPUT
@pytest.mark.parametrize("ending", [".h", ".py", pytest.param(".js", marks=needs("node")), ".onnx"])
@settings(max_examples=6)
@given(st.data())
def test_every_target(tmp_path, ending, output, data):
    path = check(model := data.draw(models(output)), tmp_path, ending)
    if ending == ".onnx":
        onnx.checker.check_model(proto := onnx.load(path), full_check=True)
        assert [one.name for one in proto.graph.output] == (["label", "probabilities"] if model.classes else ["value"])
        assert loads({entry.key: entry.value for entry in proto.metadata_props}["treeforge_model"]) == model


@needs("gcc", "clang", "g++", "node")
@pytest.mark.parametrize("name", SPECIAL)
def test_special_models(tmp_path, monkeypatch, name):
    probes = probe_inputs(model := SPECIAL[name]())
    monkeypatch.setattr(verdict, "probe_inputs", lambda model, marked: probes)  # slow, and the same for every target
    for cc, cflags in [("gcc", "-std=c99 -O3 -march=native"), ("clang", "-std=c99 -O0"), ("g++", "-O1")]:
        check(model, tmp_path, ".h", cc=cc, cflags=f"{cflags} {STRICT}")
    check(model, tmp_path, ".py")
    check(model, tmp_path, ".js")
    onnx.checker.check_model(check(model, tmp_path, ".onnx"), full_check=True)
    assert len(re.findall(r"\d rows?\b", treeforge.export(model, "rules"))) == 1 + len(model.nodes)


def test_python_compiles_a_sum_of_thousands_and_runs_alone(tmp_path):
    (tmp_path / "wide.py").write_text(treeforge.export(long_sum(5000), "python"))
    script = "import wide; print(wide.predict([1e300] * 5000), wide.predict([-1] * 4999 + [None]))"
    result = subprocess.run([sys.executable, "-S", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "no yes\n", result.stderr


@needs("gcc")
def test_two_models_link_into_one_program_and_keep_their_labels(tmp_path):
    first, second = SPECIAL["hostile"](), random_model(3)
    for name, model in (("one", first), ("two", second)):
        files.write(tmp_path / f"{name}.h", treeforge.export(model, "c", name))
    includes = '#include "one.h"\n#include "two.h"\n#include "one.h"\n'
    (tmp_path / "other.c").write_text(includes + "int other(const float *x) { return two_predict(x); }\n")
    (tmp_path / "main.c").write_text(
        f"#include <stdio.h>\n{includes}int other(const float *);\nint main(void) {{ float x[ONE_N_FEATURES] = {{0}};"
        'for (int k = 0; k < ONE_N_CLASSES; k++) printf("%s\\1", one_class_names[k]);'
        'printf("%d", other(x) == two_predict(x) && one_predict(x) >= 0); return 0; }\n'
    )
    subprocess.run(["gcc", "-std=c99", *STRICT.split(), "main.c", "other.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]).decode().split("\1") == [*HOSTILE, "1"]


@needs("dot")
@EACH_OUTPUT
def test_exports_name_their_model(output):
    model = random_model(0, kinds=EVERYTHING, output=output)
    for to in set(TARGETS) - {"png"}:
        content = treeforge.export(model, to)
        assert digest(model) in (content if isinstance(content, str) else content.decode("latin-1"))


@needs("gcc")
@pytest.mark.parametrize("quantized", [False, True])
def test_c_gives_a_risk_without_any_library(tmp_path, quantized):
    model = random_model(0, kinds=EVERYTHING[:4], output="risk")
    types = "const int16_t *x, uint16_t *out" if quantized else "const float *x, float *out"
    header = treeforge.export(treeforge.quantize(model) if quantized else model, "c")
    (tmp_path / "m.c").write_text(f"{header}void use({types}) {{ model_predict_proba(x, out); }}")
    subprocess.run(["gcc", "-O0", "-fno-stack-protector", "-c", "m.c"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["nm", "-u", tmp_path / "m.o"]) == b""


def test_the_tree_is_written_once():
    assert treeforge.export(chain(7, "yes"), "c").count("(6.0f)") == 1


def test_c_without_sums_has_no_double():
    assert "double" not in treeforge.export(random_model(0, kinds=("category",)), "c")


@needs("dot")
def test_diagram_shows_names_as_they_are():
    nodes = []
    for i in range(len(HOSTILE)):
        split = Threshold(feature=i, threshold=1.5, missing="no")
        nodes += [branch(split, 2 * i + 1, 2 * i + 2, len(HOSTILE)), leaf(i, len(HOSTILE))]
    model = model_of([numeric(name) for name in HOSTILE], [*nodes, leaf(0, len(HOSTILE))], HOSTILE, "".join(HOSTILE))
    texts = {element.text for element in ET.fromstring(treeforge.export(model, "svg")).iter()}
    for name in HOSTILE:
        assert {visible(name), wording.name(name)} <= texts
    assert treeforge.export(model, "png").startswith(b"\x89PNG")


def test_only_pictures_need_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert treeforge.export(random_model(0), "dot").count("->") == 24
    with pytest.raises(treeforge.TreeforgeError, match="apt install graphviz"):
        treeforge.export(random_model(0), "svg")

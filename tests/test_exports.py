"""Every export gives the leaf that predict gives, on rows chosen to break it."""

import itertools
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeforge
from builders import HOSTILE, any_model, branch, chain, leaf, model_of, needs, numeric, random_model, slow_leaf
from treeforge import files
from treeforge.runtime.routing import find_leaves, labels_at, probabilities_at
from treeforge.verification import artifacts
from treeforge.verification.probes import probe_columns
from treeforge_exporters import TARGETS
from treeforge_schemas import CategoricalFeature, Linear, Term, Threshold, digest, loads
from treeforge_schemas.errors import visible
from treeforge_schemas.float32 import LARGEST

STRICT = "-Wall -Wextra -pedantic -Werror -Wconversion -Wdouble-promotion -Wshadow"
COMPILERS = [
    pytest.param(cc, f"{language} {level} {STRICT}", marks=needs(cc), id=f"{cc} {level}")
    for cc, language in [("gcc", "-std=c99"), ("clang", "-std=c99"), ("g++", "-std=c++20"), ("clang++", "-x c++")]
    for level in ("-O0", "-O3 -march=native -ffp-contract=fast")
]
KINDS = [(), ("linear",), ("category",), ("linear", "category")]
models = st.builds(any_model, st.integers(0, 10**6), st.integers(0, 25), st.sampled_from(KINDS), st.booleans())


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
    "hostile": lambda: random_model(1, 40, names=HOSTILE, classes=HOSTILE),
    "hostile, quantized": lambda: treeforge.quantize(random_model(1, 10, names=HOSTILE, classes=HOSTILE)),
    "huge labels": lambda: random_model(1, 3, classes=[2**62 + 1, -(2**63)]),
}


def check(model, folder, ending, run, **options):
    path = folder / f"tree{ending}"
    files.write(path, treeforge.export(model, {".h": "c", ".py": "python"}.get(ending, ending[1:]), "tree"))
    columns = probe_columns(model)
    leaves, answers = find_leaves(model, columns), run(model, path, columns, **options)
    np.testing.assert_array_equal(answers.labels, labels_at(model, leaves))
    slack = 1 / 65535 if model.quantized and ending == ".h" else 0
    np.testing.assert_allclose(answers.probabilities, probabilities_at(model, leaves), rtol=0, atol=slack)
    return path


@settings(max_examples=25)
@given(models)
def test_predict_follows_the_contract(model):
    columns = probe_columns(model)[:, 1800:]
    rows = list(zip(*artifacts.cells(model, columns), strict=True))
    expected = np.array([slow_leaf(model, row) for row in rows])
    np.testing.assert_array_equal(treeforge.apply(model, rows), expected)
    for largest in (1e30, 100):  # without extreme rows, a matrix product settles most sums
        kept = ~(abs(columns) > largest).any(axis=0)
        np.testing.assert_array_equal(find_leaves(model, columns[:, kept]), expected[kept])


@pytest.mark.parametrize(("cc", "cflags"), COMPILERS)
@settings(max_examples=8)
@given(models)
def test_c(tmp_path, cc, cflags, model):
    check(model, tmp_path, ".h", artifacts.run_c, cc=cc, cflags=cflags)


@settings(max_examples=40)
@given(models)
def test_python(tmp_path, model):
    check(model, tmp_path, ".py", artifacts.run_python)


@needs("node")
@settings(max_examples=20)
@given(models)
def test_js(tmp_path, model):
    check(model, tmp_path, ".js", artifacts.run_js)


@settings(max_examples=40)
@given(models)
def test_onnx(tmp_path, model):
    proto = onnx.load(check(model, tmp_path, ".onnx", artifacts.run_onnx))
    onnx.checker.check_model(proto, full_check=True)
    assert loads({entry.key: entry.value for entry in proto.metadata_props}["treeforge_model"]) == model


@needs("gcc", "clang", "g++", "node")
@pytest.mark.parametrize("name", SPECIAL)
def test_special_models(tmp_path, name):
    model = SPECIAL[name]()
    for cc, cflags in [("gcc", "-std=c99 -O3 -march=native"), ("clang", "-std=c99 -O0"), ("g++", "-O1")]:
        check(model, tmp_path, ".h", artifacts.run_c, cc=cc, cflags=f"{cflags} {STRICT}")
    check(model, tmp_path, ".py", artifacts.run_python)
    check(model, tmp_path, ".js", artifacts.run_js)
    onnx.checker.check_model(check(model, tmp_path, ".onnx", artifacts.run_onnx), full_check=True)
    assert treeforge.export(model, "rules").count(" rows;") == model.n_leaves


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


@needs("gcc")
@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only"])
def test_c_refuses_flags_that_would_change_answers(tmp_path, flag):
    with pytest.raises(treeforge.TreeforgeError, match="#error"):
        check(long_sum(3), tmp_path, ".h", artifacts.run_c, cc="gcc", cflags=flag)


@needs("dot")
def test_exports_name_their_model():
    model = random_model(0)
    for to in set(TARGETS) - {"png"}:
        content = treeforge.export(model, to)
        assert digest(model) in (content if isinstance(content, str) else content.decode("latin-1"))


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
    for name in map(visible, HOSTILE):
        assert name in texts
        assert f"{name} > 1.5" in texts or len(name) > 30
    assert treeforge.export(model, "png").startswith(b"\x89PNG")


def test_only_pictures_need_graphviz(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert treeforge.export(random_model(0), "dot").count("->") == 24
    with pytest.raises(treeforge.TreeforgeError, match="apt install graphviz"):
        treeforge.export(random_model(0), "svg")


def test_onnx_sums_keep_their_order_when_a_row_comes_alone():
    """Left to right, the small term is lost and the sum is 0; added last, it would make the sum 1."""
    for order in itertools.permutations(range(3)):
        split = Linear(terms=[Term(feature=i, weight=1) for i in order], threshold=0.5)
        model = model_of([numeric(name) for name in "abc"], [branch(split, 1, 2), leaf(1), leaf(0)])
        session, row = onnxruntime.InferenceSession(treeforge.export(model, "onnx")), np.zeros((1, 3), np.float32)
        row[0, list(order)] = 1e17, 1, -1e17
        assert session.run(["label"], {"X": row})[0].tolist() == treeforge.predict(model, row).tolist() == ["no"]
    clear = np.array([[1e17, 1e17, 1e17], [0, 0, 0]], np.float32)  # each row is settled, though the batch is not
    assert session.run(["label"], {"X": clear})[0].tolist() == ["yes", "no"]
    assert session.run(None, {"X": row[:0]})[1].shape == (0, 2)

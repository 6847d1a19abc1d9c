"""quantize, verify and explain."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeforge
from builders import any_model, branch, leaf, model_of, needs, numeric, random_model
from conftest import PENGUINS
from treeforge import files
from treeforge.verification import artifacts
from treeforge.verification.probes import probe_columns
from treeforge_schemas import Linear, Term, Threshold, dumps, loads
from treeforge_schemas.float32 import step

ENDINGS = {"c": "h", "python": "py", "js": "js", "onnx": "onnx"}


def test_quantize_reports_and_keeps_the_answers(cli):
    cli("train", PENGUINS)
    report = cli("quantize", "model.json", "--data", PENGUINS, "-o", "small.json").stdout
    assert "0 of 344 rows changed" in report
    assert re.search(r"Accuracy (\S+) before, \1 after", report)
    assert cli("predict", "small.json", PENGUINS).stdout == cli("predict", "model.json", PENGUINS).stdout
    assert "already" in cli("quantize", "small.json", "--data", PENGUINS, status=2).stderr


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.floats(-8, 8), st.floats(-100, 100))
def test_few_rows_change_in_any_units(seed, magnitude, shift):
    rng, unit = np.random.default_rng(seed), 10**magnitude
    x = (rng.normal(size=(2000, 3)) + shift) * unit
    features = [numeric(f"x{i}", x.min(), x.max(), shift * unit).model_copy(update={"spread": unit}) for i in range(3)]
    weights = rng.normal(size=3).tolist()
    split = Linear(terms=[Term(feature=i, weight=weights[i]) for i in range(3)], threshold=sum(weights) * shift * unit)
    model = model_of(features, [branch(split, 1, 2), leaf(0), leaf(1)])
    assert (treeforge.apply(treeforge.quantize(model, x), x) != treeforge.apply(model, x)).sum() <= 2


@needs("gcc")
@pytest.mark.parametrize("seed", range(3))
def test_no_input_overflows(tmp_path, seed):
    model = any_model(seed, 10, ("linear", "category"), True)
    (tmp_path / "m.h").write_text(treeforge.export(model, "c"))
    corners = np.random.default_rng(0).choice([-3e38, 3e38, np.nan], (5, 3000)).astype(np.float32)
    corners[[1, 4]] = corners[[1, 4]].clip(0, 3)
    flags = "-fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
    answers = artifacts.run_c(model, tmp_path / "m.h", corners, "gcc", flags)
    rows = list(zip(*artifacts.cells(model, corners), strict=True))
    assert [model.classes[k] for k in answers.labels] == treeforge.predict(model, rows).tolist()


@pytest.mark.parametrize(("weight", "scale"), [(70_000, 1), (0.5, 1), (1, 0.1)])
def test_a_document_that_integers_cannot_run_is_refused(weight, scale):
    split = Linear(terms=[Term(feature=0, weight=1), Term(feature=0, weight=2)], threshold=0)
    document = json.loads(dumps(treeforge.quantize(model_of([numeric("a")], [branch(split, 1, 2), leaf(0), leaf(1)]))))
    document["nodes"][0]["split"]["terms"][0]["weight"], document["features"][0]["scale"] = weight, scale
    with pytest.raises(treeforge.TreeforgeError, match="int16"):
        loads(json.dumps(document))


def nudged(model, index, direction):
    node = model.nodes[index]
    threshold = node.split.threshold + direction if model.quantized else step(node.split.threshold, direction)
    nodes = list(model.nodes)
    nodes[index] = node.model_copy(update={"split": node.split.model_copy(update={"threshold": threshold})})
    return loads(dumps(model.model_copy(update={"nodes": nodes})))


@needs("cc", "node")
@pytest.mark.parametrize("to", ENDINGS)
def test_verify_catches_one_ulp_and_an_older_model(cli, to):
    split = Threshold(feature=0, threshold=2.45, missing="no")
    model, path = model_of([numeric("a")], [branch(split, 1, 2), leaf(0), leaf(1)]), f"tree.{ENDINGS[to]}"
    treeforge.save(model, "model.json")
    cli("export", "model.json", "-o", path)
    assert "reach 2 of 2 leaves" in cli("verify", "model.json", path).stdout
    files.write(path, treeforge.export(nudged(model, 0, 1), to))
    Path(path).write_bytes(Path(path).read_bytes().replace(b"Model hash", b"Model mash"))
    assert "a  2.4500003" in cli("verify", "model.json", path, status=1).stdout
    files.write(path, treeforge.export(random_model(0), to))
    assert "another model" in cli("verify", "model.json", path, status=1).stdout


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("direction", [-1, 1])
def test_probes_notice_the_least_move_of_any_threshold(quantized, direction):
    x = np.random.default_rng(0).normal(size=(3000, 4))
    y = (x @ [1, 2, 0, 0] > 0.5) * 2 + np.where(x[:, 2] > 0.3, x[:, 3] > -0.5, x @ [1, 0, 0, 3] > 0.2)
    model = treeforge.ForgeClassifier().fit(x, y).model_
    model = treeforge.quantize(model, x) if quantized else model
    rows = probe_columns(model).T
    leaves = treeforge.apply(model, rows)
    assert set(leaves) == set(model.leaves)
    assert {split.kind for split in model.splits} == {"linear", "threshold"}
    for index in set(range(len(model.nodes))) - set(model.leaves):
        assert (treeforge.apply(nudged(model, index, direction), rows) != leaves).any()


@needs("cc")
def test_verify_takes_data_and_flags(cli):
    cli("train", PENGUINS)
    cli("export", "model.json", "-o", "m.h")
    alone, more = (cli("verify", "model.json", "m.h", *extra).stdout for extra in ([], ["--data", PENGUINS]))
    assert np.diff([int(re.search(r"([\d,]+) rows", text)[1].replace(",", "")) for text in (alone, more)]) == 344
    assert "did not compile" in cli("verify", "model.json", "m.h", "--cflags", "-ffast-math", status=2).stderr
    assert "not installed" in cli("verify", "model.json", "m.h", "--cc", "no-such-cc", status=2).stderr


def test_explain_gives_values_contributions_and_margin(cli):
    total = Linear(terms=[Term(feature=0, weight=1), Term(feature=1, weight=-2)], threshold=1)
    nodes = [
        branch(Threshold(feature=0, threshold=0, missing="yes"), 1, 2),
        branch(total, 3, 4),
        leaf(0),
        leaf(1),
        leaf(0),
    ]
    treeforge.save(model_of([numeric("a", fill=2), numeric("b")], nodes), "model.json")
    Path("rows.csv").write_text("a,b\n4,0.25\n-1,0\n,1\n")
    rows = list(csv.DictReader(cli("predict", "model.json", "rows.csv", "--explain").stdout.splitlines()))
    assert [row["explanation"] for row in rows] == [
        "a = 4 > 0; a = 4 adds 4, b = 0.25 adds -0.5, sum 3.5 > 1 (margin +2.5); so yes (9 of 10 rows)",
        "a = -1 <= 0; so no (9 of 10 rows)",
        "a = missing, read as > 0; a = missing (read as 2) adds 2, b = 1 adds -2, sum 0 <= 1 (margin -1); "
        "so no (9 of 10 rows)",
    ]


def test_rules_merge_conditions_on_a_column():
    splits = [Threshold(feature=0, threshold=cut, missing="no") for cut in (1, 2, 3)]
    nodes = [branch(splits[0], 1, 2), branch(splits[1], 3, 4), leaf(0), branch(splits[2], 5, 6), *map(leaf, (1, 1, 0))]
    rules = treeforge.export(model_of([numeric("a")], nodes), "rules")
    assert re.findall("^if (.*)", rules, re.MULTILINE) == ["a > 3", "2 < a <= 3", "1 < a <= 2", "a <= 1"]


@pytest.mark.parametrize("kind", ["threshold", "category", "linear", "int16"])
def test_version_1_models_open_and_answer_as_they_did(kind):
    folder = Path(__file__).parent / "fixtures"
    model = treeforge.load(folder / f"v1-{kind}.json")
    rows, leaves = zip(*map(json.loads, (folder / f"v1-{kind}.rows").read_text().splitlines()), strict=True)
    assert kind in {model.inputs, *(split.kind for split in model.splits)}
    assert treeforge.apply(model, rows).tolist() == list(leaves)

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeforge
from builders import EVERYTHING, HOSTILE, OUTPUTS, chain, random_model
from conftest import ROOT
from treeforge_schemas import Model, TreeforgeError, dumps, loads
from treeforge_schemas.float32 import decimal


def test_json_schema_is_current():
    """Renew it with: python -m treeforge_schemas > schemas/model-v2.schema.json"""
    assert json.loads((ROOT / "schemas" / "model-v2.schema.json").read_text()) == Model.model_json_schema()


@pytest.mark.parametrize(
    "model",
    [
        *(random_model(k, kinds=EVERYTHING, output=output) for k, output in enumerate(OUTPUTS)),
        random_model(0, names=HOSTILE),
        chain(5000, "yes"),
    ],
)
def test_round_trip_keeps_everything(tmp_path, model):
    treeforge.save(model, tmp_path / "m.json")
    again = treeforge.load(tmp_path / "m.json")
    assert again == model
    assert (again.depth, list(map(type, again.classes))) == (model.depth, list(map(type, model.classes)))


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_decimals_read_back(value):
    assert np.float32(float(decimal(value))) == np.float32(value)


def test_decimal_avoids_the_value_that_rounds_differently_through_a_double():
    assert decimal(struct.unpack("f", struct.pack("I", 0x15AE43FE))[0]) != "7.038531e-26"
    assert decimal(float(np.float32(0.1))) == "0.1"


THRESHOLD = {"kind": "threshold", "feature": 0, "threshold": 1, "missing": "no"}


def summing(term):
    return {"kind": "linear", "terms": [{"feature": 0, "weight": 1} | term], "threshold": 0}


def test_a_changed_copy_forgets_what_the_original_worked_out():
    model, other = random_model(0, kinds=()), random_model(3, 2, ())
    rows = np.random.default_rng(0).normal(size=(50, 5))
    assert len(set(treeforge.apply(model, rows))) > 3
    assert (
        treeforge.apply(model.model_copy(update={"nodes": other.nodes}), rows) == treeforge.apply(other, rows)
    ).all()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "version 3"),
        (["format"], "other", "not a treeforge model"),
        (["surprise"], 1, "surprise"),
        (["classes"], ["x", "x", "y"], "repeated"),
        (["classes"], ["x", 1, True], "classes"),
        (["features", 2, "name"], "a", "same name"),
        (["nodes"], [], "nodes"),
        (["nodes", 0, "yes"], 0, "does not come after"),
        (["nodes", 0, "yes"], 999, "does not come after"),
        (["nodes", 0, "yes"], 2, "parents"),
        (["nodes", 0, "counts"], [1], "one count"),
        (["nodes", -1, "probabilities"], [1, 1, 1], "adding up"),
        (["nodes", 0, "split"], THRESHOLD | {"feature": 9}, "does not exist"),
        (["nodes", 0, "split"], THRESHOLD | {"feature": 1}, "categorical"),
        (["nodes", 0, "split"], THRESHOLD | {"threshold": float("nan")}, "finite"),
        (["nodes", 0, "split"], THRESHOLD | {"threshold": 1e39}, "too large"),
        (["nodes", 0, "split"], THRESHOLD | {"threshold": "1"}, "number"),
        (["nodes", 0, "split"], {"kind": "category", "feature": 1, "levels": ["pink"], "missing": "no"}, "level"),
        (["nodes", -1, "label"], 3, "label"),
        (["nodes", -1, "points"], {"start": 1}, "has no points"),
        (["output"], {"kind": "risk"}, "3 classes"),
        (["output"], {"kind": "number"}, "classification"),
        (["output"], {"kind": "probabilities", "cut": 1}, "cut"),
        (["nodes", 0, "split"], summing({"low": 2, "high": 2}), "below its high end"),
        (["nodes", 0, "split"], summing({"low": 2, "missing": True}), "only one"),
        (["nodes", 0, "split"], summing({"feature": 1, "low": 2}), "categorical"),
        (["features", 0, "reading"], {"boolean": True}, "no spellings"),
        (["features", 1, "reading"], {"origin": 5}, "not read as numbers"),
        (["features", 1, "reading"], {"aliases": {"Pink": "pink"}}, "alias"),
    ],
)
def test_damage_is_named(path, value, message):
    document = part = json.loads(dumps(random_model(0)))
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(TreeforgeError, match=message):
        loads(json.dumps(document))


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff\xfe", b"[" * 100_000, dumps(random_model(0)).encode()[:-50]], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(TreeforgeError, match="not a treeforge model"):
        treeforge.load(tmp_path / "m.json")

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeforge
from builders import HOSTILE, chain, random_model
from conftest import ROOT
from treeforge_schemas import Model, TreeforgeError, dumps, loads
from treeforge_schemas.float32 import decimal


def test_json_schema_is_current():
    """Renew it with: python -m treeforge_schemas > schemas/model-v1.schema.json"""
    assert json.loads((ROOT / "schemas" / "model-v1.schema.json").read_text()) == Model.model_json_schema()


@pytest.mark.parametrize("model", [*map(random_model, range(3)), random_model(0, names=HOSTILE), chain(5000, "yes")])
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


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 2, "version 2"),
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

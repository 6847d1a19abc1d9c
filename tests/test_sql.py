"""The SQL export on SQLite and DuckDB."""

import sqlite3

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeforge
from builders import EVERYTHING, HOSTILE, OUTPUTS, branch, chain, leaf, model_of, models, numeric, random_model
from treeforge.verification.probes import cells_of, probe_inputs
from treeforge_schemas import Threshold

ENGINES = pytest.mark.parametrize("engine", ["sqlite", "duckdb"])


def fetch(engine, model, columns, query):
    names = [feature.name for feature in model.features]
    if engine == "duckdb":
        kinds = [pa.float64() if feature.kind == "numeric" else pa.string() for feature in model.features]
        cursor = duckdb.connect().register("t", pa.table(list(map(pa.array, columns, kinds)), names)).execute(query)
    else:
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE t ({})".format(", ".join('"{}"'.format(n.replace('"', '""')) for n in names)))
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", zip(*columns, strict=True))
        cursor = database.execute(query)
    return dict(zip((column[0] for column in cursor.description), zip(*cursor.fetchall(), strict=True), strict=True))


def run(engine, model, columns):
    return list(fetch(engine, model, columns, f"SELECT {treeforge.export(model, 'sql')} AS answer FROM t")["answer"])


def check(engine, model):
    """Half the numbers are moved off their float32 value, to anywhere between it and the next."""
    columns, rng = cells_of(model, probe_inputs(model)), np.random.default_rng(0)
    for column in columns:
        if column.dtype == float:
            column[::2] *= 1 + rng.choice([2.0**-24, 2.0**-25, -(2.0**-26), 3e-8, 1e300, 1e-5], len(column[::2]))
    columns = [column.tolist() for column in columns]
    columns[0][::7] = [None] * len(columns[0][::7])
    rows, whole = (
        list(zip(*columns, strict=True)),
        fetch(engine, model, columns, treeforge.export(model, "sql", table="t")),
    )
    expected = treeforge.predict(model, rows)
    for found in run(engine, model, columns), whole["prediction"]:
        np.testing.assert_array_equal(np.array(found, expected.dtype), expected)
    np.testing.assert_array_equal(whole["leaf"], treeforge.apply(model, rows))
    if model.scored:
        np.testing.assert_array_equal(np.array(whole["score"], float), treeforge.score(model, rows))
    if model.classes:
        found = np.array([whole[f"probability_{label}"] for label in model.classes], float).T
        np.testing.assert_allclose(found, treeforge.predict_proba(model, rows), rtol=0, atol=1e-6)


@ENGINES
@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("output", OUTPUTS)
@settings(max_examples=8)
@given(st.data())
def test_any_double_agrees(engine, output, data):
    check(engine, data.draw(models(output)))


@ENGINES
@pytest.mark.filterwarnings("ignore:overflow")
def test_deep_wide_and_hostile_models(engine):
    for model in (
        chain(300, "yes"),
        chain(300, "no"),
        random_model(0, 300, ()),
        random_model(1, 20, names=HOSTILE, classes=HOSTILE),
        random_model(1, 2, EVERYTHING, HOSTILE, HOSTILE[3:5], "risk"),
    ):
        check(engine, model)


def test_a_whole_select_copies_ids(cli):
    treeforge.save(model := random_model(0), "m.json")
    query = cli("export", "m.json", "--to", "sql", "--table", "main.t", "--id", "a").stdout
    found = fetch("sqlite", model, [[1.5], ["red"], [0], [0], ["red"]], query)
    assert list(found) == ["prediction", "leaf", "probability_x", "probability_y", "probability_z", "a"]
    assert found["a"] == (1.5,)
    assert "--table" in cli("export", "m.json", "--to", "sql", "--id", "a", status=2).stderr
    assert "no option" in cli("export", "m.json", "--to", "c", "--table", "t", status=2).stderr


@ENGINES
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("threshold", [0.1, 2.5, -0.3, 0, 1.0000001, 4e-6])
def test_thresholds_are_exact_for_any_double(engine, quantized, threshold):
    split = Threshold(feature=0, threshold=threshold, missing="no")
    model = model_of([numeric("x")], [branch(split, 1, 2), leaf(1), leaf(0)])
    model = treeforge.quantize(model) if quantized else model
    below, above = -5.0, 5.0
    while below < (middle := (below + above) / 2) < above:
        below, above = (
            (below, middle) if treeforge.predict(model, np.array([[middle]]))[0] == "yes" else (middle, above)
        )
    assert run(engine, model, [[below, above]]) == ["no", "yes"]


def test_names_that_sql_would_confuse_are_refused():
    with pytest.raises(treeforge.TreeforgeError, match="cannot tell"):
        treeforge.export(random_model(0, kinds=(), names=["a", "A"]), "sql")

"""The SQL export on SQLite and DuckDB."""

import sqlite3

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeforge
from builders import HOSTILE, any_model, branch, chain, leaf, model_of, numeric, random_model
from treeforge.verification import artifacts
from treeforge.verification.probes import probe_columns
from treeforge_schemas import Threshold

ENGINES = pytest.mark.parametrize("engine", ["sqlite", "duckdb"])


def run(engine, model, columns):
    names = [feature.name for feature in model.features]
    query = f"SELECT {treeforge.export(model, 'sql')} FROM t"
    if engine == "duckdb":
        kinds = [pa.float64() if feature.kind == "numeric" else pa.string() for feature in model.features]
        table = pa.table(list(map(pa.array, columns, kinds)), names)
        return [label for (label,) in duckdb.connect().register("t", table).execute(query).fetchall()]
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t ({})".format(", ".join('"{}"'.format(name.replace('"', '""')) for name in names)))
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", zip(*columns, strict=True))
    return [label for (label,) in database.execute(query)]


def check(engine, model):
    columns = artifacts.cells(model, probe_columns(model))
    columns[0][::7] = [None] * len(columns[0][::7])
    assert run(engine, model, columns) == treeforge.predict(model, list(zip(*columns, strict=True))).tolist()


@ENGINES
@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(0, 25), st.booleans())
def test_float32_values_agree(engine, seed, splits, quantized):
    check(engine, any_model(seed, splits, ("linear", "category"), quantized))


@ENGINES
def test_deep_wide_and_hostile_models(engine):
    for model in (
        chain(300, "yes"),
        chain(300, "no"),
        random_model(0, 300, ()),
        random_model(1, 20, names=HOSTILE, classes=HOSTILE),
    ):
        check(engine, model)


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

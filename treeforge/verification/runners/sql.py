"""Run an expression or a whole SELECT on a table in memory, in SQLite or DuckDB."""

import importlib.util
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treeforge.verification.runners.common import Answers, Cells, Mismatch, answers_of, as_text, running
from treeforge_exporters.code.sql.dialects import PORTABLE
from treeforge_exporters.code.sql.layout import finished
from treeforge_schemas import Model, TreeforgeError, counted, quoted

NAME = r"""(?:"[^"]*"|`[^`]*`|[\w-])+"""
SOURCE = rf"(?i)\bFROM\s+{NAME}(?:\.{NAME})*\s+AS\s+t\b"
ID_COLUMN = rf"(?i)\bt\.{NAME}(?=\s+AS\s+id_\d+\b)"
COMMENTS = r"(?:\s|--.*|/\*[\s\S]*?\*/)*+"

Result = tuple[list[str], list[Any]]  # the columns' names, and the rows


def _in_sqlite(table: pa.Table, query: str) -> Result:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(finished(f"CREATE TABLE probes ({', '.join(map(PORTABLE.name, table.column_names))})"))
        rows = zip(*table.to_pydict().values(), strict=True)
        connection.executemany(f"INSERT INTO probes VALUES ({', '.join('?' * table.num_columns)})", rows)
        cursor = connection.execute(query)
        return [name for name, *_ in cursor.description], cursor.fetchall()


def _in_duckdb(table: pa.Table, query: str) -> Result:
    import duckdb

    with duckdb.connect(config={"enable_external_access": False}) as connection:
        cursor = connection.register("probes", table).execute(query)
        return [name for name, *_ in cursor.description or ()], cursor.fetchall()


def _table(model: Model, cells: Cells) -> pa.Table:
    """Of the columns that the tree reads, or else of any one."""
    columns = {}
    for i in model.used_features or [0]:
        is_number = model.features[i].kind == "numeric"
        columns[model.features[i].name] = cells[i] if is_number else [as_text(cell) or None for cell in cells[i]]
    return pa.table(columns)


def _on_probes(path: Path, select: str) -> str:
    """The probes take the place of the user's table, and have no id columns."""
    if not re.search(SOURCE, select):
        raise TreeforgeError(f'{path} must read its table with "FROM name AS t", as export wrote it.')
    if not re.search(rf"(?i)\bFROM\s+\w+{COMMENTS}\Z", select):
        raise TreeforgeError(f"verify needs every row, in order. Remove what follows the last FROM in {path}.")
    return re.sub(ID_COLUMN, "NULL", re.sub(SOURCE, "FROM probes AS t", select))


def _answers(model: Model, path: Path, outputs: dict[str, Any], is_select: bool) -> Answers:
    """An expression gives only the prediction. A SELECT must give all that export wrote, or some would go unchecked."""

    def matrix(names: list[str]) -> NDArray[Any]:
        if absent := [name for name in names if name not in outputs]:
            raise Mismatch(f"{path} does not give the column {quoted(*absent)}, which verify needs.")
        return np.array([outputs[name] for name in names], object).T

    matrix(["prediction"])
    if model.classes and isinstance(model.classes[0], bool):  # which SQLite stores as 0 and 1
        outputs["prediction"] = [{0: False, 1: True}.get(label) for label in outputs["prediction"]]
    if not is_select:
        return answers_of(model, outputs)
    matrix(["leaf", *["score"] * model.scored])
    outputs["probabilities"] = matrix([f"probability_{label}" for label in model.classes])
    answers = answers_of(model, outputs)
    if not model.classes:  # whose prediction is its score, so a row where they differ must differ from the model
        prediction, score = matrix(["prediction", "score"]).T
        answers = answers._replace(scores=np.where(prediction == score, score.astype(float), np.inf))
    parts = ["baseline", *(f"contribution_{model.features[i].name}" for i in model.used_features)]
    return answers._replace(contributions=matrix(parts).astype(float)) if outputs.keys() & set(parts) else answers


def run(model: Model, path: Path, cells: Cells, with_leaf: bool = True) -> Answers:
    with running(path):
        sql = re.sub(rf";{COMMENTS}\Z", "", path.read_bytes().decode("utf-8-sig"))
    engines = re.search(r"^-- For ([^.]+)\.", sql, re.MULTILINE)
    engine = "SQLite" if not engines or "SQLite" in engines[1] else engines[1]
    if engine not in ("SQLite", "DuckDB"):
        raise TreeforgeError(f"{path} is for {engine}. verify runs SQL only for the dialects sqlite and duckdb.")
    if engine == "DuckDB" and not importlib.util.find_spec("duckdb"):
        raise TreeforgeError("Running this SQL needs DuckDB: pip install duckdb")
    is_select = bool(re.match(rf"(?i){COMMENTS}WITH\b", sql))
    query = _on_probes(path, sql) if is_select else f"SELECT {sql}\nAS prediction FROM probes"
    with running(path, f" in {engine}"):
        names, rows = (_in_sqlite if engine == "SQLite" else _in_duckdb)(_table(model, cells), query)
    if len(rows) != len(cells[0]):
        raise Mismatch(f"{path} gave {counted(len(rows), 'row')} for {len(cells[0]):,}.")
    with running(path):
        return _answers(model, path, dict(zip(names, zip(*rows, strict=True), strict=True)), is_select)

"""Check that an exported file still answers as its model does."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from treeforge.data.arrays import Floats
from treeforge.files import PathLike
from treeforge.runtime.prediction import columns_of
from treeforge.runtime.routing import find_leaves, labels_at, probabilities_at
from treeforge.verification import artifacts
from treeforge.verification.probes import probe_columns
from treeforge_exporters import target_of
from treeforge_exporters.code.c_integer import CERTAIN
from treeforge_schemas import Model, TreeforgeError, digest


@dataclass(frozen=True)
class Difference:
    """A row of the features that the tree reads, with the label and probabilities that each side gives it."""

    row: dict[str, Any]
    expected: tuple[Any, list[float]]
    found: tuple[Any, list[float]]


@dataclass(frozen=True)
class Verdict:
    """True when no row differs, and the artifact does not name another model."""

    rows: int
    leaves_reached: int
    differing: int
    example: Difference | None
    other_hash: str | None  # the hash that the artifact names, where that is not the model's

    def __bool__(self) -> bool:
        return not self.differing and not self.other_hash


def verify(model: Model, artifact: PathLike, data: Any = None, cc: str = "cc", cflags: str = "-O2") -> Verdict:
    """Compile or load a C, Python, JavaScript or ONNX file, and run it on probing rows and on `data`."""
    return verify_columns(model, Path(artifact), [] if data is None else [columns_of(model, data)], cc, cflags)


def verify_columns(model: Model, path: Path, given: list[Floats], cc: str, cflags: str) -> Verdict:
    run_c = partial(artifacts.run_c, cc=cc, cflags=cflags)
    runners: dict[str | None, Any] = {
        "c": run_c,
        "python": artifacts.run_python,
        "js": artifacts.run_js,
        "onnx": artifacts.run_onnx,
    }
    if target_of(path) not in runners:
        raise TreeforgeError(f"Cannot run {path}. verify takes C (.h), Python (.py), JavaScript (.js) or ONNX (.onnx).")
    named = re.search(rb"Model hash ([0-9a-f]{16})", path.read_bytes())
    other = named[1].decode() if named and named[1].decode() != digest(model) else None
    probes = probe_columns(model)
    # A file's unread columns are not loaded, so those of the probes stand in for them.
    columns = np.hstack([*(probes[:, np.arange(part.shape[1]) % probes.shape[1]] for part in given), probes])
    if given:
        real = np.hstack([part[model.used_features] for part in given])
        columns[model.used_features, : real.shape[1]] = real
    leaves = find_leaves(model, columns)
    try:
        answers = runners[target_of(path)](model, path, columns)
    except artifacts.Mismatch:
        if not other:
            raise
        return Verdict(0, 0, 0, None, other)
    labels, chances = labels_at(model, leaves), probabilities_at(model, leaves)
    differs = answers.labels != labels
    if answers.probabilities.shape == chances.shape:
        slack = 1 / CERTAIN if model.quantized and target_of(path) == "c" else 0
        differs |= ~(abs(answers.probabilities - chances) <= slack).all(axis=1)
    else:
        differs[:] = True
    example = None
    if differs.any():
        ordinary = (abs(columns[model.used_features]) < 1e30).all(axis=0)
        k = int((differs * (1 + ordinary + 2 * (answers.labels != labels))).argmax())
        cells = artifacts.cells(model, columns[:, k : k + 1])
        found = model.classes[answers.labels[k]] if 0 <= answers.labels[k] < len(model.classes) else None
        example = Difference(
            {model.features[i].name: cells[i][0] for i in model.used_features},
            (model.classes[labels[k]], chances[k].tolist()),
            (found, answers.probabilities[k].tolist()),
        )
    return Verdict(len(leaves), len(np.unique(leaves)), int(differs.sum()), example, other)

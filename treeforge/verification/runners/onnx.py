"""Run an ONNX graph in onnxruntime."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from treeforge.data.arrays import input_type
from treeforge.verification.runners.common import Answers, Cells, answers_of, running
from treeforge_exporters.onnx.inputs import LEAF, SCORE, input_names, is_packed
from treeforge_schemas import Model, TreeforgeError


def _text(cell: Any) -> str:
    """The graph takes categories as strings, so an application must spell a stored number."""
    return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _tensors(model: Model, cells: Cells) -> list[NDArray[Any]]:
    with np.errstate(over="ignore"):
        columns = [
            column.astype(input_type(model))[:, None]
            if feature.kind == "numeric"
            else np.array([[_text(cell)] for cell in column], object)
            for feature, column in zip(model.features, cells, strict=True)
        ]
    return [np.hstack(columns)] if is_packed(model) else columns


def run(model: Model, path: Path, cells: Cells, with_leaf: bool = True) -> Answers:
    if not importlib.util.find_spec("onnxruntime"):
        raise TreeforgeError("Running ONNX needs onnxruntime: pip install onnxruntime")
    import onnxruntime

    outputs = {"prediction": "label", "probabilities": "probabilities"} if model.classes else {"prediction": "value"}
    inner = dict([("leaf", LEAF)] * with_leaf + [("score", SCORE)] * model.scored)
    size, tensors = len(cells[0]), dict(zip(input_names(model), _tensors(model, cells), strict=True))
    # A graph may treat a batch by its hardest row, so every other row goes alone.
    batches = [slice(k, k + 1) for k in range(0, size, 2)] + [slice(1, None, 2)] * (size > 1)
    with running(path):
        graph = onnx.load_model_from_string(path.read_bytes())
        graph.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, inner.values()))
        session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
        feeds = ({name: np.ascontiguousarray(x[batch]) for name, x in tensors.items()} for batch in batches)
        results = [session.run(list((outputs | inner).values()), feed) for feed in feeds]
    order = np.argsort(np.concatenate([np.arange(size)[batch] for batch in batches]))
    columns = (np.concatenate(pieces)[order].tolist() for pieces in zip(*results, strict=True))
    return answers_of(model, dict(zip(outputs | inner, columns, strict=True)))

"""A small builder of ONNX graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from treeforge_exporters.names import Namespace


class Graph:
    """Collects operators and constants under fresh names."""

    def __init__(self, reserved: list[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._claim = Namespace(reserved).claim

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), self._claim("constant")))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or self._claim(kind.lower())
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def concat(self, parts: list[str], axis: int) -> str:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def flat(self, x: str) -> str:
        """[N]. Runtimes apply a scalar to this at once, and to [N, 1] a row at a time."""
        return self.op("Reshape", x, self.constant([-1]))

    def column(self, x: str) -> str:
        return self.op("Reshape", x, self.constant([-1, 1]))

    def branch(self, build: Callable[[], str]) -> GraphProto:
        """The operators that `build` adds, as one side of an If that gives a float matrix."""
        outer, self.nodes = self.nodes, []
        output = helper.make_tensor_value_info(build(), TensorProto.FLOAT, [None, None])
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, self._claim("branch"), [], [output])

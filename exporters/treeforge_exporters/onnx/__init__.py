"""An ONNX graph that is exact under the numeric contract.

Category and linear splits each become a column that is positive for yes. One tree operator then walks those columns
and the numeric ones, and gives the leaf's number, by which the label and probabilities are looked up.
"""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from treeforge_exporters import wording
from treeforge_exporters.names import Namespace
from treeforge_exporters.onnx.graph import Graph
from treeforge_exporters.onnx.sums import Sum, answers
from treeforge_schemas import (
    Branch,
    CategoricalFeature,
    Category,
    Linear,
    Model,
    NumericFeature,
    Threshold,
    digest,
    dumps,
    int16,
)

OUTPUTS = ("label", "probabilities")
Operand = tuple[int, tuple[str, ...] | None]


def input_names(model: Model) -> list[str]:
    """`X` when every feature is numeric; otherwise the features' names, numbered where an output has that name."""
    names = [feature.name for feature in model.features]
    if all(isinstance(feature, NumericFeature) for feature in model.features):
        return ["X"]
    claim = Namespace([*names, *OUTPUTS]).claim
    return [claim(name) if name in OUTPUTS else name for name in names]


class Builder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.inputs = input_names(model)
        self.graph = Graph([*self.inputs, *OUTPUTS])
        self.packed = all(isinstance(feature, NumericFeature) for feature in model.features)
        self.blocks: list[str] = []  # the tree operator's input, as [N, some] float blocks
        self.columns: dict[Operand | int, int] = {}  # an operand's or linear node's column in that input
        self._codes: dict[int, str] = {}
        if self.packed:
            everything = range(len(model.features))
            self.add(self.coded(self.inputs[0], everything), *((i, None) for i in everything))

    def add(self, block: str, *keys: Operand | int) -> None:
        self.blocks.append(block)
        self.columns |= {key: len(self.columns) + i for i, key in enumerate(keys)}

    def column(self, feature: int, levels: list[str] | None = None) -> int:
        """The column that holds a numeric feature, or the indicator of some levels."""
        key = (feature, None if levels is None else tuple(levels))
        if key not in self.columns:
            x = self.inputs[feature]
            self.add(self.coded(x, [feature]) if levels is None else self.indicator(feature, set(levels)), key)
        return self.columns[key]

    def coded(self, x: str, features: Sequence[int]) -> str:
        """In a quantized model, readings become their codes. Comparisons do the saturating, as they let NaN by."""
        if not self.model.quantized:
            return x
        g, columns = self.graph, [wording.numeric(self.model, i) for i in features]
        steps = g.op("Div", g.op("Cast", x, to=TensorProto.DOUBLE), g.constant([f.scale or 1 for f in columns], float))
        x = g.op("Floor", g.op("Add", steps, g.constant(0.5, float)))
        x = g.op("Cast", g.op("Sub", x, g.constant([f.zero for f in columns], float)), to=TensorProto.FLOAT)
        for beyond, end in (("Less", -int16.MOST), ("Greater", int16.MOST)):
            x = g.op("Where", g.op(beyond, x, limit := g.constant(end, np.float32)), limit, x)
        return x

    def indicator(self, feature: int, levels: set[str]) -> str:
        g, known = self.graph, wording.levels_of(self.model, feature) or [""]
        if feature not in self._codes:
            self._codes[feature] = g.op(
                "LabelEncoder",
                self.inputs[feature],
                domain="ai.onnx.ml",
                keys_strings=known,
                values_int64s=list(range(len(known))),
                default_int64=len(known),
            )
        return g.op("Gather", g.constant([level in levels for level in known] + [0], np.float32), self._codes[feature])

    def add_linear(self, splits: dict[int, Linear]) -> None:
        order = sorted(splits, key=lambda node: -len(splits[node].terms))
        sums = [
            Sum(
                [self.column(t.feature, t.levels) for t in split.terms],
                [t.weight for t in split.terms],
                split.threshold,
            )
            for split in map(splits.__getitem__, order)
        ]
        fills = [0.0] * len(self.columns)
        for i, feature in enumerate(self.model.features):
            if isinstance(feature, NumericFeature) and (i, None) in self.columns:
                fills[self.columns[i, None]] = feature.fill
        block = answers(self.graph, self.graph.concat(self.blocks, 1), fills, sums)
        if len(splits) == len(self.model.splits):  # the tree operator needs nothing else
            self.blocks, self.columns = [], {}
        self.add(block, *order)

    def test(self, index: int, node: Branch) -> tuple[int, float, int, int, int]:
        """A branch as `column > value`: the column, the value, the two children, and whether NaN counts as true."""
        split = node.split
        if isinstance(split, Threshold):
            return self.column(split.feature), split.threshold, node.yes, node.no, int(split.missing == "yes")
        if isinstance(split, Category):
            levels, side = wording.listed(self.model, split)
            inside, outside = (node.yes, node.no) if side else (node.no, node.yes)
            return self.column(split.feature, levels), 0.5, inside, outside, 0
        return self.columns[index], 0.0, node.yes, node.no, 0

    def leaf_numbers(self) -> str:
        model, g = self.model, self.graph
        branches = {i: node for i, node in enumerate(model.nodes) if isinstance(node, Branch)}
        if linear := {i: node.split for i, node in branches.items() if isinstance(node.split, Linear)}:
            self.add_linear(linear)
        tests = [self.test(i, branches[i]) if i in branches else (0, 0.0, 0, 0, 0) for i in range(len(model.nodes))]
        if not self.blocks:  # a lone leaf still needs the number of rows
            self.column(0, [] if isinstance(model.features[0], CategoricalFeature) else None)
        columns, values, true, false, missing = zip(*tests, strict=True)
        number = g.op(
            "TreeEnsembleRegressor",
            g.concat(self.blocks, 1),
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=[0] * len(tests),
            nodes_nodeids=list(range(len(tests))),
            nodes_modes=["BRANCH_GT" if i in branches else "LEAF" for i in range(len(tests))],
            nodes_featureids=columns,
            nodes_values=values,
            nodes_truenodeids=true,
            nodes_falsenodeids=false,
            nodes_missing_value_tracks_true=missing,
            target_treeids=[0] * model.n_leaves,
            target_nodeids=list(model.leaves),
            target_ids=[0] * model.n_leaves,
            target_weights=[float(i) for i in range(model.n_leaves)],
        )
        return g.op("Reshape", g.op("Cast", number, to=TensorProto.INT64), g.constant([-1]))

    def input_types(self) -> list[ValueInfoProto]:
        if self.packed:
            return [helper.make_tensor_value_info("X", TensorProto.FLOAT, ["N", len(self.model.features)])]
        kinds = {"numeric": TensorProto.FLOAT, "categorical": TensorProto.STRING}
        return [
            helper.make_tensor_value_info(name, kinds[feature.kind], ["N", 1])
            for name, feature in zip(self.inputs, self.model.features, strict=True)
        ]


def render(model: Model, name: str) -> bytes:
    builder = Builder(model)
    g, leaf, leaves = builder.graph, builder.leaf_numbers(), model.leaves.values()
    dtype = np.dtype({str: object, int: np.int64, bool: bool}[type(model.classes[0])])
    g.op("Gather", g.constant([model.classes[node.label] for node in leaves], dtype), leaf, output="label")
    g.op("Gather", g.constant([node.probabilities for node in leaves], np.float32), leaf, output="probabilities")
    outputs = [
        helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(dtype), ["N"]),
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", len(model.classes)]),
    ]
    proto = helper.make_model(
        helper.make_graph(g.nodes, name, builder.input_types(), outputs, g.constants),
        ir_version=7,
        opset_imports=[helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 2)],
        producer_name="treeforge",
        doc_string=" ".join(wording.heading(model)),
    )
    helper.set_model_props(proto, {"treeforge_model": dumps(model), "treeforge_hash": digest(model)})
    return bytes(proto.SerializeToString(deterministic=True))

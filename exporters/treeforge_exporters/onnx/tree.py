"""The leaf of each row.

Every split but a threshold becomes a column that is positive for yes. One tree operator then walks those columns and
the numeric ones.
"""

from typing import NamedTuple

from onnx import TensorProto

from treeforge_exporters import wording
from treeforge_exporters.onnx.inputs import LEAF, Inputs, is_packed
from treeforge_exporters.onnx.sums import Sum, answers
from treeforge_schemas import Branch, Category, Linear, Missing, Operand, Threshold


class Test(NamedTuple):
    """A branch as `column > value`. The defaults fill a leaf's place."""

    column: int = 0
    value: float = 0.0
    true: int = 0
    false: int = 0
    missing_is_true: int = 0


class Tree:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.graph, self.model = inputs, inputs.graph, inputs.model
        self.blocks: list[str] = []  # the tree operator's input, as [N, some] float blocks
        self.columns: dict[Operand | int, int] = {}  # an operand's or a linear node's column in that input
        if is_packed(self.model):
            self._add(inputs.matrix, *map(Operand, range(len(self.model.features))))

    def _add(self, block: str, *keys: Operand | int) -> None:
        self.blocks.append(block)
        self.columns |= {key: len(self.columns) + i for i, key in enumerate(keys)}

    def _column(self, operand: Operand) -> int:
        if operand not in self.columns:
            self._add(self.inputs.operand(operand), operand)
        return self.columns[operand]

    def _add_linear(self, splits: dict[int, Linear]) -> None:
        order = sorted(splits, key=lambda node: -len(splits[node].terms))
        sums = [
            Sum([self._column(t.operand) for t in split.terms], [t.weight for t in split.terms], split.threshold)
            for split in map(splits.__getitem__, order)
        ]
        fills = [self.inputs.imputed(key) for key in self.columns if isinstance(key, Operand)]
        block = answers(self.graph, self.graph.concat(self.blocks, 1), fills, sums)
        if len(splits) == len(self.model.splits):  # the tree operator needs nothing else
            self.blocks, self.columns = [], {}
        self._add(block, *order)

    def _test(self, index: int, node: Branch) -> Test:
        split = node.split
        if isinstance(split, Threshold):
            column = self._column(Operand(split.feature))
            return Test(column, split.threshold, node.yes, node.no, int(split.missing == "yes"))
        if isinstance(split, Missing):
            return Test(self._column(Operand(split.feature, missing=True)), 0.0, node.yes, node.no)
        if isinstance(split, Category):
            levels, side = wording.listed(self.model, split)
            inside, outside = (node.yes, node.no) if side else (node.no, node.yes)
            return Test(self._column(Operand(split.feature, levels=tuple(levels))), 0.0, inside, outside)
        return Test(self.columns[index], 0.0, node.yes, node.no)

    def leaf_numbers(self) -> str:
        """int64 [N]: positions in the model's nodes."""
        model, g, branches = self.model, self.graph, self.model.branches
        if linear := {i: node.split for i, node in branches.items() if isinstance(node.split, Linear)}:
            self._add_linear(linear)
        tests = [self._test(i, branches[i]) if i in branches else Test() for i in range(len(model.nodes))]
        if not self.blocks:  # a lone leaf still needs the number of rows
            self._column(Operand(0))
        number = g.op(
            "TreeEnsembleRegressor",
            g.concat(self.blocks, 1),
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=[0] * len(tests),
            nodes_nodeids=list(range(len(tests))),
            nodes_modes=["BRANCH_GT" if i in branches else "LEAF" for i in range(len(tests))],
            nodes_featureids=[test.column for test in tests],
            nodes_values=[test.value for test in tests],
            nodes_truenodeids=[test.true for test in tests],
            nodes_falsenodeids=[test.false for test in tests],
            nodes_missing_value_tracks_true=[test.missing_is_true for test in tests],
            target_treeids=[0] * model.n_leaves,
            target_nodeids=list(model.leaves),
            target_ids=[0] * model.n_leaves,
            target_weights=[float(index) for index in model.leaves],
        )
        return g.op("Reshape", g.op("Cast", number, to=TensorProto.INT64), g.constant([-1]), output=LEAF)

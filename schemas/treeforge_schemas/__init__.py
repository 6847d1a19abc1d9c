"""The treeforge model document: what training writes and everything else reads."""

from treeforge_schemas.document import digest, dumps, loads
from treeforge_schemas.errors import TreeforgeError, counted, quoted
from treeforge_schemas.features import CategoricalFeature, Feature, NumericFeature, Reading
from treeforge_schemas.model import Label, Model, Training
from treeforge_schemas.nodes import Branch, Leaf, Node, Output
from treeforge_schemas.sums import Category, Linear, Missing, Operand, Points, Split, Term, Threshold

__all__ = [
    "Branch",
    "CategoricalFeature",
    "Category",
    "Feature",
    "Label",
    "Leaf",
    "Linear",
    "Missing",
    "Model",
    "Node",
    "NumericFeature",
    "Operand",
    "Output",
    "Points",
    "Reading",
    "Split",
    "Term",
    "Threshold",
    "Training",
    "TreeforgeError",
    "counted",
    "digest",
    "dumps",
    "loads",
    "quoted",
]

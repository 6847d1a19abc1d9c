"""The treeforge model document: what inducers write and everything else reads."""

from treeforge_schemas.document import digest, dumps, loads
from treeforge_schemas.errors import TreeforgeError, counted, quoted
from treeforge_schemas.model import (
    Branch,
    CategoricalFeature,
    Category,
    Feature,
    Label,
    Leaf,
    Linear,
    Model,
    NumericFeature,
    Split,
    Term,
    Threshold,
    Training,
)

__all__ = [
    "Branch",
    "CategoricalFeature",
    "Category",
    "Feature",
    "Label",
    "Leaf",
    "Linear",
    "Model",
    "NumericFeature",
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

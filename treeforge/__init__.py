"""Train one small, readable decision tree and ship it without the trainer.

Names load on first use, so that exporting and predicting never pay for JAX or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treeforge.files import load, save
from treeforge.version import __version__
from treeforge_exporters import export
from treeforge_schemas import Model, TreeforgeError

if TYPE_CHECKING:
    from treeforge.prediction import apply, predict, predict_proba
    from treeforge.tables import read_dataset
    from treeforge.training import train

_HOMES = {
    "apply": "prediction",
    "predict": "prediction",
    "predict_proba": "prediction",
    "read_dataset": "tables",
    "train": "training",
}

__all__ = [
    "Model",
    "TreeforgeError",
    "__version__",
    "apply",
    "export",
    "load",
    "predict",
    "predict_proba",
    "read_dataset",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treeforge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"treeforge.{_HOMES[name]}"), name)
    return globals()[name]

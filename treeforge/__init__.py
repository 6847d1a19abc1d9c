"""Train one small, readable decision tree and ship it without the trainer.

Names load on first use, so that exporting and predicting never pay for JAX or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treeforge.files import load, save
from treeforge.version import __version__
from treeforge_exporters import export
from treeforge_schemas import Model, TreeforgeError
from treeforge_schemas.errors import TreeforgeWarning

if TYPE_CHECKING:
    from treeforge.conversion import from_sklearn
    from treeforge.estimators import DEODTClassifier, ForgeClassifier, GPTreeClassifier, OC1DEClassifier
    from treeforge.evaluation.comparison import compare, compare_scores
    from treeforge.evaluation.evidence import page
    from treeforge.evaluation.sizes import frontier
    from treeforge.inducers.monitor import Monitor
    from treeforge.quantization.integers import quantize
    from treeforge.runtime.explanation import explain
    from treeforge.runtime.prediction import apply, predict, predict_proba, score
    from treeforge.tables import read_dataset
    from treeforge.training import train
    from treeforge.verification.verdict import verify

_HOMES = {
    "compare": "evaluation.comparison",
    "compare_scores": "evaluation.comparison",
    "explain": "runtime.explanation",
    "frontier": "evaluation.sizes",
    "page": "evaluation.evidence",
    "quantize": "quantization.integers",
    "verify": "verification.verdict",
    "DEODTClassifier": "estimators",
    "ForgeClassifier": "estimators",
    "GPTreeClassifier": "estimators",
    "Monitor": "inducers.monitor",
    "OC1DEClassifier": "estimators",
    "from_sklearn": "conversion",
    "apply": "runtime.prediction",
    "predict": "runtime.prediction",
    "predict_proba": "runtime.prediction",
    "score": "runtime.prediction",
    "read_dataset": "tables",
    "train": "training",
}

__all__ = [
    "DEODTClassifier",
    "ForgeClassifier",
    "GPTreeClassifier",
    "Model",
    "Monitor",
    "OC1DEClassifier",
    "TreeforgeError",
    "TreeforgeWarning",
    "__version__",
    "apply",
    "compare",
    "compare_scores",
    "explain",
    "export",
    "from_sklearn",
    "frontier",
    "load",
    "page",
    "predict",
    "predict_proba",
    "quantize",
    "read_dataset",
    "save",
    "score",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treeforge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"treeforge.{_HOMES[name]}"), name)
    return globals()[name]

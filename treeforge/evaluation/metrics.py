"""How well predictions match labels."""

from typing import Any

import numpy as np

from treeforge.data.arrays import Floats, Ints

TINY = 1e-300


def confusion(actual: Ints, predicted: Ints, n_classes: int, weights: Floats | None = None) -> Ints:
    """Counts [actual, predicted]."""
    return np.bincount(actual * n_classes + predicted, weights, n_classes**2).reshape(n_classes, n_classes)


def report(matrix: Ints, classes: list[Any]) -> dict[str, Any]:
    """Scores from a confusion matrix. Macro F1 averages over the classes that occur or are predicted."""
    right, actual, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    precision, recall = right / np.maximum(predicted, TINY), right / np.maximum(actual, TINY)
    f1 = 2 * right / np.maximum(actual + predicted, TINY)
    scores = zip(classes, precision.tolist(), recall.tolist(), f1.tolist(), actual.tolist(), strict=True)
    return {
        "rows": int(matrix.sum()),
        "accuracy": float(right.sum() / matrix.sum()),
        "macro_f1": float(f1[actual + predicted > 0].mean()),
        "classes": [dict(zip(("class", "precision", "recall", "f1", "rows"), row, strict=True)) for row in scores],
        "confusion": matrix.tolist(),
    }

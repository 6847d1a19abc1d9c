"""What a fitted model scores on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treeforge.data.arrays import Floats, Ints
from treeforge.data.dataset import Dataset
from treeforge.evaluation import metrics

Scores = dict[str, float | None]  # None where a measure does not apply
MEASURES = ("accuracy", "macro_f1", "log_loss", "leaves", "terms", "seconds")
LEAST_CHANCE = 1e-15


class Fitted(NamedTuple):
    answer: Callable[[Dataset], tuple[Ints, Floats | None]]  # each row's label and, if it has them, probabilities
    leaves: int | None = None
    terms: int | None = None


def score(fitted: Fitted, test: Dataset, seconds: float) -> Scores:
    labels, probabilities = fitted.answer(test)
    report = metrics.report(metrics.confusion(test.labels, labels, len(test.classes), test.row_weights), test.classes)
    loss = None
    if probabilities is not None:
        chances = probabilities[np.arange(len(labels)), test.labels].astype(float).clip(LEAST_CHANCE)
        loss = float(np.average(-np.log(chances), weights=test.row_weights))
    values = report["accuracy"], report["macro_f1"], loss, fitted.leaves, fitted.terms, seconds
    return dict(zip(MEASURES, values, strict=True))

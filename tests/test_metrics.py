"""The reported figures, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics as reference

from builders import dataset
from treeforge.evaluation import metrics
from treeforge.evaluation.scoring import Fitted, score


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_scikit_learns(seed, weighted):
    """Class 3 is never predicted, class 4 never occurs, and class 5 does neither."""
    rng = np.random.default_rng(seed)
    actual, predicted = rng.integers(4, size=200), rng.choice([0, 1, 2, 4], 200)
    weights, classes = rng.random(200) if weighted else np.ones(200), list(range(6))
    shared = {"sample_weight": weights, "zero_division": 0}
    report = metrics.report(metrics.confusion(actual, predicted, 6, weights), classes)
    matrix = reference.confusion_matrix(actual, predicted, labels=classes, sample_weight=weights)
    np.testing.assert_allclose(report["confusion"], matrix)
    assert report["accuracy"] == pytest.approx(reference.accuracy_score(actual, predicted, sample_weight=weights))
    assert report["macro_f1"] == pytest.approx(reference.f1_score(actual, predicted, average="macro", **shared))
    np.testing.assert_allclose(
        [[entry[key] for entry in report["classes"]] for key in ("precision", "recall", "f1", "rows")],
        reference.precision_recall_fscore_support(actual, predicted, labels=classes, **shared),
    )
    probabilities = rng.dirichlet(np.ones(4), 200)
    fitted = Fitted(lambda _: (probabilities.argmax(axis=1), probabilities))
    found = score(fitted, dataset(np.zeros((200, 1)), actual, weights=weights), 0)["log_loss"]
    assert found == pytest.approx(reference.log_loss(actual, probabilities, sample_weight=weights))

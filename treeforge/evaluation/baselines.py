"""scikit-learn's models, each behind the preparation that it needs. All of it is fitted on training rows alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from treeforge.data.dataset import Dataset
from treeforge.data.sample import ClassWeight, class_weights
from treeforge.evaluation.figures import Answers
from treeforge.evaluation.folds import stratified
from treeforge.evaluation.scoring import Fitted
from treeforge_schemas import TreeforgeError

BASELINES: dict[str, Callable[..., Any]] = {
    "cart": DecisionTreeClassifier,
    "pruned-cart": DecisionTreeClassifier,
    "naive-bayes": GaussianNB,
    "mlp": partial(MLPClassifier, max_iter=500),
    "rbf": SVC,
    "random-forest": RandomForestClassifier,
    "logistic": partial(LogisticRegression, max_iter=1_000),
}
MOST_INDICATORS = 64  # for one category
ALPHAS = 10


def build(method: str, options: dict[str, Any], seed: int = 0) -> Any:
    estimator = BASELINES[method]()
    seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    try:
        estimator.set_params(**seeded | options)._validate_params()
    except ValueError as error:
        raise TreeforgeError(f"{method}: {error}") from None
    return estimator


def fit(train: Dataset, method: str, options: dict[str, Any], seed: int, class_weight: ClassWeight) -> Fitted:
    estimator = build(method, options, seed)
    categorical = np.array([levels is not None for levels in train.levels])
    of_trees = isinstance(estimator, DecisionTreeClassifier | RandomForestClassifier)
    numbers = "passthrough" if of_trees else make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=MOST_INDICATORS, sparse_output=False)
    encoder = make_column_transformer((numbers, ~categorical), (indicators, categorical))
    x = encoder.fit_transform(train.columns.T.astype(float))
    weights = train.row_weights * class_weights(train, class_weight)[train.labels]
    weighing = {} if np.ptp(weights) == 0 else {"sample_weight": weights / weights.mean()}
    if not of_trees and np.ptp(train.labels) == 0:  # as the earliest rows may be; most models refuse one class
        estimator = DummyClassifier().fit(x, train.labels)
    elif method == "pruned-cart":
        alphas = estimator.cost_complexity_pruning_path(x, train.labels, **weighing).ccp_alphas.clip(0)
        grid = {"ccp_alpha": np.unique(np.quantile(alphas, np.linspace(0, 1, ALPHAS)))[::-1]}
        search = GridSearchCV(estimator, grid, cv=stratified(train.labels, 5, seed))
        estimator = search.fit(x, train.labels, **weighing).best_estimator_
    else:
        estimator.fit(x, train.labels, **weighing)

    def answer(test: Dataset) -> Answers:
        rows = encoder.transform(test.columns.T.astype(float))
        scored = len(test.classes) == 2 and hasattr(estimator, "decision_function")
        scores = estimator.decision_function(rows) if scored else None
        if not hasattr(estimator, "predict_proba"):
            return Answers(labels=estimator.predict(rows), scores=scores)
        probabilities = np.zeros((len(rows), len(test.classes)))
        probabilities[:, estimator.classes_] = estimator.predict_proba(rows)
        return Answers(labels=probabilities.argmax(axis=1), probabilities=probabilities, scores=scores)

    if not of_trees:
        return Fitted(answer, prior=train.class_totals)
    sizes = [int(tree.get_n_leaves()) for tree in getattr(estimator, "estimators_", [estimator])]
    return Fitted(answer, prior=train.class_totals, leaves=sum(sizes), terms=sum(sizes) - len(sizes))

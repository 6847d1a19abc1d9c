import pickle

import jax
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import treeforge
from conftest import PENGUINS
from treeforge import DEODTClassifier, ForgeClassifier, ForgeRegressor, GPTreeClassifier, OC1DEClassifier
from treeforge.verification.probes import probe_inputs

QUICK = [
    ForgeClassifier(restarts=1),
    OC1DEClassifier(generations=5, population_size=16, max_depth=3),
    DEODTClassifier(generations=5, population_size=16, max_depth=3),
    GPTreeClassifier(generations=40, population_size=30, max_leaves=8),
]

# scikit-learn declares the same for its own forests.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Only the ratios of weights matter; counts repeat rows."
    for kind in ("dense", "sparse")
}


@pytest.fixture(scope="module")
def penguins():
    frame = pd.read_csv(PENGUINS)
    return frame.drop(columns="species"), frame["species"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [*QUICK, ForgeRegressor(restarts=1)], ids=lambda one: type(one).__name__)
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, expected_failed_checks=EXPECTED_FAILURES)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("estimator", QUICK, ids=lambda estimator: estimator.method)
def test_the_command_line_gives_the_same_tree(cli, penguins, estimator):
    (x, y), changed = (
        penguins,
        {k: v for k, v in estimator.get_params().items() if v != type(estimator)().get_params()[k]},
    )
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in changed.items()]
    cli("train", PENGUINS, "--method", estimator.method, "--seed", 4, *flags)
    assert type(estimator)(**changed, random_state=4).fit(x, y).model_ == treeforge.load("model.json")


def test_frames_of_every_kind_give_the_same_tree(penguins):
    x, y = penguins
    x = x.assign(heavy=x["body_mass_g"] > 4000)
    typed = x.convert_dtypes().astype({"island": "category"})
    first = ForgeClassifier().fit(x, y)
    for frame in typed, pl.from_pandas(x), pl.from_pandas(typed), pa.table(x), x.to_numpy():
        other = ForgeClassifier().fit(frame, y)
        assert other.model_.nodes == first.model_.nodes
        assert (other.predict(frame) == first.predict(x)).all()


@pytest.mark.parametrize("labels", [[False, True], [3, -1], ["b", "a"], [2.0, 7.0]])
def test_labels_keep_their_type(labels):
    x, y = np.arange(40.0)[:, None], np.repeat(labels, 20)
    predicted = ForgeClassifier().fit(x, y).predict(x)
    assert predicted.dtype == y.dtype
    assert (predicted == y).all()


def test_paths_importances_pickle_and_notebook(penguins):
    (x, y), settings = penguins, dict(jax.config.values)
    fitted = pickle.loads(pickle.dumps(ForgeClassifier().fit(x.assign(constant=1), y)))
    assert dict(jax.config.values) == settings
    paths, leaves = fitted.decision_path(x.assign(constant=1)).toarray(), fitted.apply(x.assign(constant=1))
    assert paths.sum(0).tolist() == [sum(node.counts) for node in fitted.model_.nodes]
    assert paths[np.arange(len(x)), leaves].all()
    assert np.flatnonzero(fitted.feature_importances_).tolist() == fitted.model_.used_features
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert "Gentoo" in fitted._repr_mimebundle_()["text/html"]


def test_grid_search_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), ForgeClassifier())
    search = GridSearchCV(pipeline, {"forgeclassifier__max_leaves": [2, 4]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*load_wine(return_X_y=True)).best_params_ == {"forgeclassifier__max_leaves": 4}


@pytest.mark.parametrize("missing", [0, 0.2])
def test_from_sklearn_agrees_on_and_beside_every_threshold(missing):
    x, y = load_wine(return_X_y=True)
    rng = np.random.default_rng(0)
    x[rng.random(x.shape) < missing] = np.nan
    tree = DecisionTreeClassifier(random_state=0).fit(x, np.where(rng.random(len(y)) < 0.2, 1, y))
    model = treeforge.from_sklearn(tree)
    rows = probe_inputs(model).T
    rows = rows[~(abs(rows) > 1e30).any(axis=1)]  # scikit-learn refuses these
    assert (treeforge.apply(model, rows) == tree.apply(rows)).all()
    assert (treeforge.predict(model, rows) == tree.predict(rows)).all()


def test_padding_that_training_never_saw_changes_no_answer(tmp_path):
    model = ForgeClassifier().fit(pd.DataFrame({"colour": [" light red", " blue"] * 10}), [0, 1] * 10).model_
    padded = pd.DataFrame({"colour": ["light red", "blue  ", "   Light Red ", " BLUE"]})
    assert treeforge.predict(model, padded).tolist() == [0, 1, 0, 1]
    for to, ending in ("python", "py"), ("onnx", "onnx"):
        treeforge.files.write(path := tmp_path / f"colour.{ending}", treeforge.export(model, to))
        assert treeforge.verify(model, path, padded)
    session = onnxruntime.InferenceSession(path)
    blank = session.run(["label"], {"colour": np.array([[""], ["  "]], object)})[0]
    assert blank.tolist() == treeforge.predict(model, [[None], [None]]).tolist()


@pytest.mark.filterwarnings("ignore::treeforge.TreeforgeWarning")
def test_a_row_alone_gets_the_answer_that_it_gets_among_many(penguins):
    frame = penguins[0].assign(island=penguins[0]["island"].str.upper().replace("DREAM", " Dream "))
    frame.loc[::7, "island"], frame.loc[::5, "bill_length_mm"] = "Atlantis", -9
    fitted = ForgeRegressor(missing=-9).fit(penguins[0].iloc[:300], np.log(penguins[1].str.len().iloc[:300]))
    plain = ForgeRegressor().fit(penguins[0], np.log(penguins[1].str.len()))
    for one in fitted, plain:
        assert {feature.kind for feature in map(one.model_.features.__getitem__, one.model_.used_features)} == {
            "numeric",
            "categorical",
        }
        together = one.predict(frame)
        for row in range(0, len(frame), 3):
            assert one.predict(frame.iloc[[row]]) == together[row]
            assert treeforge.predict(one, frame.iloc[row].to_dict()) == together[row]
    with pytest.warns(treeforge.TreeforgeWarning, match="unseen"):
        plain.predict(frame.iloc[:1])

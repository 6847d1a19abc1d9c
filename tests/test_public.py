"""The functions that take a model take a fitted estimator too."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treeforge

X = np.random.default_rng(0).normal(size=(60, 2))
Y = X[:, 0] > 0
FUNCTIONS = [getattr(treeforge, name) for name in treeforge.__all__]
OF_MODELS = [one for one in FUNCTIONS if inspect.isfunction(one) and "model" in inspect.signature(one).parameters]


@pytest.fixture(scope="module")
def fitted():
    return treeforge.ForgeClassifier(restarts=1).fit(X, Y)


@pytest.mark.parametrize("name", ["apply", "explain", "predict", "predict_proba", "quantize"])
def test_an_estimator_answers_as_its_model(fitted, name):
    function = getattr(treeforge, name)
    np.testing.assert_equal(function(model=fitted, data=X), function(fitted.model_, X))


def test_an_estimator_is_exported_saved_and_verified(fitted, tmp_path):
    assert treeforge.export(fitted, "c", name="m") == treeforge.export(fitted.model_, "c", name="m")
    assert treeforge.page(fitted, X, Y) == treeforge.page(fitted.model_, X, Y)
    treeforge.save(fitted, tmp_path / "m.json")
    assert treeforge.load(tmp_path / "m.json") == fitted.model_
    (tmp_path / "m.py").write_text(treeforge.export(fitted, "python"))
    assert treeforge.verify(fitted, tmp_path / "m.py") == treeforge.verify(fitted.model_, tmp_path / "m.py")


@pytest.mark.parametrize("function", OF_MODELS)
def test_anything_else_gets_its_remedy(function):
    for given, remedy in [
        (treeforge.ForgeClassifier(), "ForgeClassifier is not fitted"),
        (DecisionTreeClassifier().fit(X, Y), "from_sklearn"),
        ("model.json", r"treeforge\.load"),
        (None, "NoneType"),
    ]:
        with pytest.raises(treeforge.TreeforgeError, match=f"{function.__name__} takes a model.*{remedy}"):
            function(given, X)
    assert pickle.loads(pickle.dumps(function)) is function

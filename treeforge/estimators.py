"""scikit-learn estimators. Each takes its method's options as keywords, with the command line's defaults."""

import html
import inspect
import shutil
import warnings
from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from treeforge.data.arrays import Floats, Ints
from treeforge.inducers import INDUCERS
from treeforge.inducers.monitor import Monitor
from treeforge.runtime.evaluator import Evaluation, evaluate
from treeforge.runtime.prediction import inputs_of
from treeforge.runtime.reasons import log_odds
from treeforge.tables import frames
from treeforge.tables.labels import Target
from treeforge.training import train
from treeforge_exporters import export
from treeforge_exporters.report import importance
from treeforge_schemas import Model, TreeforgeError

SHARED = {"class_weight": None, "random_state": 0} | dict.fromkeys(frames.READING_OPTIONS)  # besides a method's options


def _documented_pair(pair: Any, documented: dict[Any, Any]) -> Any:
    return tuple(documented.get(label, label) for label in pair) if isinstance(pair, tuple) else pair


class TreeEstimator(BaseEstimator):  # type: ignore[misc]
    """After `fit`: `model_` is the model document, and `history_` the best fitness of each generation."""

    method: ClassVar[str]
    lacks: ClassVar[tuple[str, ...]] = ()  # the method's parameters that make no sense for its task
    model_: Model

    def __init_subclass__(cls, method: str | None = None, **others: Any) -> None:
        """Give a method's class the signature that scikit-learn reads parameters from."""
        super().__init_subclass__(**others)
        if method is None:
            return
        fields = {name: one for name, one in INDUCERS[method].options.model_fields.items() if name not in cls.lacks}
        defaults = {name: field.default for name, field in fields.items()}
        defaults |= {name: default for name, default in SHARED.items() if name not in cls.lacks}
        keywords = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=v) for k, v in defaults.items()]
        signature = inspect.Signature([inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY), *keywords])

        def __init__(self: Self, **given: Any) -> None:
            self.__dict__.update(defaults | signature.bind(self, **given).kwargs)

        __init__.__signature__ = signature  # type: ignore[attr-defined]
        cls.method, cls.__init__ = method, __init__  # type: ignore[method-assign,assignment]
        cls.__doc__ = "\n".join([f"{cls.__doc__}\n", *(f"{name}: {f.description}" for name, f in fields.items())])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        if not hasattr(X, "columns"):
            X = check_array(frames.listed_rows(frames.unmasked(X)), dtype=None, ensure_all_finite=False, input_name="X")
        validate_data(self, X, skip_check_array=True, reset=reset)
        return X

    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        """Only the ratios of `sample_weight` matter. `counts` says how many rows each one stands for."""
        if y is None:
            raise TreeforgeError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, name, declared = self._checked(X, reset=True), getattr(y, "name", None), frames.is_categorical(y)
        y = column_or_1d(frames.unmasked(y), warn=True)
        check_consistent_length(X, y)
        options, monitor = self.get_params(), Monitor()
        target = self._target(y, declared or counts is not None, options)
        roles, form = frames.reading_options(options)
        data = frames.to_dataset(X, target, sample_weight, counts, name, roles, form)
        state = options.pop("random_state")
        seed = int(state) if isinstance(state, Integral) else int(check_random_state(state).randint(2**31))
        if isinstance(signs := options.get("monotonic_cst"), np.ndarray):
            options["monotonic_cst"] = signs.tolist()
        self.model_ = train(data, self.method, seed=seed, monitor=monitor, **options)
        self.history_ = monitor.history
        return self

    @abstractmethod
    def _target(self, y: NDArray[Any], declared: bool, options: dict[str, Any]) -> Target:
        """`declared` says that numbers are classes. Options that name classes are rewritten as a model names them."""

    def _evaluate(self, X: Any) -> Evaluation:
        model = self._fitted
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (self.n_features_in_,) and len(X)
        if hasattr(X, "iloc") and X.ndim == 2 and self._was_fitted_on(X.columns.tolist()):
            return evaluate(model, inputs_of(model, X))
        return evaluate(model, inputs_of(model, X if plain else self._checked(X, reset=False), by_position=True))

    def _was_fitted_on(self, names: list[Any]) -> bool:
        """These columns need none of scikit-learn's checks, which take longer than predicting a row."""
        return hasattr(self, "feature_names_in_") and names == [feature.name for feature in self.model_.features]

    def apply(self, X: Any) -> Ints:
        """The position in `model_.nodes` of each row's leaf."""
        return self._evaluate(X).leaves

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix [rows, nodes] with ones at the nodes that each row passes."""
        leaves, model = self.apply(X), self.model_
        ends, nodes = zip(*((leaf, node) for leaf in model.leaves for node in model.path(leaf)), strict=True)
        return sparse.csr_matrix((np.ones(len(ends), np.intp), (ends, nodes)))[leaves]

    @property
    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):  # the full check would double the time of predicting one row
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def feature_importances_(self) -> Floats:
        return np.array(importance.importances(self._fitted))

    def get_n_leaves(self) -> int:
        return self._fitted.n_leaves

    def get_n_terms(self) -> int:
        return self._fitted.n_terms

    def get_depth(self) -> int:
        return self._fitted.depth

    def _repr_html_inner(self) -> str:
        """In a notebook, a fitted tree shows its diagram or, without Graphviz, its rules."""
        if not hasattr(self, "model_"):
            return super()._repr_html_inner()  # type: ignore[no-any-return]
        if not shutil.which("dot"):
            return f"<pre>{html.escape(str(export(self.model_, 'rules')))}</pre>"
        return "<svg" + str(export(self.model_, "svg")).split("<svg", 1)[1]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}


class TreeClassifier(ClassifierMixin, TreeEstimator):  # type: ignore[misc]
    lacks = ("keep_wild",)

    def _target(self, y: NDArray[Any], declared: bool, options: dict[str, Any]) -> Target:
        classes, labels = frames.to_labels(y, declared)
        with warnings.catch_warnings(action="ignore"):  # about every label's being different, as they are here
            check_classification_targets(classes.tolist() if y.dtype == object else classes)
        target, self.classes_ = Target(frames.as_classes(classes), labels), classes
        documented = dict(zip(classes.tolist(), target.classes, strict=True))
        if isinstance(weights := options["class_weight"], dict):
            options["class_weight"] = {documented.get(label, label): weight for label, weight in weights.items()}
        if isinstance(costs := options["costs"], dict):
            options["costs"] = {_documented_pair(pair, documented): cost for pair, cost in costs.items()}
        return target

    def predict(self, X: Any) -> NDArray[Any]:
        labels = self._evaluate(X).labels
        return self.classes_.take(labels)

    def predict_proba(self, X: Any) -> Floats:
        """The model's, as doubles that add up to 1 as closely as scikit-learn's metrics demand."""
        probabilities = self._evaluate(X).probabilities.astype(float)
        probabilities /= probabilities @ np.ones((len(self.classes_), 1))
        return probabilities

    @available_if(lambda self: len(getattr(self, "classes_", ())) == 2)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second of two classes. Costs and class weights move the cut away from 0."""
        found = self._evaluate(X)
        return found.scores if found.model.scored else log_odds(found.probabilities[:, 1])


class ForgeRegressor(RegressorMixin, TreeEstimator, method="forge"):  # type: ignore[misc]
    """A small tree whose nodes hold points, which add up to the number predicted. It needs no tuning."""

    lacks = "class_weight", "costs"

    def _target(self, y: NDArray[Any], declared: bool, options: dict[str, Any]) -> Target:
        return frames.to_numbers(y)

    def predict(self, X: Any) -> Floats:
        return self._evaluate(X).scores


class ForgeClassifier(TreeClassifier, method="forge"):
    """A small tree whose splits are fitted together. For two classes it holds points. It needs no tuning."""


class OC1DEClassifier(TreeClassifier, method="oc1-de"):
    """An oblique tree grown from the top, with differential evolution at each node."""


class DEODTClassifier(TreeClassifier, method="de-odt"):
    """An oblique tree evolved whole by differential evolution."""


class GPTreeClassifier(TreeClassifier, method="gp"):
    """An axis-parallel tree evolved by genetic programming."""

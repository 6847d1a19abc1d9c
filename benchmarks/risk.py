"""forge beside EBM, LightGBM and logistic regression on the 10 risk sets, by five folds. It resumes when run again.

It also measures how often models of resampled rows disagree, and what a credit decision costs.
"""

import time
import warnings
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import combinations

import numpy as np
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from common import header, load, parser, row
from treeforge.evaluation import contenders, workers
from treeforge.evaluation.figures import Answers
from treeforge.evaluation.folds import stratified
from treeforge.evaluation.journal import Journal
from treeforge.evaluation.scoring import Fitted, score
from treeforge.objectives.costs import cost_matrix

SETS = [
    *("adult", "attrition", "bank", "caravan", "credit-data"),
    *("credit-g", "hmda", "lending-club", "mlc-churn", "telco"),
]
STABILITY_SETS = ["credit-data", "telco", "hmda"]
METHODS = ["forge", "forge:plain=true", "ebm", "lightgbm", "logistic"]
LIBRARIES = {"ebm": "interpret-core", "lightgbm": "lightgbm", "logistic": "scikit-learn"}
MODULES = {"ebm": "interpret.glassbox", "lightgbm": "lightgbm", "logistic": "treeforge.evaluation.baselines"}
FOLDS = RESAMPLES = 5
RESAMPLED = 0.8  # the share of the first fold's training rows that each resample takes
CREDIT_COSTS = {("bad", "good"): 5}  # as the data set's own notes give them: a bad loan granted, against a good refused
FORMATS = {"auc": ".3f", "log_loss": ".3f", "terms": ",.1f", "leaves": ",.1f", "seconds": ".2f"}
TITLES = "AUC", "log loss", "terms", "leaves", "CPU s"


def fitted_peer(estimator, train, **sizes):
    def answer(test):
        probabilities = estimator.predict_proba(test.columns.T.astype(float))
        return Answers(labels=probabilities.argmax(axis=1), probabilities=probabilities)

    return Fitted(answer, prior=train.class_totals, **sizes)


def ebm(train, seed):
    """Its terms are the cells of its tables."""
    from interpret.glassbox import ExplainableBoostingClassifier

    kinds = ["continuous" if levels is None else "nominal" for levels in train.levels]
    estimator = ExplainableBoostingClassifier(feature_types=kinds, outer_bags=1, n_jobs=1, random_state=seed)
    estimator.fit(train.columns.T.astype(float), train.labels)
    return fitted_peer(estimator, train, terms=sum(table.size for table in estimator.term_scores_))


def lightgbm(train, seed):
    """Stopped once 50 trees have not improved on 15% of the rows."""
    from lightgbm import LGBMClassifier, early_stopping

    x, held_x, y, held_y = train_test_split(
        train.columns.T.astype(float), train.labels, test_size=0.15, stratify=train.labels, random_state=seed
    )
    categorical = [i for i, levels in enumerate(train.levels) if levels is not None]
    estimator = LGBMClassifier(n_estimators=2_000, learning_rate=0.05, n_jobs=1, random_state=seed, verbose=-1)
    stopping = early_stopping(50, verbose=False)
    estimator.fit(x, y, eval_set=[(held_x, held_y)], categorical_feature=categorical, callbacks=[stopping])
    sizes = [tree["num_leaves"] for tree in estimator.booster_.dump_model()["tree_info"]]
    return fitted_peer(estimator, train, leaves=sum(sizes), terms=sum(sizes) - len(sizes))


def fit(method, train, seed):
    if method in ("ebm", "lightgbm"):
        return (ebm if method == "ebm" else lightgbm)(train, seed)
    fitted = contenders.parse([method])[0].fit(train, seed)
    if method == "logistic":  # a weight for each number and each level
        columns = zip(train.levels, train.columns, strict=True)
        return fitted._replace(terms=sum(1 if levels is None else len(np.unique(x)) for levels, x in columns))
    return fitted


def fold_rows(data, seed, fold):
    return map(data.take, stratified(data.labels, FOLDS, seed)[fold])


def held_out(method, data, seed, fold):
    train, test = fold_rows(data, seed, fold)
    if method in LIBRARIES:  # so that importing it is not timed
        import_module(MODULES[method])
    began = time.process_time()
    fitted = fit(method, train, seed)
    return score(fitted, test, time.process_time() - began, data)


def disagreement(method, data, seed, fold):
    """The share of test rows on which two models of resampled rows differ at a risk of 0.5, over all pairs."""
    (train, test), rng = fold_rows(data, seed, fold), np.random.default_rng(seed)
    size = len(train.labels)
    resamples = [train.take(np.sort(rng.permutation(size)[: int(RESAMPLED * size)])) for _ in range(RESAMPLES)]
    decisions = [fit(method, rows, seed).answer(test).probabilities[:, 1] > 0.5 for rows in resamples]
    return {"disagreement": float(np.mean([first != second for first, second in combinations(decisions, 2)]))}


def credit_cost(method, data, seed, fold):
    """forge is given the costs, and decides itself. A peer takes the decision of least expected cost."""
    train, test = fold_rows(data, seed, fold)
    costs = cost_matrix(data.classes, CREDIT_COSTS)
    if method in LIBRARIES:
        decisions = (fit(method, train, seed).answer(test).probabilities @ costs).argmin(axis=1)
    else:
        [contender] = contenders.parse([method])
        contender.options["costs"] = CREDIT_COSTS
        decisions = contender.fit(train, seed).answer(test).labels
    refusing = costs[test.labels, data.classes.index("bad")]
    return {"cost": float(costs[test.labels, decisions].mean()), "refusing": float(refusing.mean())}


def on_one_thread(measure, *arguments):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return measure(*arguments)


def measured(sets, methods, given):
    """Each fold's figures by measure, method and set. A peer's are kept until its own library changes."""
    parts = [(held_out, name, FOLDS) for name in sets]
    parts += [(disagreement, name, 1) for name in sets if name in STABILITY_SETS]
    parts += [(credit_cost, name, FOLDS) for name in sets if name == "credit-g"]
    results, tasks, places = {}, [], []
    for method in methods:
        software = f"{method} {version(LIBRARIES[method])}" if method in LIBRARIES else None
        for measure, name, folds in parts:
            journal, found = Journal(given.journal, sets[name], software), []
            results[measure, method, name], known = found, {} if given.fresh else journal.read()
            for fold in range(folds):
                if (key := repr((measure.__name__, method, given.seed, fold))) in known:
                    found.append(known[key])
                else:
                    tasks.append(partial(on_one_thread, measure, method, sets[name], given.seed, fold))
                    places.append((found, journal, key))
    for number, scores in workers.completed(tasks, given.jobs, None):
        found, journal, key = places[number]
        if scores is None:
            raise SystemExit(f"The worker for {key} died.")
        journal.add(key, scores)
        found.append(scores)
    return results


def mean(scores, key):
    values = [one[key] for one in scores]
    return None if None in values else float(np.mean(values))


def cells(scores):
    return ["-" if (value := mean(scores, key)) is None else format(value, form) for key, form in FORMATS.items()]


def report(results, sets, methods, seed):
    header("set and method", *TITLES)
    for name in sets:
        for method in methods:
            row(f"{name}, {method}", *cells(results[held_out, method, name]))
    header(f"mean of {len(sets)} sets, seed {seed}", *TITLES)
    for method in methods:
        row(method, *cells([fold for name in sets for fold in results[held_out, method, name]]))
    if names := [name for name in STABILITY_SETS if name in sets]:
        header("disagreement between resamples, %", *names, "mean")
        for method in methods:
            shares = [mean(results[disagreement, method, name], "disagreement") for name in names]
            row(method, *(f"{100 * share:.1f}" for share in (*shares, np.mean(shares))))
    if "credit-g" in sets:
        header("credit-g, where a missed bad loan costs 5", "cost an applicant")
        for method in methods:
            row(method, f"{mean(results[credit_cost, method, 'credit-g'], 'cost'):.3f}")
        row("refusing everyone", f"{mean(results[credit_cost, methods[0], 'credit-g'], 'refusing'):.3f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="of the folds and the fits")
    arguments.add_argument(
        "--only", default=",".join(METHODS), help="methods, with commas between; forge takes options"
    )
    arguments.add_argument("--sets", default=",".join(SETS), help="with commas between")
    arguments.add_argument("--jobs", type=int, help="processes; by default one a core")
    arguments.add_argument("--journal", help="the folder that records finished fits; by default in the user's cache")
    arguments.add_argument("--fresh", action="store_true", help="fit again what the journal holds")
    given = arguments.parse_args()
    chosen = given.only.split(",")
    for forge in set(chosen) - set(LIBRARIES):
        contenders.parse([forge])  # which refuses a slip before any fit begins
    loaded = {name: load(given.data, name) for name in given.sets.split(",")}
    report(measured(loaded, chosen, given), loaded, chosen, given.seed)

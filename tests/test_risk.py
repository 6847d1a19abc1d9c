"""Two classes: tables of points, costs, monotone constraints and reasons."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import treeforge
from builders import accuracy, dataset
from treeforge import ForgeClassifier, TreeforgeError
from treeforge.data.sample import prepare
from treeforge.inducers.forge.points.basis import Basis, columns_of
from treeforge.inducers.forge.points.sums import Blends, NodeSums
from treeforge.objectives.classes import Classes
from treeforge.tables import as_dataset
from treeforge.trees.draft import Node
from treeforge_schemas import Threshold


def loans(seed, rows=3_000):
    """Rows, their outcomes and their true risks: a curve, a level, a gap, and a slope that turns with the region."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.normal(size=rows) for name in ("debt", "income", "age", "noise")})
    X["region"] = rng.choice(["north", "south", "east"], rows)
    turned = np.where(X.region == "north", 1.5, -1.0) * X.age
    missing = rng.random(rows) < 0.1
    risks = expit(-1 + 2 * X.debt.clip(0, 1) - np.sin(2 * X.income) + turned + missing).to_numpy()
    X.loc[missing, "noise"] = np.nan
    return X, (rng.random(rows) < risks).astype(int), risks


@pytest.fixture(scope="module")
def fitted():
    return ForgeClassifier().fit(*loans(0)[:2])


def test_risks_are_nearly_the_true_ones(fitted):
    X, y, risks = loans(1)
    assert fitted.model_.output.kind == "risk"
    assert fitted.get_n_terms() <= 25
    assert log_loss(y, fitted.predict_proba(X)) < log_loss(y, risks) + 0.02
    assert expit(fitted.decision_function(X)) == pytest.approx(fitted.predict_proba(X)[:, 1])


def test_a_plain_tree_ranks_with_constant_leaves():
    model, (X, y, risks) = ForgeClassifier(plain=True).fit(*loans(0)[:2]), loans(1)
    assert not model.model_.tables
    assert model.get_n_leaves() <= 12
    assert roc_auc_score(y, model.decision_function(X)) > roc_auc_score(y, risks) - 0.06


def test_small_tables_split_to_follow_the_model_without_caps():
    model, (X, y, risks) = ForgeClassifier(max_terms=3).fit(*loans(0)[:2]), loans(1)
    assert max(len(table.terms) for table in model.model_.tables.values()) == 3
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, risks) + 0.03


def test_sums_over_knots_equal_sums_over_rows():
    sample, rng = prepare(as_dataset(loans(0, 300)[:2])), np.random.default_rng(0)
    basis, root = Basis(sample, columns_of(sample, sample.labels.astype(float))), Node(sample, Classes())
    root.divide(Threshold(feature=0, threshold=0, missing="no"))
    sums, vector = NodeSums(Blends(basis), list(root.walk())), rng.random(len(sample))
    for position, node in enumerate(root.walk()):
        values = np.array([basis.evaluate(candidate, node.rows) for candidate in range(len(basis.shapes))])
        assert sums.products(vector[:, None])[:, position, 0] == pytest.approx(values @ vector[node.rows], abs=1e-3)
        assert sums.squared_norms(vector)[:, position] == pytest.approx(values**2 @ vector[node.rows], abs=1e-3)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_constraints_hold_on_every_sweep_also_when_quantized(seed, plain):
    """The data runs against both constraints in places."""
    signs, (X, y, _) = {"income": -1, "age": 1, "debt": 1}, loans(seed, 1_500)
    model = ForgeClassifier(monotonic_cst=signs, plain=plain).fit(X, y).model_
    sweep = np.concatenate([[-1e30], np.linspace(-5, 5, 200), [1e30]])
    rows = X.head(60).loc[lambda frame: frame.index.repeat(len(sweep))]
    for one in (model, treeforge.quantize(model, X)):
        steps = []
        for name, sign in signs.items():
            risks = treeforge.predict_proba(one, rows.assign(**{name: np.tile(sweep, 60)}))[:, 1]
            steps.append(sign * np.diff(risks.reshape(60, -1)))
        assert np.min(steps) == 0 < np.max(steps)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--increasing", "dept"], 'no column "dept"'),
        (["--increasing", "region"], "no order"),
        (["--increasing", "debt", "--decreasing", "debt"], "cannot be both"),
        (["--decreasing", "debt", "--method", "gp"], "gp has no option monotonic_cst (--increasing"),
        (["--increasing", "debt", "--target", "region"], "needs two classes"),
        (["--cost", "1:2=5"], 'no class "2"'),
        (["--cost", "1=5"], "pair of classes"),
        (["--cost", "1:0"], "ACTUAL:PREDICTED=NUMBER"),
        (["--cost", "1:0=-1"], "no error may cost less"),
    ],
)
def test_what_cannot_be_honoured_is_refused(cli, options, message):
    X, y, _ = loans(0, 200)
    X.assign(y=y).to_csv("loans.csv", index=False)
    assert message in cli("train", "loans.csv", *options, status=2).stderr


@pytest.mark.parametrize(
    "options", [{"costs": {(1, 0): 5}}, {"costs": {"1:0": 10, "0:1": 2}}, {"class_weight": {1: 5}}]
)
def test_costs_move_the_decision_and_not_the_risk(fitted, options):
    costly, X = ForgeClassifier(**options).fit(*loans(0)[:2]), loans(1)[0]
    risks = costly.predict_proba(X)[:, 1]
    clear = abs(risks - 1 / 6) > 1e-3
    assert (risks == fitted.predict_proba(X)[:, 1]).all()
    assert (costly.predict(X) == (risks > 1 / 6))[clear].all()


@pytest.mark.parametrize("method", ["forge", "gp", "oc1-de"])
def test_among_three_classes_each_leaf_takes_the_cheapest_decision(method):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    X, costs = rng.normal(size=(600, 2)) + y[:, None], np.array([[0, 1, 1], [1, 0, 1], [30, 8, 0]])
    quick = {} if method == "forge" else {"generations": 20}
    model = treeforge.train((X, y), method, costs={(2, 0): 30, (2, 1): 8}, **quick)
    probabilities, decisions = treeforge.predict_proba(model, X), treeforge.predict(model, X)
    assert (decisions == (probabilities @ costs).argmin(axis=1)).all()
    assert (decisions != probabilities.argmax(axis=1)).any() or np.mean(decisions == 2) > 0.45
    assert probabilities.mean(axis=0) == pytest.approx(np.bincount(y) / 600, abs=0.01)


def test_the_command_line_trains_and_judges_by_costs(cli):
    X, y, _ = loans(0, 600)
    X.assign(y=np.where(y, "late:30", "paid")).to_csv("loans.csv", index=False)
    cli("train", "loans.csv", "--cost", "late:30:paid=5")
    model = treeforge.load("model.json")
    decided = treeforge.predict(model, X) == "paid"
    cost = np.mean(5 * (decided & (y == 1)) + (~decided & (y == 0)))
    assert model.output.cut == pytest.approx(np.log(5), abs=1e-3)
    assert f"{cost:.3f}" in cli("evaluate", "model.json", "loans.csv", "--cost", "late:30:paid=5").stdout


@pytest.mark.parametrize(
    "caps", [{"max_total_terms": 4}, {"max_leaves": 1}, {"max_terms": 2}, {"min_samples_leaf": 1_100}]
)
@pytest.mark.parametrize("plain", [False, True])
def test_caps_hold_for_tables_too(caps, plain):
    model = ForgeClassifier(plain=plain, **caps).fit(*loans(0)[:2]).model_
    sums = [*model.tables.values(), *(split for split in model.splits if split.kind == "linear")]
    assert model.n_terms <= caps.get("max_total_terms", 99)
    assert model.n_leaves <= caps.get("max_leaves", 99)
    assert all(len(one.terms) <= caps.get("max_terms", 99) for one in sums)
    assert min(sum(leaf.counts) for leaf in model.leaves.values()) >= caps.get("min_samples_leaf", 1)
    assert model.n_terms or (plain and "max_leaves" in caps)


def test_contributions_add_up_and_are_centred_on_the_training_rows(fitted):
    X = loans(0)[0]
    for model in (fitted.model_, treeforge.quantize(fitted, X)):
        baseline, points = treeforge.contributions(model, X)
        scores = treeforge.score(model, X)
        assert model.n_leaves > 1
        assert baseline + points.sum(axis=1) == pytest.approx(scores)
        assert baseline[0] == pytest.approx(scores.mean(), abs=0.02)
        assert points.mean(axis=0) == pytest.approx(0, abs=0.02)
        assert np.corrcoef(points[:, 0], X.debt.clip(0, 1))[0, 1] > 0.95


def test_contributions_among_three_classes_are_for_the_prediction():
    X, y, _ = loans(0, 600)
    model = treeforge.train((X, y + (X.debt > 1)))
    baseline, points = treeforge.contributions(model, X)
    assert expit(baseline + points.sum(axis=1)) == pytest.approx(
        treeforge.predict_proba(model, X).max(axis=1), abs=1e-5
    )


def test_reasons_name_the_strongest_columns_for_the_answer(cli, fitted):
    X = loans(1, 50)[0]
    X.to_csv("rows.csv", index=False)
    treeforge.save(fitted, "model.json")
    rows = list(csv.DictReader(io.StringIO(cli("predict", "model.json", "rows.csv", "--reasons", 9).stdout)))
    for row, points in zip(rows, treeforge.contributions(fitted, X).points, strict=True):
        support = points if row["prediction"] == "1" else -points
        named = [row[f"reason_{rank}"].split(" = ")[0] for rank in range(1, 10) if row[f"reason_{rank}"]]
        assert named == [X.columns[i] for i in np.argsort(-support) if support[i] >= 0.005]


def test_an_explanation_names_a_column_once_in_a_table():
    X, y, _ = loans(0)
    model = ForgeClassifier(max_leaves=1).fit(X, y).model_
    assert sum(term.feature == 1 for term in model.terms) > 1
    assert treeforge.explain(model, X.head(1))[0].count("income") == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_clean_threshold_is_found_exactly(seed):
    X = np.random.default_rng(seed).normal(size=(300, 3))
    model = ForgeClassifier().fit(X, X[:, 0] > 1)
    assert model.score(X, X[:, 0] > 1) == 1
    assert model.get_n_terms() == 1


@pytest.mark.parametrize("seed", range(4))
def test_missing_is_asked_as_such(seed):
    X = np.random.default_rng(seed).normal(size=(300, 2))
    X[::4, 0] = np.nan
    model = ForgeClassifier().fit(X, np.isnan(X[:, 0]))
    assert model.predict([[np.nan, 0], [1e9, 0], [-1e9, 0], [0, 0]]).tolist() == [True, False, False, False]


def test_noise_gets_no_split_and_hardly_a_term():
    rng = np.random.default_rng(0)
    models = [treeforge.train((rng.normal(size=(400, 5)), rng.integers(2, size=400))) for _ in range(4)]
    assert [model.n_leaves for model in models] == [1] * 4
    assert sum(model.n_terms for model in models) <= 4


def test_an_unknown_position_is_refused():
    with pytest.raises(TreeforgeError, match="2 entries"):
        ForgeClassifier(monotonic_cst=[1, 0]).fit(*loans(0, 100)[:2])


def test_no_knot_is_the_value_of_a_heavy_row():
    rng = np.random.default_rng(0)
    x = rng.normal(50_000, 9_000, 500).round(2)
    y = rng.random(500) < expit((x - 50_000) / 4_000)
    model = ForgeClassifier(max_leaves=1).fit(x[:, None], y, np.exp(2 * rng.normal(size=500))).model_
    knots = [end for term in model.terms for end in (term.low, term.high)]
    assert knots
    assert not np.isin(np.float32(knots), np.float32(x)).any()


@pytest.mark.parametrize("plain", [False, True])
def test_a_stray_level_goes_unnamed(plain):
    rng = np.random.default_rng(0)
    channel = rng.choice(np.array(["web", "shop", None]), 1_500)
    y = rng.random(1_500) < np.where(pd.isna(channel), 0.9, 0.1)
    channel[0], y[0] = "someone@example.org", False
    model = ForgeClassifier(plain=plain).fit(pd.DataFrame({"channel": channel}), y).model_
    assert model.n_terms
    assert "example.org" not in model.model_dump_json()


def test_a_constrained_curve_reaches_into_a_rare_tail():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8_000, 1))
    model = ForgeClassifier(monotonic_cst=[1]).fit(x, (x[:, 0] > 2.75) | (rng.random(8_000) < 0.002))
    assert model.predict([[2.4], [3.2]]).tolist() == [False, True]


def test_classes_that_hardly_overlap_get_steep_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_400, 5))
    y = 10 * X.sum(axis=1) + rng.logistic(size=5_400) > 0
    assert log_loss(y[400:], ForgeClassifier().fit(X[:400], y[:400]).predict_proba(X[400:])) < 0.11


@pytest.mark.filterwarnings("error")
def test_huge_counts_and_tiny_values_overflow_nothing():
    X, y, _ = loans(0, 200)
    assert ForgeClassifier(max_leaves=2).fit(X, y, counts=np.full(200, 10**6)).score(X, y) > 0.8
    assert ForgeClassifier(plain=True).fit(X.assign(debt=X.debt * 1e-39), y).get_n_leaves() > 1


def labelled_by(rule, rows=1_500, columns=5):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * rows, columns))
    y = rule(x.T, rng.logistic(size=2 * rows)).astype(int)
    return dataset(x[:rows], y[:rows]), dataset(x[rows:], y[rows:])


@pytest.mark.parametrize(
    ("rule", "columns", "least"),
    [
        (lambda x, noise: x[0] * x[1] > 0, 14, 0.97),  # which a product shows
        (lambda x, noise: (x[0] * x[1] * x[2] > 0) | (x[3] > 0.7), 5, 0.9),  # which only neighbours show
        (lambda x, noise: (x[0] + x[1] > 0) ^ (noise > 2.5), 5, 0.9),  # a step
    ],
)
def test_gates_are_found_where_points_leave_a_pattern(rule, columns, least):
    train, test = labelled_by(rule, columns=columns)
    model = treeforge.train(train)
    assert model.n_leaves > 1
    assert accuracy(model, test) > least


def test_gates_are_not_sought_where_points_leave_noise(monkeypatch):
    monkeypatch.delattr("treeforge.inducers.forge.gates.gate_tree")
    train, test = labelled_by(lambda x, noise: x[0] + abs(x[1]) > 1 + noise)
    assert accuracy(treeforge.train(train), test) > 0.65


def test_a_wide_table_keeps_a_slope_a_valley_and_a_gap_among_its_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_500, 600))
    x[rng.random(len(x)) < 0.3, 599] = np.nan
    log_odds = 1.5 * x[:, 300] + 2.5 * (abs(x[:, 450]) - 0.8) + 2 * np.isnan(x[:, 599]) - 0.6
    model = treeforge.train(dataset(x, rng.random(len(x)) < expit(log_odds)))
    assert {"x300", "x450", "x599"} <= {feature.name for feature in model.features}


@pytest.mark.parametrize("searched_rows", [65_536, 2_048])
def test_a_rare_risk_is_learned_from_all_its_cases(monkeypatch, searched_rows):
    monkeypatch.setattr("treeforge.inducers.forge.points.search.MOST_ROWS", searched_rows)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 4))
    risks = expit(0.6 * x.sum(axis=1) - 7.3)
    model = treeforge.train(dataset(x, rng.random(len(x)) < risks), max_leaves=1)
    assert len(model.used_features) == 4
    assert treeforge.predict_proba(model, x)[:, 1].mean() == pytest.approx(risks.mean(), rel=0.3)

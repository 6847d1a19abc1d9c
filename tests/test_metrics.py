"""The reported figures, against their definitions."""

import json
from pathlib import Path

import numpy as np
import pytest

import treeforge
from builders import dataset, random_model
from conftest import PENGUINS
from treeforge.evaluation import metrics
from treeforge.evaluation.figures import FIGURES, Answers
from treeforge.evaluation.scoring import Fitted, score
from treeforge_schemas import loads


def figures(actual, probabilities, weights=None, scores=None, costs=None):
    actual, probabilities = np.array(actual), np.array(probabilities, float)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    weights = np.ones(len(actual)) if weights is None else np.array(weights, float)
    answers = Answers(probabilities.argmax(axis=1), probabilities, scores)
    classes = list(range(probabilities.shape[1]))
    return metrics.report(metrics.Outcomes(actual, weights, answers, len(classes)), classes, costs)


def pairwise_auc(positive, ranking):
    return np.mean(np.sign(ranking[positive][:, None] - ranking[~positive]) / 2 + 0.5)


def test_two_classes_by_hand():
    found = figures([0, 0, 0, 1], [0.2, 0.2, 0.6, 0.6])
    expected = {
        "accuracy": 0.75,
        "auc": 2.5 / 3,
        "log_loss": -np.log([0.8, 0.8, 0.4, 0.6]).mean(),
        "brier": (0.04 + 0.04 + 0.36 + 0.16) / 4,
        "top_decile_lift": 0.5 / 0.25,
        "calibration_error": (0.2 + 0.1) / 2,
        "baseline_accuracy": 0.75,
        "baseline_auc": 0.5,
        "baseline_log_loss": -np.log([0.75, 0.75, 0.75, 0.25]).mean(),
        "baseline_brier": 0.25 * 0.75,
        "baseline_top_decile_lift": 1,
        "baseline_calibration_error": 0,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_a_tie_across_the_top_decile_shares_fairly_and_lift_is_of_the_rarer_class():
    """The top tenth is one sure row, and one of four tied rows that hold one event."""
    actual, risk = np.array([1, 1, 0, 0, 0] + [0] * 15), np.array([0.9] + [0.5] * 4 + [0.1] * 15)
    for order in (slice(None), slice(None, None, -1)):
        assert figures(actual[order], risk[order])["top_decile_lift"] == pytest.approx(1.25 / 2 / 0.1)
    assert figures(1 - actual, 1 - risk)["top_decile_lift"] == pytest.approx(1.25 / 2 / 0.1)


def test_saturated_probabilities_are_ranked_by_the_score():
    found = figures([0, 0, 0, 1], [1, 1, 1, 1], scores=np.array([50.0, 60, 70, 80]))
    assert (found["auc"], found["top_decile_lift"]) == pytest.approx((1, 4))
    assert np.isfinite(found["log_loss"])


def test_many_classes_average_each_against_the_rest_and_have_no_lift():
    rng = np.random.default_rng(0)
    actual, probabilities = rng.integers(3, size=90), rng.dirichlet(np.ones(4), 90)
    found = figures(actual, probabilities)
    assert found["auc"] == pytest.approx(np.mean([pairwise_auc(actual == k, probabilities[:, k]) for k in range(3)]))
    assert found["brier"] == pytest.approx(((np.eye(4)[actual] - probabilities) ** 2).sum(axis=1).mean())
    assert found["top_decile_lift"] is None


@pytest.mark.parametrize("classes", [2, 3])
def test_weights_count_as_repeated_rows(classes):
    rng = np.random.default_rng(classes)
    actual, probabilities = rng.integers(classes, size=70), rng.dirichlet(np.ones(classes), 70)
    times, costs = rng.integers(1, 5, 70), rng.random((classes, classes))
    weighted = figures(actual, probabilities, times, costs=costs)
    repeated = figures(actual.repeat(times), probabilities.repeat(times, axis=0), costs=costs)
    assert [weighted[key] for key in FIGURES] == pytest.approx([repeated[key] for key in FIGURES])
    assert weighted["confusion"] == repeated["confusion"]


def test_cost_is_set_against_the_cheapest_constant_decision():
    found = figures([0, 0, 0, 1], [0.1, 0.1, 0.9, 0.1], costs=np.array([[0, 1], [5.0, 0]]))
    assert (found["cost"], found["baseline_cost"], found["baseline_accuracy"]) == (1.5, 0.75, 0.75)


def test_a_folds_baseline_knows_only_the_training_rows():
    fitted = Fitted(lambda rows: Answers(rows.labels), prior=np.array([9.0, 1]))
    found = score(fitted, dataset(np.zeros((4, 1)), [0, 1, 1, 1]), 0)
    assert (found["accuracy"], found["baseline_accuracy"], found["auc"], found["log_loss"]) == (1, 0.25, None, None)
    assert found["baseline_log_loss"] == pytest.approx(-np.log([0.9, 0.1, 0.1, 0.1]).mean())
    assert score(fitted, dataset(np.zeros((2, 1)), [0, 1], weights=[0, 0]), 0)["accuracy"] is None


@pytest.fixture
def risk_files(cli):
    """A risk model as m.json, and a function that writes rows for it."""
    model = random_model(3, classes=("no", "yes"), names=["a", "b"], kinds=("linear",), output="risk")
    treeforge.save(model, "m.json")

    def write(name, rows):
        Path(name).write_text(f"a,b,n,{model.target}\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))

    return model, write


def test_evaluate_ranks_by_score_counts_rows_and_draws(cli, risk_files):
    (model, write), rng = risk_files, np.random.default_rng(0)
    x, counts, y = rng.normal(size=(60, 2)).round(2), rng.integers(3, size=60), rng.choice(["no", "no", "yes"], 60)
    rows = list(zip(*x.T, counts, y, strict=True))
    write("counted.csv", rows)
    write("repeated.csv", [row for row in rows for _ in range(row[2])])
    counted = json.loads(cli("evaluate", "m.json", "counted.csv", "--counts", "n", "--json").stdout)
    repeated = json.loads(cli("evaluate", "m.json", "repeated.csv", "--json", "--plot", "curves.svg").stdout)
    assert [counted[key] for key in ("rows", *FIGURES)] == pytest.approx([repeated[key] for key in ("rows", *FIGURES)])
    assert counted["confusion"] == repeated["confusion"]
    scores = treeforge.score(model, x.repeat(counts, axis=0))
    assert repeated["auc"] == pytest.approx(pairwise_auc(y.repeat(counts) == "yes", scores))
    assert f"AUC {repeated['auc']:.3f}: yes" in Path("curves.svg").read_text()


@pytest.mark.parametrize("labels", [["no", "no"], ["maybe", "maybe"], ["no", "yes", "maybe"]])
def test_evaluate_takes_one_class_and_unknown_classes(cli, risk_files, labels):
    risk_files[1]("rows.csv", [(i, 1, 1, label) for i, label in enumerate(labels)])
    printed = cli("evaluate", "m.json", "rows.csv", "--plot", "curves.png").stdout
    assert (["AUC", "-", "-"] in map(str.split, printed.splitlines())) == (len(set(labels)) == 1)


def test_train_gives_and_records_the_baseline(cli):
    printed = cli("train", PENGUINS, "--method", "gp", "--generations", 20, "--cv", 3, "--jobs", 1).stdout
    assert 'Always answering "Adelie" scores 44.2% on the training rows.' in printed
    recorded = loads(Path("model.json").read_text()).training.cross_validation
    assert recorded["auc"] > 0.9 > recorded["baseline_auc"] == 0.5
    assert recorded["brier"] < recorded["baseline_brier"]
    assert "top_decile_lift" not in recorded
    assert "lift" not in cli("evaluate", "model.json", PENGUINS, "--plot", "curves.png").stdout


def test_ranks_follow_the_chosen_figure(cli):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        y = rng.random(400) < 0.1
        rows = np.column_stack([rng.normal(size=(400, 6)) + 0.5 * y[:, None], y])
        np.savetxt(f"{seed}.csv", rows, "%g", ",", header="a,b,c,d,e,f,y", comments="")
    shared = "compare", "0.csv", "1.csv", "--folds", 3, "--jobs", 1, "--methods"
    for figure in ("auc", "log-loss"):
        result = json.loads(cli(*shared, "cart,logistic", "--rank-by", figure, "--json").stdout)
        assert result["ranks"]["logistic"] == 1
    printed = cli(*shared, "cart,logistic", "--rank-by", "brier").stdout
    assert "Ranks are by Brier." in printed
    assert max(map(len, printed.splitlines())) <= 120
    assert "no log-loss there" in cli(*shared, "rbf,logistic", "--rank-by", "log-loss").stderr
    assert "Choose from" in cli(*shared, "cart", "--rank-by", "luck", status=2).stderr


def test_a_frontier_runs_over_terms(cli):
    arguments = "frontier", PENGUINS, "--target", "sex", "--method", "gp", "--generations", 20, "--cv", 2, "--jobs", 1
    points = json.loads(cli(*arguments, "--terms", "4,1", "--save", 1, "--plot", "f.svg", "--json").stdout)
    assert [point["max_total_terms"] for point in points] == [1, 4]
    assert all(0 < point["terms"] <= point["max_total_terms"] and point["auc"] > 0.5 for point in points)
    assert treeforge.load("model.json").n_terms == 1
    assert all(words in Path("f.svg").read_text() for words in ("mean terms", "cross-validated AUC"))
    assert "--leaves or --terms" in cli(*arguments, "--terms", 2, "--leaves", 2, status=2).stderr


def test_costs_are_reported_beside_the_cheapest_constant_decision(cli):
    """Calling every penguin female costs 1 for each of the 168 males."""
    arguments = "--target", "sex", "--method", "gp", "--generations", 20, "--cv", 3, "--jobs", 1
    assert "cost a row" in cli("train", PENGUINS, *arguments, "--cost", "female:male=5").stdout
    recorded = treeforge.load("model.json").training.cross_validation
    assert recorded["baseline_cost"] == pytest.approx(168 / 333, abs=1e-6)
    report = json.loads(cli("evaluate", "model.json", PENGUINS, "--cost", "female:male=5", "--json").stdout)
    (_, missed), (false_alarms, _) = report["confusion"]
    assert (report["cost"], report["baseline_cost"]) == pytest.approx(((5 * missed + false_alarms) / 333, 168 / 333))
    assert "cost" not in cli("evaluate", "model.json", PENGUINS).stdout

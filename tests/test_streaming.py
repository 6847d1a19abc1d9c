"""A file that is too large to hold is sampled, and then counted. Here a few thousand rows are too many."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import treeforge
from treeforge import TreeforgeError
from treeforge.tables import delimited, formats, sampling

ROWS, SAMPLE = 12_000, 1_000
pytestmark = pytest.mark.filterwarnings("ignore::treeforge.TreeforgeWarning")


@pytest.fixture(autouse=True)
def little_room(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sampling, "MOST_BYTES", 200_000)
    monkeypatch.setattr(sampling, "LEAST_ROWS", SAMPLE)
    monkeypatch.setattr(delimited, "CHUNK", 20_000)
    monkeypatch.setattr(formats, "PARQUET_ROWS", 700)


def table(target):
    """Sorted by its target, as exports often are, so that its first rows are no sample of it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=ROWS).round(2), "b": rng.normal(size=ROWS).round(2)})
    frame["kind"] = rng.choice(["x", "y", "z"], ROWS)
    amount = frame.a + (frame.kind == "x") + 0.4 * rng.normal(size=ROWS)
    classes = np.where(frame.b > 3.2, "rare", np.where(frame.b < -1, "cold", np.where(amount > 0, "high", "low")))
    frame["y"] = {"classes": classes, "risk": np.where(amount > 0, "yes", "no"), "number": amount.round(3)}[target]
    return frame.sort_values("y", ignore_index=True)


def saved(frame, name="large.csv"):
    frame.to_parquet(name) if name.endswith(".parquet") else frame.to_csv(name, index=False)
    return name


def counts_by_leaf(model, frame, weights=None):
    leaves = treeforge.apply(model, frame)
    labels = np.searchsorted(model.classes, frame.y) if model.classes else np.zeros(len(frame), int)
    width = len(model.classes) or 1
    return [np.bincount(labels, (leaves == leaf) * (1 if weights is None else weights), width) for leaf in model.leaves]


@pytest.mark.parametrize("name", ["large.csv", "large.csv.gz", "large.parquet"])
def test_counts_come_from_every_row(cli, name):
    frame = table("classes")
    said = cli("train", saved(frame, name)).stderr
    model = treeforge.load("model.json")
    assert "Read 12,000 rows" in said
    assert "too many to hold" in said
    assert f'"rare" ({(frame.y == "rare").sum()})' in said
    assert model.training.rows == ROWS
    np.testing.assert_allclose([leaf.counts for leaf in model.leaves.values()], counts_by_leaf(model, frame))
    assert [leaf.label for leaf in model.leaves.values()] == list(np.argmax(counts_by_leaf(model, frame), axis=1))
    accuracy = np.mean(treeforge.predict(model, frame) == frame.y)
    assert accuracy > 0.88
    assert model.training.figures["accuracy"] == pytest.approx(accuracy, abs=1e-6)
    assert treeforge.train(name) == model


def test_a_sample_spares_rare_classes_and_keeps_their_shares():
    frame = table("classes")
    data = treeforge.read_dataset(saved(frame), sample=True)
    assert 0.9 * SAMPLE < len(data.labels) < 1.2 * SAMPLE
    assert (data.labels == data.classes.index("rare")).sum() == (frame.y == "rare").sum() < 20
    np.testing.assert_allclose(data.class_totals, frame.y.value_counts()[data.classes])
    assert len(treeforge.read_dataset("large.csv").labels) == ROWS


def test_a_risk_has_the_figures_of_every_row():
    frame = table("risk")
    model = treeforge.train(saved(frame), costs={("yes", "no"): 3})
    assert model.training.figures["accuracy"] == pytest.approx(np.mean(treeforge.predict(model, frame) == frame.y))
    auc = roc_auc_score(frame.y, treeforge.score(model, frame))
    assert model.training.figures["auc"] == pytest.approx(auc, abs=1e-4)
    assert auc > 0.95


def test_a_number_has_the_means_and_figures_of_every_labelled_row(cli):
    frame = table("number")
    frame.loc[::10, "y"] = np.nan
    assert "Skipped about 1," in cli("train", saved(frame), "--plain", "--max-leaves", 4).stderr
    model, frame = treeforge.load("model.json"), frame.dropna()
    means = frame.y.groupby(treeforge.apply(model, frame)).mean()
    assert model.training.rows == len(frame)
    np.testing.assert_allclose([leaf.mean for leaf in model.leaves.values()], means, atol=1e-3)
    assert model.training.figures["r2"] == pytest.approx(r2_score(frame.y, treeforge.predict(model, frame)), abs=1e-5)


@pytest.mark.parametrize("role", ["weights", "counts"])
def test_heavy_rows_are_not_left_to_chance(role):
    frame = table("risk").assign(n=1)
    frame.loc[::2_000, "n"], frame.loc[1::5, "n"] = 50_000, 0
    data = treeforge.read_dataset(saved(frame), sample=True, target="y", **{role: "n"})
    assert np.count_nonzero(data.row_weights > 0.1 * data.row_weights.sum()) == 6
    model, total = treeforge.train(data, plain=True), frame.n.sum() if role == "counts" else (frame.n > 0).sum()
    expected = counts_by_leaf(model, frame, frame.n * total / frame.n.sum())
    np.testing.assert_allclose([leaf.counts for leaf in model.leaves.values()], expected, atol=1e-5)


@pytest.mark.parametrize("margin", [4, 0.1])
def test_no_leaf_is_too_small_among_all_rows(monkeypatch, margin):
    monkeypatch.setattr("treeforge.training.MARGIN", margin)
    model = treeforge.train(saved(table("number")), max_terms=1, min_samples_leaf=1_000)
    assert model.n_leaves > 3
    assert min(sum(leaf.counts) for leaf in model.leaves.values()) >= 1_000


def test_row_numbers_are_left_out_of_a_sample_too(cli):
    said = cli("train", saved(table("risk").reset_index(names="position"))).stderr
    assert '"position" (a row number)' in said


def test_a_stray_cell_outside_the_sample_is_named(cli):
    frame = table("risk").astype({"a": str})
    frame.loc[9_001, "a"] = "broken"
    assert 'line 9003, column "a": "broken" is not a number' in cli("train", saved(frame), status=2).stderr
    assert not Path("model.json").exists()


def test_a_file_that_changes_between_readings_is_refused():
    data = treeforge.read_dataset(saved(table("risk")), sample=True)
    saved(table("risk")[:-5])
    with pytest.raises(TreeforgeError, match="changed while it was read"):
        treeforge.train(data)


def test_progress_runs_through_both_readings():
    shares = []
    treeforge.train(saved(table("number")), monitor=treeforge.Monitor(shares.append))
    assert shares == sorted(shares)
    assert (shares[0] < 0.1, shares[-1]) == (True, 1)
    assert np.diff(shares).max() < 0.25


@pytest.mark.parametrize("target", ["risk", "number"])
def test_rows_without_a_label_take_no_room_and_need_no_weight(cli, target):
    frame = table(target).assign(w=1.0).sample(frac=1, random_state=0)
    frame.iloc[3_000:, -2:] = None
    data = treeforge.read_dataset(saved(frame), sample=True, weights="w")
    assert len(data.labels) > 0.9 * SAMPLE
    said = cli("train", "large.csv", "--weights", "w", "--max-leaves", 1).stderr
    assert 'Skipped about 9,000 rows with no label. To predict another column than "y", pass --target.' in said
    assert treeforge.load("model.json").training.rows == 3_000


def test_values_that_repeat_in_the_file_are_no_identifiers_in_its_sample():
    rng, frame = np.random.default_rng(0), table("risk")
    frame.insert(0, "product_id", rng.integers(0, 3_000, ROWS))
    frame.insert(0, "shop", [f"s{k}" for k in rng.integers(0, 3_000, ROWS)])
    frame.insert(0, "order_id", rng.integers(0, 10**7, ROWS))
    frame.insert(0, "code", [f"c{k}" for k in rng.integers(0, 10**7, ROWS)])
    names = treeforge.read_dataset(saved(frame), sample=True).names
    assert names == treeforge.read_dataset("large.csv").names == ["shop", "product_id", "a", "b", "kind"]


def test_whole_numbers_are_sampled_evenly_so_that_outliers_keep_their_share():
    frame = table("number")
    frame["y"] = (10 * frame.y).round()
    frame.loc[::60, "y"] = 99_999
    assert treeforge.train(saved(frame), task="regression", max_leaves=1).training.wild_rows == pytest.approx(
        200, rel=0.5
    )


def test_rows_of_classes_that_the_sample_lacks_are_not_lost_in_silence(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_LABELS", 20)
    frame = table("risk").assign(y=np.arange(ROWS) % 3)
    frame.loc[:29, "y"] = np.arange(100, 130)
    with pytest.raises(TreeforgeError, match=r"too many classes.*--task regression"):
        treeforge.train(saved(frame), max_leaves=1)


@pytest.mark.parametrize(("role", "telling", "usual"), [("weights", "0,5", "1.500"), ("counts", "1.0", "1,500")])
def test_a_decimal_mark_among_the_first_weights_holds_for_the_rest(role, telling, usual):
    frame = table("risk").round().astype({"a": int, "b": int})
    frame["w"] = np.where(frame.y == "yes", usual, "750")
    frame.loc[1_500, "w"] = telling
    frame.to_csv("large.csv", index=False, sep="\t")
    whole, sampled = (treeforge.read_dataset("large.csv", sample=one, target="y", **{role: "w"}) for one in (0, 1))
    np.testing.assert_allclose(sampled.class_totals, whole.class_totals, rtol=0.01)
    batches = sampled.reread(treeforge.train(sampled, plain=True))
    assert np.concatenate([batch.weights for batch in batches]).tolist() == whole.row_weights.tolist()


def test_weights_that_are_all_zero_are_named(cli):
    said = cli("train", saved(table("risk").assign(w=0)), "--weights", "w", status=2).stderr
    assert "Every row weight is zero" in said


def test_a_category_that_the_sample_lacks_is_reported(cli):
    frame = table("risk")
    frame.loc[9_001, "kind"] = "q"
    assert 'Column "kind": 1 row had a category unseen in the sample' in cli("train", saved(frame)).stderr

"""Folds that follow groups or time."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treeforge
from treeforge.evaluation import folds
from treeforge.tables.folding import read_times
from treeforge.tables.frames import to_table

QUICK = "--method", "gp", "--generations", 10, "--jobs", 1


@pytest.fixture
def visits(cli):
    """Each patient has a random label and a telltale measurement, so only a leak can predict."""
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(5)
    frame = pd.DataFrame(
        {
            "patient": [f"p{i}" for i in patients],
            "day": [f"{1 + i % 28}/{1 + i // 28}/2024" for i in range(300)],
            "x": rng.normal(size=60).round(3)[patients],
            "y": rng.integers(2, size=60)[patients],
        }
    )
    frame.to_csv("visits.csv", index=False)
    return frame


@pytest.mark.parametrize("seed", range(20))
def test_no_group_is_on_both_sides_and_every_row_is_tested(seed):
    rng = np.random.default_rng(seed)
    groups = np.r_[:4, rng.geometric(0.5, 3 * seed) - 1]
    found = folds.grouped(rng.integers(3, size=len(groups)), groups, 4, seed)
    assert all(len(test) and not set(groups[train]) & set(groups[test]) for train, test in found)
    assert sorted(np.concatenate([test for _, test in found])) == list(range(len(groups)))


@pytest.mark.parametrize("seed", range(20))
def test_a_fold_trains_on_all_earlier_rows_and_no_others(seed):
    times = np.r_[:5, np.random.default_rng(seed).geometric(0.4, 5 * seed) * (-1) ** seed]
    found = folds.forward(times, 4)
    assert len(found) == 4
    for train, test in found:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist() != []
    assert len(found[-1][0]) + len(found[-1][1]) == len(times)


def test_periods_share_the_rows_evenly():
    assert [(len(train), len(test)) for train, test in folds.forward(np.arange(40), 3)] == [
        (10, 10),
        (20, 10),
        (30, 10),
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["2023-12-31", "2024-1-2", "2024/01/10"],
        ["31.12.2023", "2.1.2024", "1.2.2024"],
        ["12/31/23", "1/2/24", "2/1/24"],
        ["1/1/2021", "2/3/2022", "3/2/2023"],  # either way round, the order is the same
        ["9 Dec 2023", "Tuesday, January 2nd, 2024", "01-Feb-24"],
        ["Dec 2023", "2024-01", "Sept. 2024"],
        ["2024-01-01T12:00:00+05:00", "2024-01-01 08:00Z", "2024-01-01 08:00:00.5"],
        ["13/1/2024 12:30 AM", "13/1/2024 9:15 am", "13/1/2024 12:05 PM"],
        ["9", "10", "1700000001"],
        ["01", "02", "10"],
        [2020.5, 2020.75, 2021.1],
        [1_700_000_000, 1_700_000_001, 1_700_000_002],
        [date(2023, 12, 31), date(2024, 1, 2), date(2024, 1, 10)],
    ],
)
def test_times_are_read_as_people_write_them(cells):
    assert read_times(to_table({"t": [cells[i] for i in (2, 0, 1, 0)]}), 0).tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/2/2024", "2/1/2024"], 'row 1.*"1/2/2024" could have its day first or its month first'),
        (["2024-01-01", "soon"], 'row 2.*"soon" cannot be read'),
        (["2024-01-01", "2024-02-30"], 'row 2.*"2024-02-30" cannot be read'),
        (["13/1/2024", "14/1/2024", "1/15/2024"], "row 3.*cannot be read"),
        (["2024-01-01", "8:00"], "row 2.*cannot be read"),
        (["1", "2", "three"], "row 3.*cannot be read"),
        (["2024-01-01", None], "row 2.*is missing"),
    ],
)
def test_a_doubtful_time_gets_a_message(cells, message):
    with pytest.raises(treeforge.TreeforgeError, match=message):
        read_times(to_table({"t": cells}), 0)


@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_groups_end_a_leak_however_they_are_given(cli, visits):
    def result(data, **folding):
        found = treeforge.compare(data, "cart", folds=3, jobs=1, **folding)
        return found["results"][0]["accuracy"], found["fits"][0]["resumed"]

    pair = visits[["x"]], visits.y
    assert result(pair)[0] > 0.95
    honest, resumed = result(pair, groups=visits.patient)
    assert honest < 0.7
    assert not resumed
    assert not result(pair, time=np.arange(300))[1]
    assert result((visits[["patient", "x"]], visits.y), groups="patient") == (honest, True)
    arguments = "--groups", "patient", "--drop", "day", "--methods", "cart", "--folds", 3, "--jobs", 1, "--json"
    assert json.loads(cli("compare", "visits.csv", *arguments).stdout)["results"][0]["accuracy"] == honest
    with pytest.raises(treeforge.TreeforgeError, match="one value for each of the 300 rows"):
        result(pair, groups=[1, 2])


def test_the_column_is_no_feature_and_misuse_gets_a_message(cli, visits):
    cli("train", "visits.csv", "--cv", 3, "--groups", "patient", *QUICK)
    assert [feature.name for feature in treeforge.load("model.json").features] == ["x"]
    assert "baseline" in cli("frontier", "visits.csv", "--time", "day", "--leaves", 2, "--folds", 2, *QUICK).stdout
    for arguments, message in [
        (("--time", "day"), "Add --cv K"),
        (("--cv", 3, "--time", "day", "--groups", "patient"), "not both"),
        (("--cv", 61, "--groups", "patient"), "60 groups cannot make 61 folds"),
        (("--cv", 300, "--time", "day"), "300 different times cannot make 300 folds"),
        (("--cv", 3, "--groups", "y", "--target", "y"), "is the target"),
    ]:
        assert message in cli("train", "visits.csv", *arguments, status=2).stderr


def test_periods_of_one_class_have_no_auc(cli):
    Path("t.csv").write_text("t,x,y\n" + "".join(f"{i},{i % 7}.5,{i >= 20}\n" for i in range(30)))
    arguments = "--time", "t", "--folds", 2, "--jobs", 1, "--methods", "forge,logistic,pruned-cart", "--json"
    results = json.loads(cli("compare", "t.csv", *arguments).stdout)["results"]
    assert [(result["fits"], result["accuracy"], result["auc"]) for result in results] == [(2, 0.5, None)] * 3

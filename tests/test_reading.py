"""A column is read in one way: whatever the file's form, size and order, by both fronts and by every export."""

import csv
import re
import shlex
import sqlite3
import uuid
import warnings
import zipfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import treeforge
from builders import needs, small_chunks
from treeforge import ForgeClassifier, OC1DEClassifier, TreeforgeError, TreeforgeWarning, files
from treeforge_exporters import TARGETS
from treeforge_schemas import dumps

pytestmark = pytest.mark.filterwarnings("ignore::treeforge.TreeforgeWarning")

ROWS = 120
RNG = np.random.default_rng(0)
NOISE, AMOUNT = RNG.normal(size=ROWS).round(2), RNG.integers(1_001, 9_999, ROWS)
LABELS = np.where(AMOUNT > 5_000, "high", "low")


def write(name, delimiter=",", **columns):
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return name


def predictions(cli, *arguments):
    return cli("predict", "model.json", *arguments).stdout.split()[1:]


def generated(seed):
    """Each column is of a kind that can be misread, and each of the first six decides the label of some rows."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(250, 400))
    frame = pd.DataFrame(
        {
            "time": 1_700_000_000 + rng.integers(100, size=size),
            "level": np.where(rng.random(size) < 0.15, -999, rng.normal(size=size).round(rng.integers(1, 5))),
            "colour": rng.choice(["Red", "red", "sea, green", 'a "blue"', "?"], size, p=[0.34, 0.02, 0.3, 0.3, 0.04]),
            "member": rng.random(size) < 0.5,
            "code": rng.choice(["007", "070", "700"], size),
            "length": [f"{value:.1f} mm" for value in rng.uniform(10, 80, size)],
            "gap": np.where(rng.random(size) < 0.3, np.nan, rng.integers(5_000, size=size)),
            "customer_id": rng.permutation(size) + 1,
        }
    )
    causes = [
        frame.time > 1_700_000_085,
        frame.level == -999,
        frame.colour.str.lower() == "red",
        frame.member,
        frame.code == "007",
        frame.length.str[:2].astype(int) >= 50,
    ]
    return frame.assign(y=np.select(causes, list("abcdef"), "g"))


def saved_in_every_form(frame, folder):
    def as_text(name, rows, **options):
        rows.to_csv(folder / name, index=False, **options)
        return folder / name

    german = frame.assign(
        length=frame.length.str.replace(".", ","), member=frame.member.map({True: "TRUE", False: "FALSE"})
    )
    yield as_text("plain.csv", frame), {}
    yield as_text("quoted.csv.gz", frame, quoting=csv.QUOTE_ALL, lineterminator="\r\n"), {}
    yield as_text("tabs.tsv", frame.sort_values("gap"), sep="\t", na_rep="NA"), {}
    yield as_text("german.csv", german, sep=";", decimal=",", encoding="utf-16"), {"encoding": "utf-16"}
    frame.to_excel(folder / "book.xlsx", index=False, startrow=1)
    yield folder / "book.xlsx", {}
    frame.to_parquet(folder / "frame.parquet")
    yield folder / "frame.parquet", {}


def without_decimal_marks(model):
    return dumps(model).replace('"decimal": ","', '"decimal": "."')


@needs("cc", "node")
def test_every_form_gives_one_model_and_every_export_one_answer(cli, tmp_path, monkeypatch):
    frame, models = generated(seed=0), set()
    for chunked in (False, True):
        if chunked:
            small_chunks(monkeypatch)
        shuffled = frame.sample(frac=1, random_state=int(chunked))
        for path, options in saved_in_every_form(shuffled, tmp_path):
            model = treeforge.train(treeforge.read_dataset(path, missing="-999", **options), "oc1-de", max_terms=1)
            models.add(without_decimal_marks(model))
            treeforge.save(model, "model.json")
            flags = [f"--{name}={value}" for name, value in options.items()]
            labelled = csv.reader(predictions(cli, path, *flags, "--id", "y"))
            assert [predicted == actual for predicted, actual in labelled] == [True] * len(frame)
    assert len(models) == 1
    assert (model.takes_doubles, model.used_features) == (True, [0, 1, 2, 3, 4, 5])
    x = frame.drop(columns="y")
    for rows in x, pl.from_pandas(x), x.convert_dtypes():
        assert OC1DEClassifier(max_terms=1, missing=[-999]).fit(rows, frame.y).model_.nodes == model.nodes
        assert treeforge.predict(model, rows).tolist() == frame.y.tolist()
    for to in ("c", "python", "js", "onnx"):
        files.write(name := f"tree{TARGETS[to].endings[0]}", treeforge.export(model, to))
        cli("verify", "model.json", name, "--data", "plain.csv")
    x["length"] = x.length.str.removesuffix(" mm").astype(float)
    exec(treeforge.export(model, "python"), exported := {})
    assert [exported["predict"](row) for row in x.to_dict("records")] == frame.y.tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        x.to_sql("t", database)
        for connection, dialect in (
            (database, "sqlite"),
            (database, None),
            (duckdb.connect().register("t", x), "duckdb"),
        ):
            query = f"SELECT {treeforge.export(model, 'sql', dialect=dialect)} FROM t"
            assert [label for (label,) in connection.execute(query).fetchall()] == frame.y.tolist()


def test_prediction_uses_the_decimal_mark_of_training(cli, monkeypatch):
    small_chunks(monkeypatch)
    grouped = [f"{amount:,}".replace(",", ".") for amount in AMOUNT]
    cli("train", write("a.tsv", "\t", pay=grouped, y=LABELS), "--decimal", ",")
    assert predictions(cli, "a.tsv") == LABELS.tolist()
    message = cli("predict", "model.json", write("b.csv", pay=[*grouped, "1.5"]), status=2).stderr
    assert 'line 122, column "pay": "1.5" is not a number with the decimal mark ","' in message
    assert predictions(cli, write("c.csv", pay=["8.5", "8000.5"]), "--decimal", ".") == ["low", "high"]
    assert treeforge.predict(treeforge.load("model.json"), [[8.125], ["8.125"]]).tolist() == ["low", "high"]
    exec(treeforge.export(treeforge.load("model.json"), "python"), exported := {})
    with pytest.raises(ValueError, match="two numbers"):
        exported["predict"](["8.125"])
    cli("train", write("whole.csv", pay=AMOUNT, y=LABELS))
    assert predictions(cli, write("e.csv", ";", pay=["8.500", "1.500"], other=["3,5", "1"])) == ["high", "low"]
    assert "could be" in cli("train", write("d.csv", ";", pay=grouped, y=LABELS), status=2).stderr


def test_percentages_read_alike_in_text_and_workbooks(cli):
    book = openpyxl.Workbook()
    book.active.append(["rate", "y"])
    for row, (amount, label) in enumerate(zip(AMOUNT.tolist(), LABELS, strict=True), 2):
        book.active.append([amount / 10_000, label])
        book.active.cell(row, 1).number_format = "0.00%"
    book.save("a.xlsx")
    cli("train", "a.xlsx", "-o", "book.json")
    cli("train", write("a.csv", rate=[f"{amount / 100}%" for amount in AMOUNT], y=LABELS))
    model = treeforge.load("model.json")
    assert treeforge.load("book.json") == model
    assert predictions(cli, "a.xlsx") == LABELS.tolist()
    assert "could be 0.9% or 90%" in cli("predict", "model.json", write("b.csv", rate=["90%", "0.9"]), status=2).stderr
    with pytest.raises(TreeforgeError, match="could be"):
        treeforge.predict(model, np.array([[0.9]]))
    cli("train", write("bare.csv", rate=AMOUNT / 10_000, y=LABELS))
    assert '"90%" is in %' in cli("predict", "model.json", "b.csv", status=2).stderr


@pytest.mark.parametrize(("one", "other"), [("${}", "¥{}"), ("{} kg", "{} g"), ("{}mm", "{}cm")])
def test_two_units_never_share_a_scale(cli, one, other):
    cells = [(other if row % 3 == 1 else one).format(amount) for row, amount in enumerate(AMOUNT)]
    assert f'line 3, column "x": "{cells[1]}" is in' in cli("train", write("a.csv", x=cells, y=LABELS), status=2).stderr
    assert "without their units" in cli("train", write("a.csv", x=[one.format(n) for n in AMOUNT], y=LABELS)).stderr
    assert "is in" in cli("predict", "model.json", write("b.csv", x=[other.format(5)]), status=2).stderr


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{i % 20}{'A' * (i % 3 > 0)}" for i in range(ROWS)], "categories"),
        ([["0", "1", "2", "3+"][i % 4] for i in range(ROWS)], "categories"),
        ([["1", "2", "3", "4 or more"][i % 4] for i in range(ROWS)], "categories"),
        ([f"{(i % 15) * 700:05}" for i in range(ROWS)], "categories"),
        ([f"{10_000 + i % 9}" for i in range(ROWS - 1)] + ["01234"], "categories"),
        ([str(3 * 10**8 * (i % 2 + 1) + i % 5) for i in range(ROWS)], "categories"),
        ([str(10**17 + i % 5) for i in range(ROWS)], "categories"),
        ([f"PC {i}7" if i % 4 == 0 else str(i * 91) for i in range(ROWS)], "left out"),
        ([str(i * 7) for i in range(ROWS - 1)] + ["05"], "numbers"),
        ([str(10 + i % 80) for i in range(ROWS - 1)] + ["05"], "numbers"),
        ([str(18 + i % 70) for i in range(ROWS - 1)] + ["90+"], "numbers"),
        ([["0.5", "1", "2", "3+"][i % 4] for i in range(ROWS)], "categories"),
        ([f"{i % 20}{' bis' * (i % 3 > 0)}" for i in range(ROWS)], "categories"),
        ([f"+49170{i * 7919:07}" for i in range(ROWS)], "left out"),
        ([f"{i}.5" for i in range(ROWS - 1)] + ["1O.5"], "a message"),
        ([str(i % 4) for i in range(ROWS - 1)] + ["2O"], "a message"),
        ([f"{i},5,," for i in range(ROWS)], "a message"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_whole_column_settles_its_kind(tmp_path, monkeypatch, cells, kind, order):
    small_chunks(monkeypatch)
    try:
        data = treeforge.read_dataset(write(tmp_path / "a.csv", ";", x=cells[::order], noise=NOISE, y=LABELS))
        found = "left out" if "x" not in data.names else "categories" if data.levels[0] else "numbers"
    except TreeforgeError:
        found = "a message"
    assert found == kind
    assert kind != "categories" or set(data.levels[0]) == set(cells)


@pytest.mark.parametrize(("start", "step"), [(1_700_000_000, 1), (20_240_301, 1), (-3 * 10**12, 1), (5_000.0, 1e-5)])
def test_values_that_float32_would_merge_stay_apart(start, step):
    steps = np.arange(ROWS * 2) % 40
    x, y = pd.DataFrame({"t": start + step * steps}), steps > 16
    model = ForgeClassifier().fit(x, y).model_
    assert (treeforge.predict(model, x) == y).all()
    assert (treeforge.predict(treeforge.quantize(model, x), x) == y).all()
    assert treeforge.compare((x, y), "forge", folds=2, jobs=1)["results"][0]["accuracy"] > 0.97
    assert not ForgeClassifier().fit(pd.DataFrame({"t": AMOUNT * 10**5 + 1}), LABELS).model_.takes_doubles


def test_a_mark_too_near_a_real_value_is_refused(cli):
    cells = [99_999_999, 100_000_000, *AMOUNT[2:]]
    assert "too near" in cli("train", write("a.csv", x=cells, y=LABELS), "--missing", 99_999_999, status=2).stderr


@pytest.mark.parametrize(("mark", "number"), [("-99,9", -99.9), ("9.999", 9_999), ("-99.9", -99.9), ("inf", np.inf)])
def test_exports_know_a_mark_as_the_column_spells_it(cli, mark, number):
    cells, labels = [mark if i % 4 == 0 else f"{i},5" for i in range(ROWS)], ["gone", "a", "a", "a"] * (ROWS // 4)
    cli("train", write("a.csv", ";", x=cells, y=labels), f"--missing={mark}", "--max-terms", 1)
    exec(treeforge.export(treeforge.load("model.json"), "python"), exported := {})
    assert predictions(cli, "a.csv") == labels
    assert [exported["predict"]([x]) for x in (number, 50)] == ["gone", "a"]


def test_a_row_of_dashes_under_the_header_holds_no_units_and_no_data(cli):
    write("a.csv", a=["-", *AMOUNT], b=["-", *NOISE], y=["-", *(AMOUNT + NOISE)])
    assert len(treeforge.read_dataset("a.csv", lambda note: None).targets) == ROWS


def test_verify_hands_over_the_raw_spelling(cli):
    colours = np.where(LABELS == "high", "Sea Green", "Blue")
    colours[np.flatnonzero(LABELS == "high")[0]] = "SEa green"
    cli("train", write("a.csv", colour=colours, y=LABELS))
    cli("export", "model.json", "-o", "m.py")
    cli("verify", "model.json", "m.py", "--data", write("b.csv", colour=["SEa green", "SEA GREEN", "BLUE", "sEA"]))
    assert predictions(cli, "b.csv")[:3] == ["high", "high", "low"]
    cli("verify", "model.json", "m.py", "--data", write("c.csv", colour=["Sea Green ", "Blue "]))
    cli("verify", "model.json", "m.py", "--data", write("d.csv", colour=["Sea Green\u00a0", "Blue\u00a0"]), status=1)


@needs("dot")
def test_no_export_holds_a_value_that_the_tree_does_not_ask_about():
    emails = [f"person{i % 8}@clinic.example" for i in range(ROWS)]
    wards = [f"ward{i}" if i < 3 else "east" if amount > 3_000 else "west" for i, amount in enumerate(AMOUNT)]
    x = pd.DataFrame({"email": emails, "who": [f"Jane {'ABCDEFGHI'[i % 9]}oe" for i in range(ROWS)], "ward": wards})
    x = x.assign(pay=AMOUNT + 0.37, debt=NOISE + 31_415, sex=["f", "m"] * (ROWS // 2))
    model = ForgeClassifier().fit(x, LABELS).model_
    assert [model.features[i].name for i in model.used_features] == ["pay"]
    assert [getattr(feature, "levels", None) for feature in model.features] == [
        [],
        [],
        ["east", "west"],
        None,
        None,
        ["f", "m"],
    ]
    for content in (dumps(model), *(treeforge.export(model, to) for to in TARGETS if to != "png")):
        assert not re.search(r"clinic|Jane|ward\d|\d{4}\.37|3141\d\b", str(content))


@pytest.mark.parametrize("seed", range(4))
def test_dropping_rare_levels_changes_no_answer(seed):
    rng = np.random.default_rng(seed)
    codes = rng.zipf(1.6, 600).clip(max=60)
    x = pd.DataFrame({"shop": np.where(rng.random(600) < 0.1, None, [f"s{code}" for code in codes])})
    fitted = ForgeClassifier().fit(x, y := x.shop.isin(["s1", "s4"]) ^ (rng.random(600) < 0.1))
    assert 0 < len(fitted.model_.features[0].levels) < x.shop.nunique()
    with warnings.catch_warnings(action="error"):
        leaves = fitted.apply(x)
    for index, leaf in fitted.model_.leaves.items():
        assert leaf.counts == np.bincount(y[leaves == index], minlength=2).tolist()


def test_a_file_without_a_header_keeps_its_positions(cli):
    rows = [[label, amount, noise, 1] for label, amount, noise in zip(LABELS, AMOUNT, NOISE, strict=True)]
    for name, kept in ("a.csv", slice(None)), ("b.csv", slice(1, None)), ("c.csv", slice(1, 3)):
        Path(name).write_text("".join(",".join(map(str, row[kept])) + "\n" for row in rows))
    cli("train", "a.csv", "--target", "column_1")
    assert predictions(cli, "a.csv") == predictions(cli, "b.csv") == LABELS.tolist()
    assert "needs the 4 columns" in cli("predict", "model.json", "c.csv", status=2).stderr
    Path("d.csv").write_text("9000,,\n1000,0,1\n2000,0,1\n")
    assert predictions(cli, "d.csv") == ["high", "low", "low"]


def test_titles_and_totals_get_no_prediction_but_a_shop_called_total_does(cli, monkeypatch):
    small_chunks(monkeypatch)
    cli("train", write("a.csv", shop=["Aral", "Esso"] * (ROWS // 2), pay=AMOUNT, y=LABELS))
    part = "shop,pay,note\n" + "Total,9000,x\nEsso,,\nAral,1000,\nTotal,1000,y\n" * 5
    for padding in range(6):
        Path("b.csv").write_text(
            f"North,,\n{part}{'Aral,1000,z' + chr(10) if padding else ''}"
            + "Aral,1,z\n" * padding
            + f"South,,\n\n{part}Total,110000,\n"
        )
        result = cli("predict", "model.json", "b.csv")
        assert len(result.stdout.split()) == 1 + 40 + padding + bool(padding)
        assert re.search(r"\(a title\), line \d+ \(a total\)", result.stderr)


def test_a_second_header_is_no_class(tmp_path):
    rows = [
        "Ref,Tea?,Happy?",
        ",Response,Response",
        *(f"{i * 7},{'Yes' if i % 3 else 'No'},{i % 2 == 0}" for i in range(30)),
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert treeforge.read_dataset(tmp_path / "a.csv").classes == [False, True]


def test_the_header_row_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text(
        "a,b,c\nx,y,z\n\nage,pay,y\n" + "".join(f"{i % 7},{i % 5},{i % 2}\n" for i in range(30))
    )
    assert treeforge.read_dataset(tmp_path / "a.csv", header_row=4).names == ["age", "pay"]
    with pytest.raises(TreeforgeError, match="no header in row 3"):
        treeforge.read_dataset(tmp_path / "a.csv", header_row=3)


def test_cells_that_span_lines_and_chunks(tmp_path, monkeypatch):
    small_chunks(monkeypatch)
    notes = [['12" disc', "one\n\ntwo,\n", 'say "hi"'][i % 3] for i in range(ROWS)]
    path = write(tmp_path / "a.csv", note=notes, x=[*AMOUNT[:-1], "oops"], y=LABELS)
    with pytest.raises(TreeforgeError, match=f'line {1 + ROWS + 3 * (ROWS // 3)}, column "x"'):
        treeforge.read_dataset(path)
    path.write_text(path.read_text().replace('"12"" disc"', '12" disc'))
    assert treeforge.read_dataset(path, missing="oops").levels[0] == sorted({note.strip() for note in notes})


def test_a_workbook_is_read_as_it_is_seen(tmp_path):
    book = openpyxl.Workbook()
    for row in [["region", "pay", "y"], *([["N", "S"][i // 10], i * 3, i % 2] for i in range(20))]:
        book.active.append(row)
    book.active.merge_cells("A2:A11")
    (hidden := book.create_sheet("lookup")).sheet_state = "hidden"
    for i in range(99):
        hidden.append([i, i, i, i % 3])
    book.save(tmp_path / "a.xlsx")
    data = treeforge.read_dataset(tmp_path / "a.xlsx")
    assert (data.names, data.columns[0].tolist()) == (["region", "pay"], [0] * 10 + [1] * 10)


@pytest.mark.parametrize("merged", [False, True])
def test_an_ods_file(tmp_path, merged):
    def row(*cells, more=""):
        return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    rows = [row("<table:table-cell/>", more='table:number-rows-repeated="2"'), row(*map(cell, ["pay", "region", "y"]))]
    for k in range(20):
        region = cell(["east", "west"][k // 10], 'table:number-rows-spanned="10"' * merged)
        rows.append(row(cell(k % 7), "<table:covered-table-cell/>" if merged and k % 10 else region, cell("ab"[k % 2])))
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    sheet = f'<office:spreadsheet><table:table table:name="S">{"".join(rows)}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {' '.join(spaces)}>{sheet}</office:document-content>"
        )
    data = treeforge.read_dataset(tmp_path / "a.ods")
    assert (data.names, data.columns[1].tolist()) == (["pay", "region"], [0] * 10 + [1] * 10)


def test_a_parquet_file_with_a_damaged_page_is_named(tmp_path):
    pd.DataFrame({"pay": AMOUNT, "y": LABELS}).to_parquet(path := tmp_path / "a.parquet")
    path.write_bytes(b"PAR1" + b"\xff" * 40 + path.read_bytes()[44:])
    with pytest.raises(treeforge.TreeforgeError, match=r"a\.parquet is damaged"):
        treeforge.read_dataset(path)


def test_a_frames_index_and_odd_columns_are_left_out(tmp_path):
    frame = pd.DataFrame({"pay": AMOUNT, "blob": [b"\xff", b"a"] * (ROWS // 2), "y": LABELS})
    frame.set_axis(pd.Index(["p", "q", "r"] * (ROWS // 3), name="site")).to_parquet(tmp_path / "a.parquet")
    data = treeforge.read_dataset(tmp_path / "a.parquet")
    assert (data.names, data.target) == (["pay"], "y")
    odd = {"key": [uuid.UUID(int=i) for i in range(ROWS)], "wait": pd.to_timedelta(AMOUNT, "s"), "order_id": AMOUNT}
    x = pd.DataFrame({"band": pd.cut(AMOUNT, [0, 5_000, 10_000]), "blob": frame.blob, **odd})
    with pytest.warns(TreeforgeWarning, match='Left out: "blob".*"key".*"wait".*"order_id".*keep=') as caught:
        fitted = ForgeClassifier().fit(x, LABELS)
    assert fitted.model_.features[0].levels == ["(0, 5000]", "(5000, 10000]"]
    assert (fitted.predict(x) == LABELS).all()
    assert any("gives the label away" in str(warning.message) for warning in caught)
    assert (
        ForgeClassifier(keep=["order_id"]).fit(x[["key", "order_id"]], LABELS).score(x[["key", "order_id"]], LABELS)
        > 0.98
    )


def test_python_warns_where_the_command_line_gives_notice():
    x = pd.DataFrame({"colour": np.where(LABELS == "high", "Red", "Blue"), "size": [f"{n} mm" for n in NOISE]})
    with pytest.warns(TreeforgeWarning, match=r'units: "size" \(mm\)'):
        fitted = ForgeClassifier().fit(x, LABELS)
    assert (fitted.predict(x.assign(colour=x.colour.str.upper())) == LABELS).all()
    with pytest.warns(TreeforgeWarning, match="120 rows had a category unseen"):
        fitted.predict(x.assign(colour="pink"))
    with pytest.warns(TreeforgeWarning, match=r"has -200 in 30 rows.*missing=\['-200'\]"):
        ForgeClassifier().fit(pd.DataFrame({"x": np.where(np.arange(ROWS) % 4, NOISE, -200)}), LABELS)


def test_a_mask_hides_cells_and_prices_are_no_classes():
    x = np.ma.masked_array(NOISE[:, None], LABELS == "high")
    assert (ForgeClassifier().fit(x, LABELS).predict(x) == LABELS).all()
    with pytest.raises(TreeforgeError, match="looks continuous"):
        ForgeClassifier().fit(NOISE[:, None], AMOUNT)


def test_counts_in_a_file_are_repeated_rows(tmp_path):
    shops, counts, labels = [f"shop{i}" for i in range(12)], np.arange(12) + 5, ["a", "b"] * 6
    counted = treeforge.read_dataset(write(tmp_path / "a.csv", shop=shops, y=labels, n=counts), counts="n")
    repeated = write(tmp_path / "b.csv", shop=np.repeat(shops, counts), y=np.repeat(labels, counts))
    model = treeforge.train(repeated)
    assert treeforge.train(counted) == model
    assert ForgeClassifier().fit(pd.DataFrame({"shop": shops}), labels, counts=counts).model_ == model
    with pytest.raises(TreeforgeError, match=r'line 2.*"2.5" is not a count'):
        treeforge.read_dataset(write(tmp_path / "c.csv", shop=shops, y=labels, n=counts / 2), counts="n")


@pytest.mark.parametrize(
    "strays", [["I would rather not say, " * 5 + "thank you"], ["it's $5 `x`", '-"', "n.a."], ["inf", "-1e99"]]
)
def test_each_remedy_works_when_pasted(cli, strays):
    name = "How much, on a scale of one to ten, did you enjoy the trip that you took last summer with us!"
    write("a.csv", **{name: [*strays, *NOISE[len(strays) :]]}, other=AMOUNT, y=LABELS)
    remedies = re.search(r"or pass (.*)\.$", cli("train", "a.csv", status=2).stderr)[1]
    for remedy in re.split(" or (?=--)", remedies):
        assert "Saved" in cli("train", "a.csv", *shlex.split(remedy)).stdout


def test_both_fronts_report_rows_past_a_quantized_models_ranges(cli):
    other = np.roll(AMOUNT, 1)
    cli(
        "train", write("a.csv", a=AMOUNT, b=other, y=np.select([other + 999 < AMOUNT, other < AMOUNT], ["x", "y"], "z"))
    )
    cli("quantize", "model.json", "--data", "a.csv", "-o", "small.json")
    assert not cli("predict", "small.json", "a.csv").stderr
    notice = cli("predict", "small.json", write("b.csv", a=[9e6, 5_000], b=[8e6, 5_000])).stderr.strip()
    assert "1 row" in notice
    with pytest.warns(TreeforgeWarning, match=re.escape(notice)):
        treeforge.predict(treeforge.load("small.json"), [[9e6, 8e6], [5_000, 5_000]])


@pytest.mark.parametrize(
    "content",
    [
        "shop,x\nAverage,30\n",
        "shop,x,note\nTotal,30,\nShell,30,good\n",
        "shop,x,note\n" + "Average,1,\nGood,2,a\n" * 6 + "Average,3,\n",
        "shop,x\nNote: call back,3\nSource: web,4\nb,5\n",
        "shop,x\n# 1,30\n2,3\n2,3\n2,3\n",
        "shop,x,z\nq,-,-\nk,30,3\nk,3,3\n",
        "shop,z,x\nq,Rome,\n" + "k,Paris,1\n" * 6 + "k,Paris,\n" * 6,
        "x,z\n30mm,30kg\n31 mm,30 kg\n30 mm,30 kg\n3 mm,3 kg\n",
        "x\n30,5\n3,5\n",
    ],
)
def test_a_row_of_data_is_never_skipped(cli, content):
    cli("train", write("a.csv", ";", x=[f"{n},5 mm" for n in AMOUNT], y=LABELS), "--missing=-")
    Path("b.csv").write_text(content)
    assert len(predictions(cli, "b.csv")) == content.count("\n") - 1


def test_a_sparse_first_row_without_a_header_is_data(cli):
    Path("a.csv").write_text(
        "".join(f"{'Good' if i % 2 else 'Poor'},{n},{y}\n" for i, (n, y) in enumerate(zip(AMOUNT, LABELS, strict=True)))
    )
    cli("train", "a.csv")
    Path("b.csv").write_text("Good,\n" + "Poor,9000\n" * 20)
    assert len(predictions(cli, "b.csv")) == 21


@pytest.mark.parametrize("last", ["Total,1234,-", "Total sales,1234,60", "All,1234,60"])
def test_a_total_is_no_class(tmp_path, last):
    path = write(tmp_path / "a.csv", **{"# of shop": ["a", "b"] * (ROWS // 2)}, x=AMOUNT, y=LABELS)
    path.write_text(path.read_text() + last)
    data = treeforge.read_dataset(path)
    assert (data.classes, data.names) == (["high", "low"], ["# of shop", "x"])


def test_fractions_above_one_are_no_percentages():
    fitted = ForgeClassifier().fit(pd.DataFrame({"rate": [f"{100 + n / 50}%" for n in AMOUNT]}), LABELS)
    with pytest.raises(TreeforgeError, match=r"could be 1\.5% or 150%"):
        fitted.predict(pd.DataFrame({"rate": [1.5]}))


@pytest.mark.parametrize("rows", [1, 12])
def test_an_integer_beyond_every_double_is_infinite(rows):
    model = treeforge.train((np.arange(20.0)[:, None], np.arange(20) > 9), plain=True)
    assert treeforge.predict(model, [[10**400]] * rows + [[-(10**400)]]).tolist() == [True] * rows + [False]

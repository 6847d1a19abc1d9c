import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import treeforge
from builders import random_model
from conftest import PENGUINS
from treeforge import files


def test_train_show_predict_evaluate(cli):
    trained = cli("train", PENGUINS, "-o", "m.json")
    assert "Training accuracy" in trained.stdout
    assert "treeforge export m.json --to c" in trained.stdout
    assert cli("show", "m.json").stdout.split("\n\n", 1)[1] in trained.stdout
    header, *rows = (line.split(",") for line in cli("predict", "m.json", PENGUINS, "--proba").stdout.splitlines())
    assert header == ["prediction", "probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]
    truth = [line.split(",")[-1] for line in PENGUINS.read_text().splitlines()[1:]]
    right = sum(row[0] == label for row, label in zip(rows, truth, strict=True))
    report = json.loads(cli("evaluate", "m.json", PENGUINS, "--json").stdout)
    assert report["accuracy"] == right / 344 > 0.95
    assert f"Training accuracy {right / 344:.1%}" in trained.stdout


def test_another_process_writes_the_same_bytes(cli):
    cli("train", PENGUINS, "-o", "a.json", "--seed", 3)
    subprocess.run(["treeforge", "train", PENGUINS, "-o", "b.json", "--seed", "3"], check=True, capture_output=True)
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()


def test_export_takes_target_and_name_from_the_file(cli):
    treeforge.save(random_model(0), "m.json")
    cli("export", "m.json", "-o", "2 birds.h")
    assert "int model_2_birds_predict(const float *x)" in Path("2 birds.h").read_text()
    assert "int iris_predict(" in cli("export", "m.json", "--to", "c", "--name", "iris").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", PENGUINS, "--method", "magic"], "no method"),
        (["train", PENGUINS, "--max-leaves", 0], "--max-leaves"),
        (["train", PENGUINS, "--time-limit", "nan"], "--time-limit"),
        (["train", PENGUINS, "--method", "oc1-de", "--restarts", 2], "no option restarts"),
        (["train", PENGUINS, "--target", "specis"], 'Did you mean "species"'),
        (["train", PENGUINS, "--class-weight", "Emperor=2"], "no class"),
        (["train", PENGUINS, "--encoding", "klingon"], "--encoding"),
        (["train", PENGUINS, "--seed", -1], "--seed"),
        (["train", "absent.csv"], "absent.csv: No such file"),
        (["train", "kept"], "would replace an input"),
        (["export", "broken.json", "--to", "c"], "damaged"),
        (["export", "m.json", "--to", "cobol"], "no export target"),
        (["export", "m.json"], "--to"),
        (["export", "m.json", "--to", "c", "--name", "a-b"], "must be a letter"),
        (["predict", "m.json", PENGUINS], "has no column"),
    ],
)
def test_bad_input_gets_a_message_and_loses_nothing(cli, arguments, message):
    treeforge.save(random_model(0), "m.json")
    Path("broken.json").write_text(Path("m.json").read_text()[:-40])
    Path("kept").write_text("precious")
    assert message in cli(*arguments, "-o", "kept", status=2).stderr
    assert Path("kept").read_text() == "precious"
    assert len(list(Path().iterdir())) == 3


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("precious")
    with pytest.raises(KeyboardInterrupt), files.replacing(tmp_path / "kept") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_terminal_shows_progress_and_ctrl_c_stops_training(tmp_path):
    (tmp_path / "model.json").write_text("precious")
    screen, terminal = pty.openpty()
    command = ["treeforge", "train", PENGUINS, "--target", "sex", "--method", "de-odt", "--generations", "9999999"]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    seen = b""
    while b"0:00:02" not in seen:
        seen += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert b"Training" in seen
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("arguments", "also"),
    [
        (["export", "model.json", "--to", "c"], ["numpy"]),
        (["show", "model.json"], ["numpy"]),
        (["predict", "model.json", "rows.csv"], []),
        (["--help"], []),
    ],
)
def test_light_commands_import_no_trainer(tmp_path, arguments, also):
    treeforge.save(random_model(0), tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text("a,b,c,d,e\n1,red,2,3,blue\n")
    command = [sys.executable, "-X", "importtime", "-m", "treeforge", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"jax", "sklearn", "onnx", *also}

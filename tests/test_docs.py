"""The commands and code in the manual run as written."""

import re
import shutil
import subprocess
import sys

import pytest

import treeforge
from builders import needs
from conftest import ROOT
from treeforge_schemas import loads

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [page for page in PAGES if re.search("```(sh|python)", page.read_text())]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@needs("cc")
def test_the_three_examples_agree(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = "".join(blocks(folder / "README.md", "sh"))
    answers = subprocess.check_output(["bash", "-ec", script], cwd=folder, text=True).splitlines()
    answers = [line for line in answers if re.fullmatch(r"\w+ [\d.]+", line)]
    assert len(answers) == 3
    assert answers[0].startswith("Gentoo ")
    assert len(set(answers)) == 1


@needs("cc")
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_page_runs(tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    lines = "".join(blocks(page, "sh")).splitlines()
    commands = [line.split(" && ")[-1] if line.startswith("pip") else line for line in lines if "pytest" not in line]
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-c", "".join(blocks(page, "python"))], cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) > 1


def test_the_example_model_opens():
    [text] = blocks(ROOT / "docs" / "format.md", "json")
    assert treeforge.predict(loads(text), [[30, "rent"], [30, None]]).tolist() == ["yes", "no"]
    assert treeforge.score(loads(text), [[None, "own"]]) == pytest.approx([-1.4])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

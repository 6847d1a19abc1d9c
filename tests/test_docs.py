"""The commands and code in the manual run as written."""

import re
import shutil
import subprocess

from builders import needs
from conftest import ROOT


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

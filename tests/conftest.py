import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from jaxtyping import install_import_hook

ROOT = Path(__file__).parent.parent
PENGUINS = ROOT / "examples" / "penguins.csv"

# Every module that annotates shapes has them checked.
SHAPED = [path for path in (ROOT / "treeforge").rglob("*.py") if b"from jaxtyping" in path.read_bytes()]
install_import_hook([".".join(path.relative_to(ROOT).with_suffix("").parts) for path in SHAPED], "shapes.checked")

settings.register_profile(
    "seeded", derandomize=True, phases=[Phase.generate], deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Kernels compiled by one test are reused by the commands that others start, and the user's cache stays untouched.
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(config.cache.mkdir("jax"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TREEFORGE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report


@pytest.fixture
def cli(tmp_path, monkeypatch, capsysbinary):
    """Run a command in this process, in an empty folder."""
    from treeforge.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["treeforge", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = (part.decode(errors="replace") for part in capsysbinary.readouterr())
        assert stop.value.code == status, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    return run

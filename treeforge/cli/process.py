"""The command line as a process of its own, which may cut costs that a library must not touch."""

import atexit
import gc
import os

from treeforge.cli import main


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # joblib's helper, tidying up after Ctrl-C
    main()

"""The command line as a process of its own, which may cut costs that a library must not touch."""

import atexit
import gc
import os
import sys

from treeforge.cli import main

READ_TABLES = ("train", "predict", "evaluate", "quantize")


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _spare_arrow_pandas() -> None:
    """Arrow would import pandas, if installed, only to ask whether a list is one of its types. It tries once."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([""])
    sys.meta_path.remove(finder)


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # joblib's helper, tidying up after Ctrl-C
    if sys.argv[1:] and sys.argv[1] in READ_TABLES and "pandas" not in sys.modules:
        _spare_arrow_pandas()
    main()

"""The command line as a process of its own, which may cut costs that a library must not touch."""

import atexit
import gc
import sys
from typing import Any

from treeforge.cli import main

READ_TABLES = ("train", "predict", "evaluate", "quantize")


def _spare_arrow_pandas() -> None:
    """Arrow would import pandas, if installed, only to ask whether a list is one of its types. It tries once."""
    import pyarrow

    modules: dict[str, Any] = sys.modules
    modules["pandas"] = None
    pyarrow.array([""])
    del modules["pandas"]


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    if sys.argv[1:] and sys.argv[1] in READ_TABLES and "pandas" not in sys.modules:
        _spare_arrow_pandas()
    main()

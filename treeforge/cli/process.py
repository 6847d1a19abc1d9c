"""The command line as a process of its own, which may cut costs that a library must not touch."""

import atexit
import gc
import os
import sys


class _NoPandas:
    """Arrow imports pandas, where it is installed, to ask whether a list is one of its types."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command line does not use pandas.", name=name)


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    sys.meta_path.insert(0, _NoPandas)  # type: ignore[arg-type]
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin while XLA's work

    from treeforge.cli import main

    main()

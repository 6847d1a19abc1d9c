"""The command line as a process of its own, which may cut costs and catch signals as a library must not."""

import atexit
import gc
import os
import signal
import sys
from types import FrameType

from treeforge.cli import main

ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stopped(BaseException):
    """Unwinds the stack on a signal, which removes half-written and temporary files."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, frame: FrameType | None) -> None:
    if not isinstance(sys.exception(), Stopped):  # a second signal must not cut the tidying short
        raise Stopped(number)


def _end(number: int) -> None:
    """At once, since an orderly exit would wait for a running kernel."""
    if number == signal.SIGINT:
        print("Interrupted.", file=sys.stderr, flush=True)
    else:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # joblib's helper, tidying up after Ctrl-C
    caught = [number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as nohup asks
    try:
        for number in caught:
            signal.signal(number, _stop)
        main()
    except Stopped as stopped:
        _end(stopped.number)
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)

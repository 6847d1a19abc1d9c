"""The command line as a process of its own, which may cut costs and catch signals as a library must not."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from treeforge.cli import main

REMINDERS, REMINDER_SECONDS = 50, 0.1  # tidying takes far less, unless it is stuck on a full pipe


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


def _insist(arrivals: int) -> None:
    """Repeat a signal until the process ends. The main thread misses one that comes just before it blocks on a pipe."""
    [number] = os.read(arrivals, 1)
    for _ in range(REMINDERS):
        time.sleep(REMINDER_SECONDS)
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    os._exit(128 + number)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    endings = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    caught = [number for number in endings if signal.getsignal(number) != signal.SIG_IGN]  # nohup ignores one
    if os.name == "posix":
        arrivals, announcements = os.pipe()
        os.set_blocking(announcements, False)
        signal.set_wakeup_fd(announcements)
        threading.Thread(target=_insist, args=[arrivals], daemon=True).start()
    try:
        for number in caught:
            signal.signal(number, _stop)
        yield
    except Stopped as stopped:
        _end(stopped.number)
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def start() -> None:
    gc.set_threshold(200_000, 50, 100)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # joblib's helper, tidying up after Ctrl-C
    with _unwinding_on_signals():
        main()

"""Compiling cannot be interrupted, so another thread does it, which is left behind if time runs out."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

LOOK_SECONDS = 0.05  # between looks at the clock


def in_background[Result](first_call: Callable[[], Result]) -> Future[Result]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(first_call)
    pool.shutdown(wait=False)
    return future


def wait_for(future: Future[Any], out_of_time: Callable[[], bool]) -> bool:
    """False if time runs out first."""
    while wait([future], LOOK_SECONDS).not_done:
        if out_of_time():
            return False
    return True

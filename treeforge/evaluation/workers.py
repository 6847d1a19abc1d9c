"""Run tasks through joblib: in this process, in local ones, or on a Dask cluster. A dead worker loses nothing."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from treeforge_schemas import TreeforgeError

Result = TypeVar("Result")
CONNECT_SECONDS = 10
ATTEMPTS_ALONE = 2


def _start_worker(parent: int, threads: int) -> None:
    """Keep XLA to this worker's share of the cores, leave Ctrl-C to the parent, and end when it does."""
    os.environ["PJRT_NPROC"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TreeforgeError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TreeforgeError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    return client


def _worker_died(error: Exception, on_dask: bool) -> bool:
    if on_dask:
        from distributed import KilledWorker

        return isinstance(error, KilledWorker)
    return isinstance(error, TerminatedWorkerError)


def _numbered(number: int, task: Callable[[], Result]) -> tuple[int, Result]:
    return number, task()


def completed(
    tasks: Sequence[Callable[[], Result]], jobs: int | None, scheduler: str | None
) -> Iterator[tuple[int, Result | None]]:
    """Each task's number and result, as it ends. The result is None for a task that keeps killing its worker."""
    count = min(jobs or joblib.cpu_count(), len(tasks))
    if not tasks or (count == 1 and not scheduler):
        yield from (_numbered(*task) for task in enumerate(tasks))
        return
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped")  # loky renews one that has grown, as compiling makes it
        client = stack.enter_context(_connect(scheduler)) if scheduler else None
        start = {"initializer": _start_worker, "initargs": (os.getpid(), max(1, joblib.cpu_count() // count))}
        backend = {"backend": "dask", "client": client} if client else {"backend": "loky", **start}
        batches = [(dict(enumerate(tasks)), ATTEMPTS_ALONE)]
        while batches:
            left, attempts = batches.pop()
            try:
                with joblib.parallel_config(n_jobs=-1 if client else count, **backend):
                    run = joblib.Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)
                    for number, result in run([joblib.delayed(_numbered)(*task) for task in left.items()]):
                        del left[number]
                        yield number, result
            except Exception as error:
                if client and (client.status != "running" or not client.nthreads()):
                    raise TreeforgeError(f"The cluster at {scheduler} has no worker. Run again to resume.") from error
                if not _worker_died(error, on_dask=bool(client)):
                    raise
                rest = list(left.items())  # halving them finds the task that kills
                if len(rest) > 1:
                    batches += [(dict(half), attempts) for half in (rest[len(rest) // 2 :], rest[: len(rest) // 2])]
                elif attempts > 1:
                    batches.append((left, attempts - 1))
                else:
                    yield from ((number, None) for number in left)

"""Running many jobs on local processes or on a Dask cluster, through one executor interface."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from typing import Any, NamedTuple, TypeVar

import loky
import psutil

from ..errors import Error, whole_number

Key = TypeVar("Key")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

FEW_TASKS = 8
"""So few runs of built-in kernels are done before a worker process has started."""
_HEARTBEAT_SECONDS = 0.25
_CONNECT_SECONDS = 10
_NO_WORKERS_SECONDS = 20.0
"""How long a cluster may be without workers. Dask restarts one that died within a few seconds."""


class ClusterError(Error):
    """A cluster can run no more tasks."""


class _Pool(NamedTuple):
    connect: Callable[[], Executor]
    """Returns a working executor."""
    slots: int
    """How many tasks that runs at once."""
    require_alive: Callable[[], None] = lambda: None
    """Raises if waiting any longer is of no use."""


def local_workers(workers: int | None) -> int:
    return int(loky.cpu_count()) if workers is None else whole_number("workers", workers)


def run_all(
    function: Callable[[Task], Answer],
    tasks: Mapping[Key, Task],
    died: Callable[[BaseException], Answer],
    workers: int,
    cluster: str | None = None,
) -> Generator[dict[Key, Answer], None, None]:
    """Yield outcomes as they finish, and at least once a second, if only an empty batch.

    A task that kills its worker gets the outcome `died`. With `workers` of 0, tasks run here.
    """
    if not tasks or not (workers or cluster):
        yield from ({key: function(task)} for key, task in tasks.items())
        return
    with _cluster(cluster) if cluster else _processes(workers) as pool:
        waiting = iter(tasks)
        running: dict[Future[Answer], Key] = {}
        # A dying process takes the whole pool with it, so each of its tasks is then tried alone.
        suspects: list[Key] = []
        alone = None
        while True:
            if suspects and not running:
                key = suspects.pop(0)
                running[alone := pool.connect().submit(function, tasks[key])] = key
            elif not suspects and alone not in running:
                for key in itertools.islice(waiting, 2 * pool.slots - len(running)):
                    try:
                        running[pool.connect().submit(function, tasks[key])] = key
                    except BrokenExecutor:
                        suspects.append(key)
            if not running and not suspects:
                return
            outcomes, is_doubtful = {}, False
            for future in wait(running, _HEARTBEAT_SECONDS, FIRST_COMPLETED).done:
                key = running.pop(future)
                error = CancelledError("cancelled") if future.cancelled() else future.exception()
                if error is None:
                    outcomes[key] = future.result()
                elif isinstance(error, BrokenExecutor | CancelledError) and future is not alone:
                    suspects.append(key)
                    is_doubtful = True
                else:
                    outcomes[key] = died(error)
            yield outcomes
            if is_doubtful or not outcomes:
                pool.require_alive()


@contextlib.contextmanager
def _processes(workers: int) -> Iterator[_Pool]:
    def connect() -> Any:
        return loky.get_reusable_executor(
            workers,
            timeout=30,
            initializer=_end_with,
            initargs=(os.getpid(),),
            env={"OPENBLAS_NUM_THREADS": "1"},
        )

    try:
        yield _Pool(connect, workers)
    except BaseException:
        connect().shutdown(wait=False, kill_workers=True)
        raise


def _end_with(owner: int) -> None:
    """Have this worker, and whatever it has started, end if the process that owns it is killed."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_HEARTBEAT_SECONDS)
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                child.kill()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[_Pool]:
    try:
        import distributed
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise Error(
            "a cluster needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(
            f"cannot reach a Dask scheduler at {address}: {error}. Check the address."
        ) from None
    lost = ClusterError(f"the Dask scheduler at {address} no longer answers. Start it again.")
    no_workers = ClusterError(
        f"the cluster at {address} has no workers. Start some with: dask worker {address}"
    )
    staffed_at = time.monotonic()

    def threads() -> int:
        if client.status != "running" or client.scheduler is None:
            raise lost
        try:
            return int(sum(client.nthreads(callback_timeout=_CONNECT_SECONDS).values()))
        except (OSError, RuntimeError, CancelledError):
            raise lost from None

    def require_alive() -> None:
        nonlocal staffed_at
        if threads():
            staffed_at = time.monotonic()
        elif time.monotonic() - staffed_at > _NO_WORKERS_SECONDS:
            raise no_workers

    def connect() -> Any:
        nonlocal staffed_at
        if client.status != "running":
            raise lost
        staffed_at = time.monotonic()  # a task is sent only when another has ended
        return executor

    try:
        if not (slots := threads()):
            raise no_workers
        executor = client.get_executor(pure=False)
        yield _Pool(connect, slots, require_alive)
    finally:
        # Closing cuts short Dask's attempt to reconnect, which it would log with a traceback.
        with contextlib.suppress(OSError), silence_logging_cmgr(logging.CRITICAL):
            client.close(timeout=1)

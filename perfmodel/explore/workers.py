"""Running many jobs on local processes or on a Dask cluster, through one executor interface."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, TypeVar

import loky

from ..errors import Error, whole_number

Key = TypeVar("Key")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

FEW_TASKS = 8
"""So few runs of built-in kernels are done before a worker process has started."""
_HEARTBEAT_SECONDS = 1.0
_CONNECT_SECONDS = 10


def local_workers(workers: int | None) -> int:
    return int(loky.cpu_count()) if workers is None else whole_number("workers", workers)


def run_all(
    function: Callable[[Task], Outcome],
    tasks: Mapping[Key, Task],
    died: Callable[[BaseException], Outcome],
    workers: int,
    cluster: str | None = None,
) -> Iterator[dict[Key, Outcome]]:
    """Yield outcomes as they finish, and at least once a second, if only an empty batch.

    A task that kills its worker gets the outcome `died`. With `workers` of 0, tasks run here.
    """
    if not workers and not cluster:
        yield from ({key: function(task)} for key, task in tasks.items())
        return
    with _executors(workers, cluster) as (connect, slots):
        waiting = iter(tasks)
        running: dict[Future[Outcome], Key] = {}
        while True:
            suspects = []
            for key in itertools.islice(waiting, 2 * slots - len(running)):
                try:
                    running[connect().submit(function, tasks[key])] = key
                except BrokenExecutor:
                    suspects.append(key)
            if not running and not suspects:
                return
            done, _ = wait(running, _HEARTBEAT_SECONDS, FIRST_COMPLETED)
            if suspects or any(isinstance(each.exception(), BrokenExecutor) for each in done):
                done, _ = wait(running)
            outcomes = {}
            for future in done:
                key, error = running.pop(future), future.exception()
                if isinstance(error, BrokenExecutor):
                    suspects.append(key)
                else:
                    outcomes[key] = died(error) if error else future.result()
            yield outcomes
            # A dying process takes the whole pool with it, so each suspect is tried alone.
            for key in suspects:
                future = connect().submit(function, tasks[key])
                error = future.exception()
                yield {key: died(error) if error else future.result()}


@contextlib.contextmanager
def _executors(workers: int, cluster: str | None) -> Iterator[tuple[Callable[[], Executor], int]]:
    """Yield a function that returns a working executor, and how many tasks that runs at once."""
    if cluster is None:

        def connect() -> Any:
            return loky.get_reusable_executor(
                workers, timeout=30, env={"OPENBLAS_NUM_THREADS": "1"}
            )

        try:
            yield connect, workers
        except BaseException:
            connect().shutdown(wait=False, kill_workers=True)
            raise
        return
    try:
        import distributed
    except ImportError:
        raise Error(
            "a cluster needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client: Any = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(
            f"cannot reach a Dask scheduler at {cluster}: {error}. Check the address."
        ) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            raise Error(
                f"the cluster at {cluster} has no workers. Start some with: dask worker {cluster}"
            )
        executor = client.get_executor(pure=False)
        yield lambda: executor, threads

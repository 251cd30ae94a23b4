"""Streaming tasks through workers that may crash or hang."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from branchwise.dependencies import require_extra
from branchwise.errors import BranchwiseError, InputError, require
from branchwise.workers.local import LocalWorkers

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Task:
    """A call to make in a worker. It fails after running for `timeout` seconds."""

    call: Callable[[], Any]
    tag: Any = None
    timeout: float = math.inf


@dataclass(frozen=True)
class Failure:
    """The result of a task that had bad input, ran out of memory, crashed or hung."""

    reason: str
    is_bad_input: bool = False


class Workers(Protocol):
    size: int
    thread_count: int
    """The threads that each task may use."""
    crash_errors: tuple[type[Exception], ...]
    """What a future raises if its worker died."""

    def submit(self, call: Callable[[], Any], timeout: float) -> futures.Future: ...

    def is_hung(self, future: futures.Future) -> bool:
        """Return whether the call has hung. Time in a queue does not count towards its timeout."""

    def release(self, future: futures.Future, is_healthy: bool) -> None:
        """Make the future's worker available again, or stop it unless `is_healthy`."""

    def require_shared(self, path: Path) -> None:
        """Raise `InputError` unless `path` exists on every worker."""

    def close(self) -> None: ...


class Pool:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.size, self.thread_count = workers.size, workers.thread_count
        self.require_shared = workers.require_shared
        self.on_tick: Callable[[], None] = lambda: None

    def stream(self, tasks: Iterable[Task | None]) -> Iterator[tuple[Task, Any]]:
        """Yield each task with its result, or a `Failure`, as it finishes.

        A task is drawn only when a worker is free, so it may depend on the results so far. None
        in `tasks` means to wait for a running task, and ends the stream if there is none.
        """
        source, running = iter(tasks), dict[futures.Future, Task]()
        try:
            while True:
                while len(running) < self.size and (task := next(source, None)):
                    running[self._workers.submit(task.call, task.timeout)] = task
                if not running:
                    return
                futures.wait(running, _POLL_SECONDS, futures.FIRST_COMPLETED)
                self.on_tick()
                for future in list(running):
                    if future.done() or self._workers.is_hung(future):
                        yield running.pop(future), self._get_result(future)
        finally:
            for future in running:
                self._workers.release(future, is_healthy=False)

    def map(self, tasks: Iterable[Task]) -> list[Any]:
        """Return the results in the order of `tasks`."""
        task_list = list(tasks)
        results = {id(task): result for task, result in self.stream(task_list)}
        return [results[id(task)] for task in task_list]

    def describe_reduction(self, jobs: int | None, threads: int) -> str | None:
        """Return a notice if the pool is smaller than was asked for."""
        if self.thread_count == threads and self.size >= (jobs or 0):
            return None
        return f"the usable cores allow only jobs={self.size} with threads={self.thread_count}"

    def _get_result(self, future: futures.Future) -> Any:
        if not future.done():
            self._workers.release(future, is_healthy=False)
            return Failure("its worker hung and was stopped")
        if future.cancelled() or isinstance(error := future.exception(), futures.CancelledError):
            raise BranchwiseError(
                "the cluster cancelled a task, as after a restart or the loss of its scheduler; "
                "rerun to resume"
            )
        has_crashed = isinstance(error, (MemoryError, *self._workers.crash_errors))
        self._workers.release(future, is_healthy=not has_crashed)
        if has_crashed:
            return Failure("its worker crashed or exceeded its memory limit")
        if isinstance(error, InputError):
            return Failure(str(error), is_bad_input=True)
        return future.result()


@contextmanager
def open_pool(
    jobs: int | None = None, cluster: Any = None, shared: Iterable[Path] = (), threads: int = 1
) -> Iterator[Pool]:
    """Open local processes, or a Dask cluster whose workers must all see the `shared` paths.

    With several `threads` for each task, workers times threads stay within the cores.
    """
    require(jobs is None or jobs >= 1, f"jobs must be at least 1, not {jobs}")
    workers: Workers
    if cluster is None:
        workers = LocalWorkers(jobs, thread_count=threads)
    else:
        require_extra("cluster")
        from branchwise.workers.cluster import ClusterWorkers

        workers = ClusterWorkers(cluster, jobs, threads)
    try:
        for path in shared:
            workers.require_shared(path)
        yield Pool(workers)
    finally:
        workers.close()


def compute_task_timeout(time_limit: float) -> float:
    """Return the timeout in seconds for a task whose solves are limited to `time_limit` seconds."""
    # Limits are in CPU seconds, and a busy machine may give a worker a fraction of a core.
    return 4 * time_limit + 120

"""Workers of a Dask cluster. Tasks run in their threads, since SCIP releases the GIL."""

import os
import re
import time
import urllib.parse
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker

from branchwise.errors import BranchwiseError, InputError, require

_CONNECT_TIMEOUT = 10
_WORKER_TIMEOUT = 600
_DISCONNECTED = "the connection to the cluster is lost; rerun to resume"
# In a worker: the start time of each running task.
_start_times: dict[str, float] = {}


class ClusterWorkers:
    crash_errors: tuple[type[Exception], ...] = (KilledWorker,)

    def __init__(self, cluster: Any, size: int | None, thread_count: int = 1) -> None:
        self._client, self._owns_client = cluster, not isinstance(cluster, Client)
        try:
            if self._owns_client:
                self._client = Client(cluster, timeout=_CONNECT_TIMEOUT, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
        except (OSError, ValueError) as error:
            raise InputError(f"{cluster}: no Dask worker is reachable: {error}") from error
        _warn_if_exposed(self._client.scheduler.address)
        self._tasks: dict[Future, tuple[str, float, float]] = {}
        self._hung_ids: set[str] = set()
        self._next_check_time = 0.0
        self._executor = self._client.get_executor(pure=False)
        core_count = sum(self._client.nthreads().values())
        self.thread_count = min(thread_count, core_count)
        self.size = size or core_count
        if thread_count > 1:
            self.size = min(self.size, core_count // self.thread_count)

    def require_shared(self, path: Path) -> None:
        for worker, exists in self._client.run(os.path.exists, str(path.resolve())).items():
            require(exists, f"{path}: worker {worker} can't see it; use a shared file system")

    def submit(self, call: Callable[[], Any], timeout: float) -> Future:
        task_id = uuid.uuid4().hex
        try:
            future = self._executor.submit(_run_task, task_id, call)
        except (OSError, RuntimeError) as error:
            raise BranchwiseError(f"{_DISCONNECTED}: {error}") from error
        self._tasks[future] = task_id, timeout, time.monotonic()
        return future

    def is_hung(self, future: Future) -> bool:
        task_id, timeout, submit_time = self._tasks[future]
        self._check_free_threads()
        is_overdue = time.monotonic() - submit_time > timeout
        return is_overdue and self._get_running_tasks().get(task_id, 0) > timeout

    def _check_free_threads(self) -> None:
        """The scheduler reruns a silent worker's task, but it can't stop a hung thread."""
        if self._hung_ids and time.monotonic() > self._next_check_time:
            self._next_check_time = time.monotonic() + _WORKER_TIMEOUT
            self._hung_ids &= self._get_running_tasks().keys()
            if len(self._hung_ids) >= sum(self._client.nthreads().values()):
                raise BranchwiseError("every thread of the cluster has hung; restart it and rerun")

    def release(self, future: Future, is_healthy: bool) -> None:
        task_id, *_ = self._tasks.pop(future)
        if not is_healthy:
            # A running thread can't be stopped, but Dask forgets the task and frees its result.
            future.cancel()
            self._hung_ids.add(task_id)
            self._next_check_time = time.monotonic() + _WORKER_TIMEOUT

    def _get_running_tasks(self) -> dict[str, float]:
        try:
            responses = self._client.run(_get_running_seconds, on_error="ignore")
        except (OSError, RuntimeError) as error:
            raise BranchwiseError(f"{_DISCONNECTED}: {error}") from error
        return {key: seconds for tasks in responses.values() for key, seconds in tasks.items()}

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        if self._owns_client:
            self._client.close()


def _run_task(task_id: str, call: Callable[[], Any]) -> Any:
    _start_times[task_id] = time.monotonic()
    try:
        return call()
    finally:
        _start_times.pop(task_id, None)


def _get_running_seconds() -> dict[str, float]:
    return {task_id: time.monotonic() - start for task_id, start in _start_times.copy().items()}


def _warn_if_exposed(address: str) -> None:
    """A Dask scheduler runs the code of anyone who can reach it, unless it requires TLS."""
    parts = urllib.parse.urlsplit(address)
    is_loopback = re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname or "")
    if parts.scheme in ("tcp", "ws") and not is_loopback:
        warnings.warn(
            f"{address} has no authentication, so anyone who can reach it can run code on the "
            "cluster; use a tls:// address, as in docs/cluster.md",
            stacklevel=2,
        )

"""Worker processes on this machine. Each has its own loky executor, so a crash costs one task."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import loky
import psutil

from branchwise.workers.resources import count_usable_cores, get_usable_memory, limit_thread_count

_SINGLE_THREADED = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_MEMORY_FRACTION = 0.9
_MIN_WORKER_BYTES = 1 << 30
_POLL_SECONDS = 0.2
_MIN_CPU_FRACTION = 0.025
IDLE_TIMEOUT = 120


class _Worker:
    """A spawned process that never imports the caller's `__main__`."""

    def __init__(self, memory_limit: int) -> None:
        # By default loky replaces a worker that has grown by 300 MB, which importing torch can do.
        environment = _SINGLE_THREADED | {"LOKY_MAX_MEMORY_LEAK_SIZE": str(memory_limit)}
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_initialize_worker, initargs=(os.getpid(), memory_limit), env=environment
        )
        self.pid = self._executor.submit(os.getpid)
        self._sample_time = self._cpu_seconds = 0.0

    def submit(self, call: Callable[[], Any], timeout: float) -> Future:
        self._deadline, self._idle_seconds = time.monotonic() + timeout, 0
        return self._executor.submit(call)

    def is_hung(self) -> bool:
        """Return whether its task has timed out, or has used no CPU for `IDLE_TIMEOUT` seconds."""
        now = time.monotonic()
        if now - self._sample_time >= 1 and self.pid.done():
            with suppress(psutil.Error, loky.BrokenProcessPool):
                cpu_seconds = sum(psutil.Process(self.pid.result()).cpu_times()[:2])
                is_busy = cpu_seconds - self._cpu_seconds > _MIN_CPU_FRACTION
                # Counts samples, not wall time, since the parent may have been suspended too.
                self._idle_seconds = 0 if is_busy else self._idle_seconds + 1
                self._sample_time, self._cpu_seconds = now, cpu_seconds
        return now > self._deadline or self._idle_seconds > IDLE_TIMEOUT

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)


class LocalWorkers:
    crash_errors: tuple[type[Exception], ...] = (loky.BrokenProcessPool,)

    def __init__(
        self, size: int | None, memory_limit: int | None = None, thread_count: int = 1
    ) -> None:
        memory = int(_MEMORY_FRACTION * get_usable_memory())
        self.thread_count = limit_thread_count(thread_count)
        max_size = count_usable_cores() // self.thread_count
        self.size = size or max(1, min(max_size, memory // _MIN_WORKER_BYTES))
        if thread_count > 1:
            self.size = min(self.size, max_size)
        self._memory_limit = memory_limit or max(memory // self.size, _MIN_WORKER_BYTES)
        self._idle: list[_Worker] = []
        self._busy: dict[Future, _Worker] = {}
        self._existing_threads = set(threading.enumerate())

    def submit(self, call: Callable[[], Any], timeout: float = math.inf) -> Future:
        while self._idle and not _is_alive(self._idle[-1].pid.result()):
            self._idle.pop().kill()
        worker = self._idle.pop() if self._idle else _Worker(self._memory_limit)
        future = worker.submit(call, timeout)
        self._busy[future] = worker
        return future

    def is_hung(self, future: Future) -> bool:
        return self._busy[future].is_hung()

    def release(self, future: Future, is_healthy: bool) -> None:
        worker = self._busy.pop(future, None)
        if worker and is_healthy:
            self._idle.append(worker)
        elif worker:
            worker.kill()

    def require_shared(self, path: Path) -> None:
        pass

    def close(self) -> None:
        for worker in *self._idle, *self._busy.values():
            worker.kill()
        self._idle, self._busy = [], {}
        # loky does not join these, and warns of leaked semaphores if Python exits before them.
        for thread in set(threading.enumerate()) - self._existing_threads:
            if thread.name == "QueueFeederThread":
                thread.join(_POLL_SECONDS)


def _initialize_worker(parent_pid: int, memory_limit: int) -> None:
    # Ctrl-C reaches the whole process group, but only the parent should act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_run_watchdog, args=(parent_pid, memory_limit), daemon=True).start()


def _run_watchdog(parent_pid: int, memory_limit: int) -> None:
    """Exit once the parent has died, or the resident set exceeds `memory_limit` bytes."""
    while _is_alive(parent_pid) and psutil.Process().memory_info().rss <= memory_limit:
        time.sleep(_POLL_SECONDS)
    os._exit(1)


def _is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False

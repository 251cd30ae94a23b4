"""Running a search on any number of threads, while the calling one reports to a host."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from branchwise.engine.kernels import (
    create_search,
    export_search,
    process_nodes,
    synchronize_search,
)
from branchwise.engine.lp import BasicSolution, LinearProgram
from branchwise.engine.network import EngineNetwork
from branchwise.engine.pool import HAS_NODE, IS_FINISHED
from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.state import ROOT, Options, Search

# The first slices are shorter, so that a small search can use its other threads too.
_MIN_SLICE_SECONDS, _MAX_SLICE_SECONDS, _SLICE_FRACTION = 1e-3, 1e-2, 0.1
_IDLE_SECONDS = 1e-4


class Progress(NamedTuple):
    dual_bound: float
    """At most the cutoff."""
    node_count: int
    open_count: int
    work: float
    """Estimated seconds, over all threads."""


class SearchHost(Protocol):
    def get_cutoff(self) -> float: ...

    def submit_solution(self, values: np.ndarray) -> None:
        """Check `values`. The engine only prunes by a solution once it lowers the cutoff."""

    def report_progress(self, progress: Progress) -> bool:
        """Return whether to continue."""


class SearchResult(NamedTuple):
    progress: Progress
    branches: np.ndarray
    """One row for each `Branch`."""
    open_nodes: np.ndarray
    """One row for each `OpenNode`."""
    records: list[np.ndarray]
    solution_index: int
    """The branch index of the last solution that lowered the cutoff."""


def run_search(
    lp: LinearProgram,
    start: BasicSolution,
    pseudocosts: Pseudocosts,
    network: EngineNetwork,
    options: Options,
    host: SearchHost,
    is_paused: Callable[[int], bool] = lambda thread: False,
) -> SearchResult:
    """Search until the tree is closed, a limit in `options` is reached, or `host` stops it.

    The matrix of `lp` holds only its rows. Its arrays and `pseudocosts` change in place. While
    `is_paused` holds for a thread other than 0, it waits and the others take over its nodes.
    """
    search = create_search(lp, start, pseudocosts, network, options, host.get_cutoff())
    solution_index = ROOT

    def synchronize() -> Progress:
        nonlocal solution_index
        while True:
            *fields, solutions = synchronize_search(search, host.get_cutoff())
            if not solutions:
                return Progress(*fields)
            for values in solutions:
                cutoff = host.get_cutoff()
                host.submit_solution(values[:-1])
                solution_index = int(values[-1]) if host.get_cutoff() < cutoff else solution_index

    def run_slice(work: float) -> tuple[Progress, bool]:
        seconds = min(max(_SLICE_FRACTION * work, _MIN_SLICE_SECONDS), _MAX_SLICE_SECONDS)
        status = _process_or_wait(search, 0, seconds)
        progress = synchronize()
        return progress, status != IS_FINISHED and host.report_progress(progress)

    progress, is_running = run_slice(0)
    with _run_workers(search, options.thread_count if is_running else 1, is_paused) as errors:
        while is_running and not errors:
            progress, is_running = run_slice(progress.work)
    progress = synchronize()
    branches, open_nodes, records = export_search(search)
    return SearchResult(progress, branches, open_nodes, records, solution_index)


def _process_or_wait(search: Search, thread: int, seconds: float) -> int:
    status = process_nodes(search, thread, seconds)
    if status not in (HAS_NODE, IS_FINISHED):
        time.sleep(_IDLE_SECONDS)
    return status


@contextmanager
def _run_workers(
    search: Search, thread_count: int, is_paused: Callable[[int], bool]
) -> Iterator[list[BaseException]]:
    """Run threads 1 to `thread_count - 1`. Yield their errors, and raise the first at the end."""
    is_stopped, errors = threading.Event(), list[BaseException]()

    def run_worker(thread: int) -> None:
        try:
            status = HAS_NODE
            while status != IS_FINISHED and not is_stopped.is_set():
                if is_paused(thread):
                    is_stopped.wait(_MAX_SLICE_SECONDS)
                else:
                    status = _process_or_wait(search, thread, _MAX_SLICE_SECONDS / 2)
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run_worker, args=(k,)) for k in range(1, thread_count)]
    try:
        for thread in threads:
            thread.start()
        yield errors
    finally:
        is_stopped.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]

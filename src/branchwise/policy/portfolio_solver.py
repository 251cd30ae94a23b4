"""One configuration of a portfolio, solving a copy of the user's model in its own thread."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from branchwise.policy.exchange import Exchange, Synchronizer
from branchwise.policy.host import PartHost
from branchwise.policy.thread_allocation import ThreadAllocation
from branchwise.scip.branchrule import SearchCallback
from branchwise.scip.copying import ModelCopy
from branchwise.scip.stopping import StopSignal

_PROOF_STATUSES = ("optimal", "infeasible")


@dataclass(frozen=True)
class SharedState:
    """What the threads share during one call of `optimize`."""

    exchange: Exchange
    allocation: ThreadAllocation
    stop_signal: StopSignal
    has_news: threading.Event


class PortfolioSolver:
    """The leader has index 0. A solver that was stopped resumes when it is started again."""

    def __init__(self, index: int, copy: ModelCopy, attach: Callable[[], PartHost]) -> None:
        self.index, self.copy = index, copy
        self.host: PartHost | None = None
        self.error: BaseException | None = None
        self.has_ended = self.has_proof = self._has_failed = False
        self._attach: Callable[[], PartHost] | None = attach

    def start(self, shared: SharedState) -> threading.Thread:
        self.has_ended = False
        thread = threading.Thread(target=self._run, args=(shared,), name="branchwise-portfolio")
        thread.start()
        return thread

    def _run(self, shared: SharedState) -> None:
        try:
            self._wait_for_thread(shared)
            if not (shared.stop_signal.is_set or self._has_failed):
                self._solve(shared)
        except BaseException as error:
            self.error = error
        finally:
            self.has_ended = True
            shared.allocation.release(self.index)
            shared.has_news.set()

    def _solve(self, shared: SharedState) -> None:
        if self._attach:
            self.host, self._attach = self._attach(), None
        assert self.host
        host, search = self.host, self.host.search

        def synchronize() -> bool:
            if shared.exchange.publish(self.copy) and self.index:
                shared.allocation.record_improvement()
            if self.index == 0:
                host.thread_count = shared.allocation.update_search_threads()
            self._wait_for_thread(shared)
            return shared.exchange.import_solution(self.copy)

        host.include_plugin(self.copy.model, Synchronizer)
        host.plugins[Synchronizer].part = self
        host.shared = shared.exchange.objects
        host.stop_signal, host.on_synchronize = shared.stop_signal, synchronize
        if search and self.index == 0:
            host.max_thread_count = shared.allocation.thread_count
            host.search = _reserve_threads(host, search, shared.allocation)
        try:
            self._has_failed = not self.copy.optimize(host, shared.stop_signal)
            if not self._has_failed:
                shared.exchange.publish(self.copy)
                self.has_proof = self.copy.model.getStatus() in _PROOF_STATUSES
        finally:
            # These refer back to the solver, which would then wait for the cycle collector.
            host.plugins[Synchronizer].part = host.on_synchronize = None
            host.search = host.search and search

    def _wait_for_thread(self, shared: SharedState) -> None:
        if self.index:
            shared.allocation.acquire(self.index)


def _reserve_threads(
    host: PartHost, search: SearchCallback, allocation: ThreadAllocation
) -> SearchCallback:
    def search_with_free_threads(scip: int) -> int:
        with allocation.reserve_search_threads() as host.thread_count:
            return search(scip)

    return search_with_free_threads

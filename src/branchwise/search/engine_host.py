"""One run of the engine below SCIP's node: what it reads from SCIP, and what it passes back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from branchwise.engine.network import EngineNetwork
from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.runner import Progress, SearchResult, run_search
from branchwise.engine.schema import MIN_TREE_NODE_LIMIT
from branchwise.engine.state import Options
from branchwise.scip.branchrule import CallbackBranchrule
from branchwise.scip.limits import get_memory_budget
from branchwise.scip.stopping import is_stopped
from branchwise.search import commit
from branchwise.search.bounds import get_cutoff, has_primal_bound, raise_node_bound
from branchwise.search.progress_log import log_progress
from branchwise.search.snapshot import Snapshot
from branchwise.search.yield_control import is_slower_than_scip, record_outcome


@dataclass(frozen=True)
class Recording:
    label_probability: float
    on_result: Callable[[SearchResult], None]


@dataclass
class EngineHost:
    scip: int
    rule: CallbackBranchrule
    snapshot: Snapshot
    read_cutoff: Callable[[], float]
    """Returns SCIP's cutoff, or a lower one from the user's gap limit."""
    trial_cutoff: float
    """The open nodes cover SCIP's node only if the true cutoff falls to this."""
    is_first_solution_enough: bool

    def __post_init__(self) -> None:
        self._state, self._model = self.rule.search_state, self.rule.model
        self._start_work, self._has_used_gap = self._state.work, False

    def run(
        self, network: EngineNetwork, node_limit: int, recording: Recording | None
    ) -> SearchResult:
        state, (lp, start, initial, _, handles) = self._state, self.snapshot
        options = Options(
            node_limit,
            get_memory_budget(self.scip),
            max(self.rule.thread_count, self.rule.max_thread_count),
            is_best_first=node_limit >= MIN_TREE_NODE_LIMIT,
            label_probability=recording.label_probability if recording else -1.0,
        )
        pseudocosts = Pseudocosts(*map(np.copy, initial))
        try:
            result = run_search(lp, start, pseudocosts, network, options, self, self._is_paused)
        finally:
            state.active_node_count = 0
        state.work = self._start_work + result.progress.work
        if recording:
            recording.on_result(result)
        commit.commit_pseudocosts(self.scip, initial, pseudocosts, handles)
        return result

    def commit_tree(self, result: SearchResult) -> int:
        """Replace SCIP's node by the open nodes of `result`. Return the number of branchings."""
        scip, state, progress = self.scip, self._state, result.progress
        record_outcome(state, progress.node_count > 0, is_slower_than_scip(self._model, progress))
        if not progress.node_count:
            return 0
        if self._has_used_gap and progress.dual_bound < get_cutoff(scip):
            state.is_gap_used = True
            commit.create_child(scip, commit.NodePath([], progress.dual_bound))
        elif len(nodes := result.open_nodes):
            handles = self.snapshot.scip_handles.tolist()
            commit.commit_open_nodes(scip, result.branches, nodes, handles, state.deferred)
        return progress.node_count // 2

    def _is_paused(self, thread: int) -> bool:
        return thread >= self.rule.thread_count

    def get_true_cutoff(self) -> float:
        cutoff = self.read_cutoff()
        self._has_used_gap |= cutoff < get_cutoff(self.scip)
        return cutoff

    def get_cutoff(self) -> float:
        return min(self.get_true_cutoff(), self.trial_cutoff)

    def submit_solution(self, values: np.ndarray) -> None:
        commit.submit_solution(
            self.scip, values * self.snapshot.scale_factors, self.snapshot.scip_handles
        )

    def report_progress(self, progress: Progress) -> bool:
        self._state.active_node_count = progress.node_count
        self._state.work = self._start_work + progress.work
        raise_node_bound(self.scip, progress.dual_bound)
        log_progress(self._model, self._state, progress)
        if self.is_first_solution_enough and has_primal_bound(self._model):
            return False
        is_worthwhile = not is_slower_than_scip(self._model, progress)
        return self.rule.poll() and is_worthwhile and not is_stopped(self._model)

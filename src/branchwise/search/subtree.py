"""The sequence of the engine's runs below SCIP's node, each for a limited number of nodes."""

import math
import weakref
from typing import Any, NamedTuple

from branchwise.engine.network import EngineNetwork
from branchwise.engine.runner import SearchResult
from branchwise.engine.schema import MIN_TREE_NODE_LIMIT
from branchwise.networks.engine_mlp import get_engine_network
from branchwise.networks.weights import Network
from branchwise.scip.branchrule import CallbackBranchrule, SearchCallback
from branchwise.scip.limits import get_node_budget, get_open_node_count
from branchwise.scip.stopping import is_stopped
from branchwise.search import commit
from branchwise.search.bounds import (
    get_cutoff,
    get_gap_cutoff,
    get_lp_objective,
    get_node_bound,
    has_primal_bound,
    is_lp_cut_off,
    raise_node_bound,
    round_cutoff,
)
from branchwise.search.deepening import CutoffSchedule
from branchwise.search.engine_host import EngineHost, Recording
from branchwise.search.snapshot import is_searchable, take_snapshot
from branchwise.search.yield_control import is_search_due, record_outcome

# The search for a first solution: its nodes, and its cutoff gap relative to the LP's objective.
_FIRST_NODE_LIMIT, _FIRST_GAP = 2000, 30.0
_NODES_PER_DIVE_NODE, _MIN_DIVE_LIMIT = 8, 100


class _Run(NamedTuple):
    host: EngineHost
    result: SearchResult


def create_subtree_search(
    network: Network | None,
    node_limit: int,
    branchrule: CallbackBranchrule,
    recording: Recording | None = None,
    is_deepening: bool = False,
) -> SearchCallback:
    """Return a search of up to `node_limit` nodes a call, which an engine `network` guides."""
    engine_network = get_engine_network(network)
    rule: Any = weakref.proxy(branchrule)

    def search_subtree(scip: int) -> int:
        state = rule.search_state
        if commit.commit_deferred(scip, state.deferred):
            return 1
        if not (is_search_due(state) and is_searchable(scip)):
            return 0
        subtree = _Subtree(scip, rule, engine_network, node_limit, recording)
        if not has_primal_bound(rule.model):
            subtree.find_first_solution()
        if is_deepening and subtree.is_whole_tree and (count := subtree.deepen()):
            return count
        # A solution can cut off the LP, on which SCIP's rules then can't branch.
        return subtree.search() or int(is_lp_cut_off(rule.model))

    return search_subtree


class _Subtree:
    """One of SCIP's nodes. Searches return their number of branchings."""

    def __init__(
        self,
        scip: int,
        rule: CallbackBranchrule,
        network: EngineNetwork,
        node_limit: int,
        recording: Recording | None,
    ) -> None:
        self._scip, self._rule, self._network, self._recording = scip, rule, network, recording
        self._state, self._model = rule.search_state, rule.model
        self._node_limit = node_limit * rule.thread_count
        budget = min(node_limit, get_node_budget(scip, self._state.uncounted_node_count))
        self.is_whole_tree = budget >= MIN_TREE_NODE_LIMIT and get_open_node_count(scip) == 0
        # Pruning by the user's gap loses nodes, so SCIP must be able to stop right afterwards.
        self._may_use_gap = self.is_whole_tree and not self._state.is_gap_used

    def search(self) -> int:
        if has_primal_bound(self._model) and (run := self._run_engine(self._node_limit)):
            return run.host.commit_tree(run.result)
        record_outcome(self._state, has_branched=False)
        return 0

    def find_first_solution(self) -> None:
        """Search depth first below a loose trial cutoff, and discard the tree."""
        objective = get_lp_objective(self._scip)
        trial_cutoff = objective + _FIRST_GAP * max(abs(objective), 1)
        self._discard(self._run_engine(_FIRST_NODE_LIMIT, trial_cutoff, True))

    def deepen(self) -> int:
        """Search below rising trial cutoffs. Return 0 if a search without one must follow."""
        scip = self._scip
        if not has_primal_bound(self._model) or is_lp_cut_off(self._model):
            return 0
        schedule = CutoffSchedule(get_lp_objective(scip), get_node_bound(scip), self._get_cutoff())
        while (trial_cutoff := schedule.get_next(self._get_cutoff())) < math.inf:
            trial_cutoff, proven_bound = round_cutoff(scip, trial_cutoff)
            if not (run := self._run_engine(self._node_limit, trial_cutoff)):
                break
            host, result = run
            if host.get_true_cutoff() <= trial_cutoff:
                return host.commit_tree(result)
            self._discard(run)
            if is_closed := not len(result.open_nodes):
                raise_node_bound(scip, proven_bound)
            if is_stopped(self._model) or not self._rule.poll():
                commit.create_child(scip, commit.NodePath([], get_node_bound(scip)))
                return 1
            if not is_closed:
                break
            schedule.record(trial_cutoff, result.progress.node_count)
            # Trials find no solution but the optimum, and a time limit may come first.
            dive_limit = result.progress.node_count // _NODES_PER_DIVE_NODE
            if dive_limit >= _MIN_DIVE_LIMIT:
                self._discard(self._run_engine(dive_limit))
        return 0

    def _get_cutoff(self) -> float:
        gap_cutoff = get_gap_cutoff(self._model) if self._may_use_gap else math.inf
        return min(get_cutoff(self._scip), gap_cutoff)

    def _discard(self, run: _Run | None) -> None:
        self._state.uncounted_node_count += run.result.progress.node_count if run else 0

    def _run_engine(
        self,
        node_limit: int,
        trial_cutoff: float = math.inf,
        is_first_solution_enough: bool = False,
    ) -> _Run | None:
        scip = self._scip
        budget = min(node_limit, get_node_budget(scip, self._state.uncounted_node_count))
        if budget < 2 or is_lp_cut_off(self._model) or not (snapshot := take_snapshot(scip)):
            return None
        host = EngineHost(
            scip, self._rule, snapshot, self._get_cutoff, trial_cutoff, is_first_solution_enough
        )
        return _Run(host, host.run(self._network, budget, self._recording))

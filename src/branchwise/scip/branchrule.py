"""A branching plug-in that survives errors in the code that it calls."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import pyscipopt
from pyscipopt import SCIP_LPSOLSTAT, SCIP_RESULT

from branchwise.scip.library import detach_owner, get_handle
from branchwise.scip.limits import charge_nodes

NAME = "branchwise"
TOP_PRIORITY = 10_000_000
# Each solve saves and restores the process's SIGINT handler, so overlapping solves lose Python's.
THREAD_SETTINGS = {"misc/catchctrlc": False}

BranchingCallback = Callable[[int], bool]
"""Given the `SCIP*` at a fractional LP optimum: branch and return True, or leave it to SCIP."""
SearchCallback = Callable[[int], int]
"""Likewise, but it returns how often it branched, and makes a child of each node that is left."""

_CUT_OFF = {"result": SCIP_RESULT.CUTOFF}
_BRANCHED = {"result": SCIP_RESULT.BRANCHED}
_DID_NOT_RUN = {"result": SCIP_RESULT.DIDNOTRUN}


@dataclass
class SearchState:
    """What the searches of one solve share."""

    uncounted_node_count: int = 0
    """Searched nodes that SCIP's statistics do not include."""
    active_node_count: int = 0
    """Those of the search that is running."""
    work: float = 0.0
    """The estimated seconds of all searches, the running one included."""
    deferred: dict[int, list] = field(default_factory=dict)
    """See `search.commit.Deferred`."""
    failure_count: int = 0
    """How many searches in a row did worse than SCIP would have."""
    skip_count: int = 0
    """How many of SCIP's next nodes get no search."""
    is_gap_used: bool = False
    next_log_seconds: float = 0.0


class CallbackBranchrule(pyscipopt.Branchrule):
    """Counts and times the decisions of `decide`. An error stops the solve and is kept."""

    model: pyscipopt.Model
    rule_name, priority = NAME, TOP_PRIORITY

    def __init__(self, decide: BranchingCallback | None) -> None:
        self.decide = decide
        self.search: SearchCallback | None = None
        self.search_state = SearchState()
        self.thread_count = 1
        """The threads that the search may use now."""
        self.max_thread_count = 1
        """If this is larger, `thread_count` can rise to it during a search."""
        self.decisions = 0
        self.decision_seconds = 0.0
        self.error: BaseException | None = None

    @property
    def searched_nodes(self) -> int:
        return self.search_state.uncounted_node_count + self.search_state.active_node_count

    def poll(self) -> bool:
        """Do what is due while a search keeps SCIP waiting. Return whether it may continue."""
        return True

    def include_in(self, model: pyscipopt.Model) -> None:
        self._scip = get_handle(model)
        model.includeBranchrule(self, self.rule_name, "learned branching", self.priority, -1, 1.0)
        detach_owner(self)

    def branchinit(self) -> None:
        self.search_state = SearchState()

    def branchinitsol(self) -> None:
        self.search_state.deferred.clear()  # node numbers start again in each run

    def branchfree(self) -> None:
        self.model = None

    def branchexeclp(self, allowaddcons: bool) -> dict:
        try:
            is_active = self.search or self.decide
            if not is_active or self.model.getLPSolstat() != SCIP_LPSOLSTAT.OPTIMAL:
                return _DID_NOT_RUN
            start_time, state = time.thread_time(), self.search_state
            branching_count = self.search(self._scip) if self.search else 0
            has_branched = branching_count or bool(self.decide and self.decide(self._scip))
            self.decision_seconds += time.thread_time() - start_time
            self.decisions += has_branched
            child_count = self.model.getNChildren()
            if branching_count:
                state.uncounted_node_count += 2 * branching_count - child_count
            if state.uncounted_node_count:
                state.uncounted_node_count = charge_nodes(self._scip, state.uncounted_node_count)
            if branching_count and not child_count:
                return _CUT_OFF
        except BaseException as error:
            # Raised through SCIP, it would become "unspecified error" and leave Ctrl-C dead.
            has_branched = self.model.getNChildren() > 0
            if has_branched and self.search:
                # The search may not have got to all its children, so one more covers them.
                self.model.createChild(0, self.model.getLocalEstimate())
            self.decide = self.search = None
            self.on_error(error)
        return _BRANCHED if has_branched else _DID_NOT_RUN

    def branchexecps(self, allowaddcons: bool) -> dict:
        return _DID_NOT_RUN

    def branchexecext(self, allowaddcons: bool) -> dict:
        return _DID_NOT_RUN

    def on_error(self, error: BaseException) -> None:
        self.error = error
        if self.model.getStage() != pyscipopt.SCIP_STAGE.INITSOLVE:  # where SCIP refuses it
            self.model.interruptSolve()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def optimize_model(model: pyscipopt.Model, branchrule: CallbackBranchrule | None = None) -> None:
    """Solve, then raise what the plug-in caught, or the Ctrl-C that SCIP swallowed."""
    if not is_main_thread():
        model.setParams(THREAD_SETTINGS)
    model.optimizeNogil()
    if branchrule and branchrule.error:
        raise branchrule.error
    if model.getStatus() == "userinterrupt":
        raise KeyboardInterrupt

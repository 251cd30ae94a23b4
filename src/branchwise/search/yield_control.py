"""Leaving nodes to SCIP where the engine is slower. Both times are repeatable estimates."""

from ctypes import c_longlong, c_void_p

import pyscipopt

from branchwise.engine.runner import Progress
from branchwise.scip.branchrule import SearchState
from branchwise.scip.library import get_function, get_handle
from branchwise.scip.statistics import estimate_iteration_seconds

# A search first has to invert its basis, so it is not judged before this much work.
_MIN_WORK_SECONDS = 0.3
# Assumed until SCIP has processed a few nodes. Its own overhead is that of several iterations.
_PRIOR_ITERATION_COUNT, _OVERHEAD_ITERATION_COUNT = 50, 10
_SLOW_FAILURE_COUNT, _MAX_FAILURE_COUNT = 5, 10


def is_search_due(state: SearchState) -> bool:
    is_due, state.skip_count = state.skip_count == 0, max(state.skip_count - 1, 0)
    return is_due


def record_outcome(state: SearchState, has_branched: bool, is_slower: bool = False) -> None:
    """Back off exponentially after searches that failed, and faster after slow ones."""
    failure_count = state.failure_count + (_SLOW_FAILURE_COUNT if is_slower else 1)
    is_success = has_branched and not is_slower
    state.failure_count = 0 if is_success else min(failure_count, _MAX_FAILURE_COUNT)
    state.skip_count = 2**state.failure_count // 2 - bool(state.failure_count)


def is_slower_than_scip(model: pyscipopt.Model, progress: Progress) -> bool:
    if progress.work < _MIN_WORK_SECONDS:
        return False
    iteration_count = model.getNLPIterations() - _get_root_iteration_count(model)
    mean_count = (iteration_count + _PRIOR_ITERATION_COUNT) / model.getNTotalNodes()
    count = max(mean_count, _PRIOR_ITERATION_COUNT / 2) + _OVERHEAD_ITERATION_COUNT
    node_seconds = count * estimate_iteration_seconds(model.getNLPRows())
    return progress.work > _MIN_WORK_SECONDS + node_seconds * progress.node_count


def _get_root_iteration_count(model: pyscipopt.Model) -> int:
    return get_function("SCIPgetNRootLPIterations", c_longlong, c_void_p)(get_handle(model))

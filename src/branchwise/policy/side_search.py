"""Running the side solves of the `primal` part on copies of a model."""

from collections import deque
from contextlib import suppress
from ctypes import c_char_p, c_double
from typing import NamedTuple

import numpy as np
import pyscipopt

from branchwise.policy.host import PartHost
from branchwise.primal.neighborhoods import (
    ConstraintGraph,
    NeighborhoodSampler,
    select_start_fixings,
)
from branchwise.primal.prediction import (
    History,
    RootLp,
    align_history,
    describe_root,
    hash_names,
    predict_stability,
)
from branchwise.scip import presets
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.copying import has_memory_for_copy, open_copy
from branchwise.scip.library import get_handle, map_function, wrap_pointers
from branchwise.scip.matrix import OriginalProblem
from branchwise.scip.parameters import Parameters
from branchwise.scip.solutions import (
    LP_SOLUTION,
    get_best_solution,
    get_objective_sign,
    get_transformed_variables,
    read_values,
    submit_solution,
)
from branchwise.scip.stopping import is_stopped

_SETUP_SECONDS, _SECONDS_PER_ENTRY = 0.02, 3e-6
_NODE_LIMIT, _MIN_SECONDS = 300, 0.1
# The time of a side solve, as a multiple of the root's.
_START_TIME_FACTOR, _NEIGHBORHOOD_TIME_FACTOR = 1.5, 0.4
# One more failure in a row is allowed for each such fraction of the gap.
_GAP_PER_FAILURE, _MAX_FAILURE_COUNT = 0.015, 8
# A side solve succeeds if it closes this fraction of the gap.
_MIN_SUCCESS = 0.04
_TRIVIAL_FRACTION, _TRIVIAL_NODE_COUNT = 0.25, 30
# A tree is far from a proof until it has closed this fraction of the gap at the root.
_PROOF_FRACTION = 0.25
_POOR_GAP = 0.5
_MIN_IMPROVEMENT = 0.002
_START_SETTINGS: Parameters = {
    **presets.NO_COSTLY_DIVES,
    **presets.NO_NEIGHBORHOODS,
    **presets.NO_CONSTRUCTION,
    **presets.LIGHT_PRESOLVING,
    **presets.PSEUDOCOST_RULE,
    **presets.NO_CLOCKS,
    # These take several times as long as the rest of a small solve.
    **presets.disable_plugins("separating", "aggregation gomory zerohalf rapidlearning"),
    "conflict/enable": False,
    "misc/usesymmetry": 0,
    "presolving/maxrestarts": 0,
}
_NEIGHBORHOOD_SETTINGS = (
    _START_SETTINGS | presets.NO_DIVES | presets.NO_FEASIBILITY_PUMP | presets.NO_SHIFTING
)


class _SideResult(NamedTuple):
    has_improved: bool
    is_exhausted: bool
    is_trivial: bool
    """Whether it used little of its limits on time and nodes."""
    seconds: float


class SideSearch:
    """First builds a solution from the predictions, and then searches around the incumbent.

    The threads of a solve share one, so that they divide its work.
    """

    def __init__(self, host: PartHost, history: History, weights: np.ndarray) -> None:
        """The host's model must have just solved an LP."""
        original = host.get_original_problem()
        graph = ConstraintGraph(original.problem)
        self.root = root = _read_root_lp(host.model, original, graph)
        self._stability = predict_stability(root, history, weights)
        seed = host.model.getParam("randomization/randomseedshift")
        self._sampler = NeighborhoodSampler(original.problem, graph, seed)
        starts = select_start_fixings(root.values, self._stability, align_history(root, history))
        self._starts = deque(starts)
        self._root_seconds, self._root_bound = host.estimate_seconds(), host.model.getDualbound()
        self._failed_seconds = self._successful_seconds = 0.0
        self._failure_count = 0.0
        self._has_rejection = False

    def run(self, host: PartHost, time_ratio: float) -> bool:
        """Run side solves while their time allows. Return whether one improved the incumbent."""
        model, has_improved = host.model, False
        while self._may_continue(host, time_ratio):
            gap = model.getGap()
            if (fixings := self._take_start()) is not None:
                result = self._solve_copy(host, fixings, _START_SETTINGS, _START_TIME_FACTOR)
                if result.has_improved or model.getGap() < _POOR_GAP:
                    self._starts.clear()
            elif model.getNSols():
                result = self._search_neighborhood(host)
            else:
                break
            if model.getGap() < (1 - _MIN_SUCCESS) * gap:
                self._failure_count = 0
                self._successful_seconds += result.seconds
            else:
                self._failure_count += 0.3 if result.has_improved else 1
                self._failed_seconds += result.seconds
            has_improved |= result.has_improved | host.synchronize()
        return has_improved

    def _take_start(self) -> np.ndarray | None:
        with suppress(IndexError):  # another thread may take the last one
            return self._starts.popleft()
        return None

    def _may_continue(self, host: PartHost, time_ratio: float) -> bool:
        model = host.model
        max_failure_count = min(model.getGap() / _GAP_PER_FAILURE - 1, _MAX_FAILURE_COUNT)
        return (
            (
                self._failed_seconds <= self._compute_allowance(host, time_ratio)
                or self._failure_count < max_failure_count
            )
            and bool(len(self._stability))
            and model.getGap() > 0
            and has_memory_for_copy(model)
            and not is_stopped(model)
        )

    def _compute_allowance(self, host: PartHost, time_ratio: float) -> float:
        """Return the seconds for side solves that fail. A tree far from a proof adds its own."""
        model, seconds = host.model, host.estimate_seconds()
        root_gap = model.getPrimalbound() - self._root_bound
        closed_fraction = (model.getDualbound() - self._root_bound) / (root_gap or 1)
        weight = min(max(1 - closed_fraction / _PROOF_FRACTION, 0), 1)
        tree_seconds = max(seconds - self._root_seconds, 0)
        return time_ratio * (seconds + self._successful_seconds) + weight * tree_seconds

    def _search_neighborhood(self, host: PartHost) -> _SideResult:
        model, (problem, variables, _) = host.model, host.get_original_problem()
        values = np.rint(
            read_values(model, get_best_solution(model), variables[problem.is_integer])
        )
        is_lp_value = values == np.rint(self.root.values)
        change_probabilities = np.where(is_lp_value, 1 - self._stability, self._stability)
        neighborhood, is_fixed = self._sampler.sample(values, change_probabilities)
        fixings = np.where(is_fixed, values, np.nan)
        result = self._solve_copy(host, fixings, _NEIGHBORHOOD_SETTINGS, _NEIGHBORHOOD_TIME_FACTOR)
        neighborhood.record(*result)
        return result

    def _solve_copy(
        self, host: PartHost, fixings: np.ndarray, settings: Parameters, time_factor: float
    ) -> _SideResult:
        """`fixings` has a value, or NaN, for each integer variable."""
        model, (problem, variables, _) = host.model, host.get_original_problem()
        fixed_values = np.full(len(variables), np.nan)
        fixed_values[problem.is_integer] = fixings
        fixed_values = np.clip(fixed_values, np.ceil(problem.lower), np.floor(problem.upper))
        primal, dual = model.getPrimalbound(), model.getDualbound()
        with open_copy(model, variables, fixed_values) as copy:
            if not model.isInfinity(abs(primal)):
                gap = np.clip(dual - primal, -abs(primal), abs(primal))
                copy.model.setObjlimit(primal + _MIN_IMPROVEMENT * gap)
            elif dual:
                # The subtree search needs a cutoff, and a solution beyond this is of little use.
                copy.model.setObjlimit(dual + get_objective_sign(model) * _POOR_GAP * abs(dual))
            gap_limit = max(min(model.getParam("limits/gap"), 0.01) / 2, 1e-4)
            copy.model.setParams(
                {
                    "limits/totalnodes": _NODE_LIMIT if model.getNSols() else -1,
                    "limits/gap": gap_limit,
                }
            )
            # Finding the big-M rows takes a tenth of a short solve, and they seldom matter.
            if self._has_rejection:
                enforce_big_m_rows(copy.model)
            copy_host = host.attach_to_copy(copy, settings)
            copy_host.max_seconds = max(_MIN_SECONDS, time_factor * self._root_seconds)
            values = copy.get_best_values() if copy.optimize(copy_host, host.stop_signal) else None
            is_exhausted = copy.model.getStatus() in ("optimal", "gaplimit", "infeasible")
            seconds = copy_host.estimate_seconds()
            node_count = copy.model.getNTotalNodes() + copy_host.searched_nodes
        is_trivial = (
            seconds < _TRIVIAL_FRACTION * copy_host.max_seconds and node_count < _TRIVIAL_NODE_COUNT
        )
        if values is not None and not submit_solution(model, variables, values):
            self._has_rejection = True
        seconds += _SETUP_SECONDS + _SECONDS_PER_ENTRY * problem.matrix.nnz
        return _SideResult(model.getPrimalbound() != primal, is_exhausted, is_trivial, seconds)


def _read_root_lp(
    model: pyscipopt.Model, original: OriginalProblem, graph: ConstraintGraph
) -> RootLp:
    problem, variables, _ = original
    integers = variables[problem.is_integer]
    pointers = wrap_pointers(get_transformed_variables(model, integers).tolist())
    costs = np.fromiter(
        map_function("SCIPgetVarRedcost", c_double, get_handle(model), pointers), float
    )
    keys = hash_names(map_function("SCIPvarGetName", c_char_p, wrap_pointers(integers.tolist())))
    values = read_values(model, LP_SOLUTION, variables)
    return describe_root(
        problem, graph, keys, values, np.where(abs(costs) < model.infinity(), costs, 0)
    )

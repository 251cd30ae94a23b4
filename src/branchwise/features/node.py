"""Kernels that let Python code query SCIP's current node and branch at it."""

import numba
import numpy as np

from branchwise.features.candidate import compute_candidate_features, get_pseudocost_gains
from branchwise.features.tableau import compute_tableau_features
from branchwise.jit import kernel
from branchwise.scip import bindings as c

_VARIABLES = numba.intp[::1]
MIN_GAIN = 1e-6
NO_ITERATION_LIMIT = 2**31 - 1
# Without an incumbent, an infeasible child gains this many times the largest feasible gain.
_INFEASIBLE_FACTOR = 10.0


@kernel(c.POINTER)
def get_candidates(scip: int) -> np.ndarray:
    """Return the `SCIP_VAR*` of each branching candidate."""
    return c.get_branching_candidates(scip)


@kernel(c.POINTER, c.POINTER)
def branch_on_variable(scip: int, variable: int) -> None:
    c.check_return_code(c.branch_on_variable(scip, variable, 0, 0, 0))


@kernel(c.POINTER, _VARIABLES)
def extract_candidate_features(scip: int, variables: np.ndarray) -> np.ndarray:
    return compute_candidate_features(scip, variables)


@kernel(c.POINTER, _VARIABLES)
def extract_tableau_features(scip: int, variables: np.ndarray) -> np.ndarray:
    return compute_tableau_features(scip, variables)


@kernel(c.POINTER, _VARIABLES)
def compute_pseudocost_scores(scip: int, variables: np.ndarray) -> np.ndarray:
    gains = get_pseudocost_gains(scip, variables, c.get_lp_values(variables))
    scores = np.empty(len(variables))
    for k in range(len(scores)):
        scores[k] = max(gains[k, c.DOWN], MIN_GAIN) * max(gains[k, c.UP], MIN_GAIN)
    return scores


@kernel(c.POINTER, _VARIABLES, c.INT)
def compute_strong_branching_gains(
    scip: int, variables: np.ndarray, iteration_limit: int
) -> np.ndarray:
    """Return the finite LP gain of each variable's down and up child, with no side effects."""
    objective = c.get_lp_objective(scip)
    cutoff_gap = c.get_cutoff_bound(scip) - objective
    bounds = np.full((len(variables), 2), objective)
    flags = np.zeros(3, np.int32)
    down_infeasible, up_infeasible, lp_error = flags[0:], flags[1:], flags[2:]
    c.check_return_code(c.start_strong_branching(scip, False))
    for k, variable in enumerate(variables):
        down, up = bounds[k, c.DOWN :].ctypes.data, bounds[k, c.UP :].ctypes.data
        c.check_return_code(
            c.run_strong_branching(
                scip, variable, iteration_limit, True, down, up, 0, 0,
                down_infeasible.ctypes.data, up_infeasible.ctypes.data, 0, 0, lp_error.ctypes.data,
            )
        )  # fmt: skip
        if lp_error[0]:
            bounds[k] = objective
    c.check_return_code(c.end_strong_branching(scip))

    gains = bounds - objective
    max_gain = 0.1 * c.get_infinity(scip)
    if cutoff_gap > max_gain:
        feasible_gains = np.where(gains < max_gain, np.maximum(gains, 1.0), 1.0)
        cutoff_gap = _INFEASIBLE_FACTOR * feasible_gains.max()
    return np.maximum(np.minimum(gains, cutoff_gap), MIN_GAIN)

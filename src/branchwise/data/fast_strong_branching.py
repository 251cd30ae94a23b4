"""Full strong branching by the engine's simplex, with the best candidates scored again by SCIP."""

import numpy as np
from numba import float64, intp

from branchwise.engine.basis import Basis, create_basis
from branchwise.engine.children import (
    CUTOFF_OVERSHOOT,
    MAX_REPAIR_COUNT,
    NO_COLUMN,
    Solver,
    create_solver,
    is_primal_feasible,
    load_node,
    solve_child,
)
from branchwise.engine.lp import BasicSolution, LinearProgram
from branchwise.engine.preparation import add_columns
from branchwise.engine.structs import get_numba_type
from branchwise.features import node
from branchwise.jit import jit_function, kernel
from branchwise.scip import bindings as c
from branchwise.search.bounds import get_cutoff
from branchwise.search.snapshot import is_searchable, take_snapshot

# The possible error of a gain, as a fraction of the cutoff gap. The engine is single precision.
GAIN_TOLERANCE = 1e-3


def compute_full_gains(scip: int, variables: np.ndarray) -> np.ndarray:
    """Return `node.compute_strong_branching_gains` without an iteration limit.

    The candidates that may have the best score get SCIP's gains, so the action and its ties do too.
    """
    gains, errors = _estimate_gains(scip, variables)
    min_best_score = np.maximum(gains - errors, node.MIN_GAIN).prod(axis=1).max()
    is_uncertain = errors.any(axis=1) & ((gains + errors).prod(axis=1) >= min_best_score)
    if is_uncertain.any():
        gains[is_uncertain] = node.compute_strong_branching_gains(
            scip, variables[is_uncertain], node.NO_ITERATION_LIMIT
        )
    return gains


def _estimate_gains(scip: int, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the gains and their possible errors, which are infinite where the engine failed."""
    gains = np.full((len(variables), 2), np.nan)
    cutoff_gap = _get_cutoff_gap(scip)
    if cutoff_gap < np.inf and is_searchable(scip) and (snapshot := take_snapshot(scip)):
        order = snapshot.scip_handles.argsort()
        columns = order[snapshot.scip_handles.searchsorted(variables, sorter=order)]
        gains = _solve_children(snapshot.lp, snapshot.start, columns, get_cutoff(scip))
    errors = np.select([np.isnan(gains), np.isinf(gains)], [np.inf, 0], GAIN_TOLERANCE * cutoff_gap)
    return np.fmax(np.minimum(gains, cutoff_gap), node.MIN_GAIN), errors


@kernel(c.POINTER)
def _get_cutoff_gap(scip: int) -> float:
    """Return infinity without a primal bound, since the engine's precision is relative to this."""
    return (
        c.get_cutoff_gap(scip) if abs(c.get_primal_bound(scip)) < c.get_infinity(scip) else np.inf
    )


@kernel(get_numba_type(LinearProgram), get_numba_type(BasicSolution), intp[::1], float64)
def _solve_children(
    rows: LinearProgram, start: BasicSolution, columns: np.ndarray, cutoff: float
) -> np.ndarray:
    """Return each column's down and up gain: infinite past `cutoff`, and NaN if it is unknown."""
    costs, constant, lower, upper, steps, priorities, tolerances, matrix = rows
    # With no integer columns, the engine tightens no bounds and so solves the same LPs as SCIP.
    steps, matrix = np.zeros(len(steps)), add_columns(matrix, len(costs))
    lp = LinearProgram(costs, constant, lower, upper, steps, priorities, tolerances, matrix)
    basis = create_basis(start.statuses, lower, upper, start.values, start.reduced_costs)
    solver, child_solver = create_solver(lp), create_solver(lp)
    solver.cutoff = child_solver.cutoff = cutoff
    gains = np.full((len(columns), 2), np.nan)
    bound = load_node(solver, basis, np.bool_(False), np.float64(-np.inf))
    for index in range(len(columns) if -np.inf < bound < cutoff else 0):
        for side in range(2):
            gap = CUTOFF_OVERSHOOT * (cutoff - bound)
            child = solve_child(solver, basis, columns[index], side == 1, gap)
            gains[index, side] = _finish_child(child_solver, child.basis, child.bound) - bound
    return gains


@jit_function
def _finish_child(solver: Solver, basis: Basis, bound: float) -> float:
    """Return the LP objective, after pivoting on the violated rows that the simplex left out."""
    for _ in range(MAX_REPAIR_COUNT):
        if bound < solver.cutoff:
            bound = load_node(solver, basis, np.bool_(False), np.float64(-np.inf))
        if bound >= solver.cutoff:
            return np.inf
        if bound == -np.inf:
            break
        if is_primal_feasible(basis):
            return bound
        gap = CUTOFF_OVERSHOOT * (solver.cutoff - bound)
        basis, _, _, bound = solve_child(solver, basis, np.intp(NO_COLUMN), np.bool_(False), gap)
    return np.nan

"""Solving the LP of a node's child, and counting the work that takes."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.basis import SINGULAR, Basis, copy_basis, refine_duals, refresh_basis
from branchwise.engine.dual_simplex import CUTOFF, FEASIBILITY_TOLERANCE, OPTIMAL, run_pivots
from branchwise.engine.lp import BASIC, LinearProgram
from branchwise.engine.propagation import propagate_bound
from branchwise.engine.safe_bound import compute_safe_bound
from branchwise.engine.simplex_state import Simplex, create_simplex, load_basis
from branchwise.engine.structs import Struct, create_struct, get_numba_type
from branchwise.engine.tableau import CHUNK_COUNT
from branchwise.jit import jit_function, without_refcount

NO_COLUMN = -1
MAX_REPAIR_COUNT = 8
"""How often a basis that fails `is_primal_feasible` is solved again."""
_MAX_ROUNDS, _CACHED_SIZE = 8, 300
# Duals are refined if their error could cost this fraction of the cutoff gap.
_DUAL_TOLERANCE = 3e-4
# Safe bounds are slightly below LP objectives, so the simplex continues past the cutoff.
CUTOFF_OVERSHOOT = 1.002


class Solver(Struct):
    """One thread's workspace."""

    lp: LinearProgram
    simplex: Simplex
    spare: Simplex
    """Continues a child that takes over `MAX_UPDATES` pivots, since its sibling needs `simplex`."""
    owned: tuple[Simplex, Simplex]
    """Owns the memory of both, whose own references are not counted."""
    cutoff: float
    work: float
    """An estimate of the seconds spent, from counts of operations, so that it repeats exactly."""


class Child(NamedTuple):
    basis: Basis
    is_optimal: bool
    gain: float
    """The increase of the objective, at most the cutoff gap."""
    bound: float


_SOLVER = get_numba_type(Solver)


@jit_function
def create_solver(lp: LinearProgram) -> Solver:
    solver = create_struct(_SOLVER)
    solver.owned = owned = create_simplex(lp), create_simplex(lp)
    solver.lp, (solver.simplex, solver.spare) = lp, without_refcount(owned)
    return solver


@jit_function
def load_node(solver: Solver, basis: Basis, is_spare: bool, bound: float) -> float:
    """Refresh and load `basis`. Return its safe bound, which is -inf if it can't be loaded.

    `bound` is the one last computed for `basis`, or -inf to compute it again.
    """
    lp, simplex = solver.lp, solver.spare if is_spare else solver.simplex
    inversion_count = refresh_basis(lp, basis)
    if inversion_count == SINGULAR:
        return -np.inf
    size, cutoff = len(basis.inverse.rows), solver.cutoff
    dense_work = (1e-9 + 3e-11 * size * inversion_count) * size * size * _get_cache_factor(size)
    solver.work += 4e-6 + 2e-8 * len(lp.lower) + 2e-7 * size + dense_work
    is_stale = bound == -np.inf
    if refine_duals(basis, 0.0 if is_stale else _DUAL_TOLERANCE * (cutoff - bound)) or is_stale:
        bound = compute_safe_bound(lp, basis.reduced_costs, basis.lower, basis.upper, cutoff)
    return bound if bound >= cutoff or load_basis(simplex, lp, basis) else -np.inf


@jit_function
def solve_child(solver: Solver, parent: Basis, column: int, is_up: bool, gap: float) -> Child:
    """Branch on `column` of the loaded `parent`, and pivot until optimal or `gap` is gained."""
    lp, basis, cutoff = solver.lp, copy_basis(parent), solver.cutoff
    if column != NO_COLUMN:
        (basis.lower if is_up else basis.upper)[column] = np.floor(parent.values[column]) + is_up
        if not propagate_bound(lp, basis, column, is_up):
            return Child(basis, False, gap, np.inf)
    gain, bound, remaining_gap, status = 0.0, -np.inf, gap, CUTOFF
    for round_index in range(_MAX_ROUNDS):
        simplex = solver.spare if round_index else solver.simplex
        status, round_gain, pivot_count = run_pivots(simplex, lp, parent, basis, remaining_gap)
        solver.work += _estimate_work(simplex, len(parent.inverse.rows), pivot_count)
        gain += round_gain
        bound = compute_safe_bound(lp, basis.reduced_costs, basis.lower, basis.upper, cutoff)
        if status == OPTIMAL or bound >= cutoff:
            break
        _clear_basic_duals(lp, basis)
        loaded_bound = load_node(solver, basis, np.bool_(True), np.float64(-np.inf))
        bound = max(bound, loaded_bound)
        if not -np.inf < loaded_bound < cutoff:
            break
        parent, basis = basis, copy_basis(basis)
        remaining_gap = CUTOFF_OVERSHOOT * (cutoff - loaded_bound) + (CUTOFF_OVERSHOOT - 1) * gap
    return Child(basis, status == OPTIMAL, min(gain, gap), bound)


@jit_function
def is_primal_feasible(basis: Basis) -> bool:
    """The simplex ignores rows with much slack, so its result can violate one."""
    lower, upper, values, violation_count = basis.lower, basis.upper, basis.values, 0
    for j in range(len(values)):
        violation = max(lower[j] - values[j], values[j] - upper[j])
        violation_count += violation > 2 * FEASIBILITY_TOLERANCE
    return violation_count == 0


@jit_function
def _clear_basic_duals(lp: LinearProgram, basis: Basis) -> None:
    """Undo the last, partial step of a cutoff that the safe bound did not confirm."""
    statuses, reduced_costs = basis.statuses, basis.reduced_costs
    for i in range(len(lp.costs), len(statuses)):
        reduced_costs[i] *= statuses[i] != BASIC
    compute_safe_bound(lp, reduced_costs, basis.lower, basis.upper, np.float64(np.inf))


@jit_function
def _estimate_work(simplex: Simplex, size: int, pivot_count: int) -> float:
    chunk_count = simplex.row.sizes[CHUNK_COUNT] + simplex.column.sizes[CHUNK_COUNT]
    dense_work = 1e-10 * size * (size + 5 * pivot_count) * _get_cache_factor(size)
    pivot_work = 4e-7 + 2.5e-9 * chunk_count + dense_work
    return 2e-6 + 1e-8 * len(simplex.row.positions) + pivot_count * pivot_work


@jit_function
def _get_cache_factor(size: int) -> float:
    """An inverse that outgrows the processor's caches is slower for each entry."""
    return max(1.0, size / _CACHED_SIZE)

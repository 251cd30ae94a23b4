"""The dual simplex method with steepest edge pricing, in single precision."""

import numpy as np

from branchwise.engine import simplex_state as s
from branchwise.engine.basis import Basis
from branchwise.engine.lp import BASIC, LinearProgram
from branchwise.engine.simd import find_positive_maximum, pad_width
from branchwise.engine.simplex_state import Simplex
from branchwise.engine.structs import FloatMatrix, Floats
from branchwise.engine.tableau import (
    ABSENT,
    CHUNK_COUNT,
    END,
    MAX_UPDATES,
    OFFSET,
    Axis,
    compute_vector,
    expand_vector,
    expand_vectors,
    multiply_by_row,
    store_update,
    truncate_axis,
)
from branchwise.jit import jit_function

OPTIMAL, CUTOFF, PIVOT_LIMIT = range(3)
FEASIBILITY_TOLERANCE = np.float32(4e-4)
_PIVOT_TOLERANCE = np.float32(1e-3)
# The recurrence can cancel a weight's digits, so one pivot lowers it to no less than this.
_MIN_WEIGHT_RATIO = np.float32(0.01)
_ZERO, _ONE, _TWO, _INFINITY = map(np.float32, (0, 1, 2, np.inf))


@jit_function
def run_pivots(
    simplex: Simplex, lp: LinearProgram, parent: Basis, child: Basis, cutoff_gap: float
) -> tuple[int, float, int]:
    """Pivot `child`, a copy of the loaded `parent` with tighter bounds, up to `MAX_UPDATES` times.

    Return the status, the objective gain up to `cutoff_gap`, and the pivot count.
    """
    row, column, terms, state, pairs = simplex
    row_end, row_chunks = row.sizes[END], row.sizes[CHUNK_COUNT]
    column_end, column_chunks = column.sizes[END], column.sizes[CHUNK_COUNT]
    tie, size = s.load_child(simplex, parent, child, cutoff_gap), len(parent.inverse.rows)
    statuses, lower, upper, values = child.statuses, child.lower, child.upper, child.values
    matrix, transposed = parent.inverse.matrix[:size], parent.transposed[:size]
    width = min(pad_width(size + MAX_UPDATES), row.updates.shape[1])
    status, gain, count, leaving = PIVOT_LIMIT, 0.0, 0, ABSENT
    while count < MAX_UPDATES:
        r = _select_leaving(state, column.sizes[END])
        if r < 0:
            status = OPTIMAL
            break
        leaving, sign = column.variables[r], _ONE
        change = state[s.MIN_CHANGE, r] - state[s.CHANGE, r]
        if change < 0:
            sign, change = -_ONE, state[s.MAX_CHANGE, r] - state[s.CHANGE, r]
        compute_vector(row, column, lp.matrix, matrix, count, leaving, np.float64(1), terms)
        expand_vector(row)
        q = _select_entering(state, row.vector, row.sizes[END], sign, tie)
        step = _TWO / abs(change)
        if q >= 0:
            cost = max(state[s.COST, q] * state[s.DIRECTION, q], _ZERO)
            step = min(step, cost / abs(row.vector[q]))
        squared_norm = _update_duals(state, row, sign * step)
        gain += step * abs(change)
        if q < 0 or not gain < 1:
            status = CUTOFF
            break

        entering, pivot = row.variables[q], row.vector[q]
        store_update(row, count, -_ONE / pivot, width)
        compute_vector(column, row, lp.matrix, transposed, count, entering, np.float64(-1), terms)
        store_update(column, count, _ONE, width)
        multiply_by_row(state[s.PRODUCT], column, row, transposed, count, terms)
        expand_vectors(column, state[s.PRODUCT], pairs)
        weight = squared_norm / (pivot * pivot)
        _update_primals(state, column, change / pivot, weight, _TWO / pivot)
        statuses[leaving], statuses[entering] = sign, BASIC
        state[s.MIN_CHANGE, r], state[s.MAX_CHANGE, r] = -_INFINITY, _INFINITY
        state[s.COST, q] = state[s.DIRECTION, q] = 0
        q, r = row.positions[leaving], column.positions[entering]
        if q != ABSENT:
            state[s.DIRECTION, q] = sign * (lower[leaving] < upper[leaving])
        if r != ABSENT:
            state[s.MIN_CHANGE, r] = lower[entering] - values[entering]
            state[s.MAX_CHANGE, r], state[s.WEIGHT, r] = upper[entering] - values[entering], weight
        count += 1

    s.store_child(simplex, parent, child, count, cutoff_gap)
    reduced_costs = child.reduced_costs
    for q in range(row.sizes[OFFSET], row.sizes[END]):
        i = row.variables[q]
        reduced_costs[i] *= statuses[i] != BASIC or (status == CUTOFF and i == leaving)
    truncate_axis(row, row_end, row_chunks)
    truncate_axis(column, column_end, column_chunks)
    return status, cutoff_gap * (gain if gain < 1 else 1), count


@jit_function
def _select_leaving(state: FloatMatrix, count: int) -> int:
    """Return the position of the infeasible variable with the steepest edge, or -1."""
    scores, changes, weights = state[s.SCORE], state[s.CHANGE], state[s.WEIGHT]
    min_changes, max_changes = state[s.MIN_CHANGE], state[s.MAX_CHANGE]
    for i in range(count):
        violation = max(min_changes[i] - changes[i], changes[i] - max_changes[i])
        score = violation * violation / weights[i]
        scores[i] = score if violation > FEASIBILITY_TOLERANCE else _ZERO
    return find_positive_maximum(scores, count)


@jit_function
def _select_entering(state: FloatMatrix, row: Floats, count: int, sign: float, tie: float) -> int:
    """Return the ratio test's position, or -1. Among costs within `tie`, large pivots win."""
    scores, costs, directions = state[s.SCORE], state[s.COST], state[s.DIRECTION]
    for q in range(count):
        pivot = sign * row[q] * directions[q]
        inverse_ratio = pivot / (max(costs[q] * directions[q], _ZERO) + tie)
        scores[q] = inverse_ratio if pivot > _PIVOT_TOLERANCE else _ZERO
    return find_positive_maximum(scores, count)


@jit_function
def _update_duals(state: FloatMatrix, row: Axis, step: float) -> np.float32:
    """Return the squared norm of the inverse's row."""
    vector, costs, dual_changes = row.vector, state[s.COST], state[s.DUAL_CHANGE]
    for q in range(row.sizes[END]):
        costs[q] -= step * vector[q]
    squared_norm = s.MIN_WEIGHT
    for q in range(np.uintp(row.sizes[OFFSET]), np.uintp(row.sizes[END])):
        dual_changes[q] -= step * vector[q]
        squared_norm += vector[q] * vector[q]
    return squared_norm


@jit_function
def _update_primals(
    state: FloatMatrix, column: Axis, step: float, weight: float, factor: float
) -> None:
    """Move the basic variables, and update their weights by Forrest and Goldfarb's recurrence."""
    vector, changes = column.vector, state[s.CHANGE]
    weights, products = state[s.WEIGHT], state[s.PRODUCT]
    for i in range(column.sizes[END]):
        changes[i] += step * vector[i]
        term = vector[i] * (weight * vector[i] - factor * products[i])
        weights[i] = max(weights[i] + term, s.MIN_WEIGHT + _MIN_WEIGHT_RATIO * weights[i])

"""The simplex's workspace: one loaded basis, from which any number of children are solved."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.basis import Basis, set_inverse
from branchwise.engine.inverse import MAX_KERNEL_SIZE, Inverse
from branchwise.engine.lp import BASIC, LinearProgram
from branchwise.engine.simd import BLOCK_WIDTH, add_combination, compute_dot_product
from branchwise.engine.structs import FloatMatrix, Floats, Indices
from branchwise.engine.tableau import (
    ABSENT,
    CHUNK_COUNT,
    END,
    MAX_UPDATES,
    OFFSET,
    Axis,
    Terms,
    add_slot,
    copy_updates,
    create_axis,
    select_terms,
)
from branchwise.jit import jit_function

MIN_WEIGHT = np.float32(1e-4)
# A row with more slack seldom binds in a child. If it does, that child's children restore it.
_MAX_SLACK = 0.75
# Reduced costs count as tied within this fraction of their mean.
_TIE_FRACTION, _MIN_TIE_TOLERANCE = 1e-5, 1e-12
(
    # Along a tableau column, relative to the loaded basis's values.
    MIN_CHANGE, MAX_CHANGE, CHANGE, WEIGHT,
    # Along a tableau row, in units of the cutoff gap.
    COST, DUAL_CHANGE, DIRECTION,
    SCORE, PRODUCT,
) = range(9)  # fmt: skip
"""The rows of `Simplex.state`."""


class Simplex(NamedTuple):
    row: Axis
    column: Axis
    terms: Terms
    state: FloatMatrix
    pairs: Floats


@jit_function
def create_simplex(lp: LinearProgram) -> Simplex:
    size, max_kernel_size = len(lp.lower), min(len(lp.costs), len(lp.row_tolerances))
    terms = Terms(
        np.empty(size, np.intp), np.empty(size, np.float32),
        np.arange(np.intp(0), np.intp(MAX_UPDATES)), np.empty(MAX_UPDATES, np.float32),
    )  # fmt: skip
    row, column = create_axis(lp.matrix, max_kernel_size), create_axis(lp.matrix, max_kernel_size)
    state = np.empty((PRODUCT + 1, size + MAX_UPDATES + BLOCK_WIDTH), np.float32)
    return Simplex(row, column, terms, state, np.empty(2 * state.shape[1], np.float32))


@jit_function
def load_basis(simplex: Simplex, lp: LinearProgram, basis: Basis) -> bool:
    """Load a refreshed `basis`, and return whether it fits."""
    row, column, inverse = simplex.row, simplex.column, basis.inverse
    if len(inverse.rows) > MAX_KERNEL_SIZE:
        return False
    statuses, lower, upper, values = basis.statuses, basis.lower, basis.upper, basis.values
    for j in range(len(values)):
        row.positions[j] = column.positions[j] = ABSENT
    count = np.uintp(0)
    for j in range(len(lp.costs)):
        row.variables[count] = j
        count += np.uintp(lower[j] < upper[j])
    _load_axis(row, lp, np.intp(count), inverse.rows, np.float64(1))
    count = np.uintp(0)
    for i in range(np.uintp(len(lp.costs)), np.uintp(len(values))):
        column.variables[count] = i
        is_near = min(values[i] - lower[i], upper[i] - values[i]) < _MAX_SLACK
        count += np.uintp(is_near & ((lower[i] < upper[i]) | (statuses[i] == BASIC)))
    _load_axis(column, lp, np.intp(count), inverse.columns, np.float64(-1))
    _compute_weights(simplex, lp, basis)
    return True


@jit_function
def load_child(simplex: Simplex, parent: Basis, child: Basis, cutoff_gap: float) -> np.float32:
    """Set `simplex.state`, and return the difference of reduced costs within which they tie."""
    row, column, state = simplex.row, simplex.column, simplex.state
    statuses, lower, upper, values = child.statuses, child.lower, child.upper, child.values
    end, reduced_costs, weights = column.sizes[END], child.reduced_costs, parent.weights
    for i in range(end):
        j = np.uintp(column.variables[i])
        margin = 0.0 if statuses[j] == BASIC else np.inf
        state[MIN_CHANGE, i] = lower[j] - values[j] - margin
        state[MAX_CHANGE, i] = upper[j] - values[j] + margin
        state[WEIGHT, i] = weights[j]
    for i in range(end + MAX_UPDATES):
        state[CHANGE, i] = 0
    end, total = row.sizes[END], 0.0
    for q in range(end + MAX_UPDATES):
        state[COST, q] = state[DUAL_CHANGE, q] = state[DIRECTION, q] = 0
    for q in range(end):
        j = np.uintp(row.variables[q])
        state[COST, q] = cost = reduced_costs[j] * abs(statuses[j]) / cutoff_gap
        state[DIRECTION, q] = statuses[j] * (lower[j] < upper[j])
        total += min(abs(cost), 1.0)
    return np.float32(_TIE_FRACTION * total / max(end, 1) + _MIN_TIE_TOLERANCE)


@jit_function
def store_child(
    simplex: Simplex, parent: Basis, child: Basis, pivot_count: int, cutoff_gap: float
) -> None:
    """Store the kernel's values, duals and updates, and the rows' weights."""
    row, column, state = simplex.row, simplex.column, simplex.state
    values, reduced_costs, weights = child.values, child.reduced_costs, child.weights
    for i in range(column.sizes[OFFSET]):
        weights[np.uintp(column.variables[i])] = state[WEIGHT, i]
    for i in range(column.sizes[OFFSET], column.sizes[END]):
        values[column.variables[i]] += state[CHANGE, i]
    for q in range(row.sizes[OFFSET], row.sizes[END]):
        reduced_costs[row.variables[q]] += cutoff_gap * state[DUAL_CHANGE, q]
    columns, left = copy_updates(column, pivot_count)
    rows, right = copy_updates(row, pivot_count)
    set_inverse(child, Inverse(columns, rows, parent.owned_inverse.matrix, left, right))


@jit_function
def _load_axis(axis: Axis, lp: LinearProgram, count: int, slots: Indices, sign: float) -> None:
    for position in range(count):
        axis.positions[np.uintp(axis.variables[position])] = position
    axis.sizes[OFFSET], axis.sizes[END], axis.sizes[CHUNK_COUNT] = count, count, 0
    for slot in range(len(slots)):
        add_slot(axis, lp.matrix, slots[slot], sign)


@jit_function
def _compute_weights(simplex: Simplex, lp: LinearProgram, basis: Basis) -> None:
    """Set the weights of the basic columns, and those of the loaded rows that have none."""
    column, terms, (columns, _, matrix, _, _) = simplex.column, simplex.terms, basis.inverse
    weights, statuses = basis.weights, basis.statuses
    vector, width = simplex.state[PRODUCT], matrix.shape[1]
    for slot in range(len(columns)):
        weights[columns[slot]] = compute_dot_product(matrix[slot], matrix[slot], width) + MIN_WEIGHT
    for position in range(column.sizes[OFFSET]):
        i = column.variables[position]
        if weights[i] == 0:
            count = select_terms(terms, column, lp.matrix, i, np.float64(1)) * (
                statuses[i] == BASIC
            )
            for k in range(width):
                vector[k] = 0
            add_combination(vector, width, matrix, terms.slots[:count], terms.coefficients)
            weights[i] = 1 + compute_dot_product(vector, vector, width)

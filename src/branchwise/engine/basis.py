"""A basic solution within the bounds of one node."""

import numpy as np

from branchwise.engine.inverse import Inverse, apply_updates, invert_kernel
from branchwise.engine.lp import AT_LOWER, BASIC, LinearProgram, add_multiple
from branchwise.engine.simd import add_combination, transpose_rows
from branchwise.engine.structs import (
    Bytes,
    FloatMatrix,
    Floats,
    Indices,
    RealMatrix,
    Reals,
    Struct,
    create_struct,
    get_numba_type,
)
from branchwise.jit import jit_function, without_refcount

SINGULAR = -1
# A larger residual shows that the updates have made the inverse inaccurate.
_MAX_RESIDUAL = 2e-4
_MIN_RESIDUAL = 1e-15
_BUFFER_ROWS = 5


class Basis(Struct):
    """Each array is by variable. The reduced cost of a row's activity is the row's dual value.

    Counting references to the arrays would take a tenth of a small node's time, so they are valid
    only while the basis is alive. The last three fields own their memory.
    """

    statuses: Bytes
    lower: Reals
    upper: Reals
    values: Reals
    reduced_costs: Reals
    weights: Floats
    """For steepest edge pricing: the squared norm of a row of the inverse, or 0 if unknown."""
    inverse: Inverse
    has_inverse: bool
    transposed: FloatMatrix
    """The transposed inverse, which `refresh_basis` sets."""
    buffer: RealMatrix
    owned_inverse: Inverse
    owned_transposed: FloatMatrix


_BASIS = get_numba_type(Basis)


@jit_function
def create_basis(
    statuses: Bytes, lower: Reals, upper: Reals, values: Reals, reduced_costs: Reals
) -> Basis:
    """Return a basis with copies of the arguments, and no inverse."""
    basis, size = create_struct(_BASIS), len(lower)
    basis.buffer = np.empty((_BUFFER_ROWS, size))
    buffer = without_refcount(basis.buffer)
    basis.lower, basis.upper, basis.values = buffer[0], buffer[1], buffer[2]
    basis.reduced_costs, rest = buffer[3], buffer[4]
    basis.weights = weights = rest.view(np.float32)[:size]
    basis.statuses = new_statuses = rest.view(np.int8)[4 * size : 5 * size]
    for row, source in enumerate((lower, upper, values, reduced_costs)):
        for j in range(size):
            buffer[row, j] = source[j]
    for j in range(size):
        weights[j], new_statuses[j] = 0, statuses[j]
    return basis


@jit_function
def set_inverse(basis: Basis, inverse: Inverse) -> None:
    basis.owned_inverse, basis.inverse = inverse, without_refcount(inverse)
    basis.has_inverse = True


@jit_function
def copy_basis(basis: Basis) -> Basis:
    return create_basis(basis.statuses, basis.lower, basis.upper, basis.values, basis.reduced_costs)


@jit_function
def count_bytes(basis: Basis) -> int:
    _, _, matrix, left, right = basis.inverse
    return 4 * (matrix.size + left.size + right.size) + basis.buffer.nbytes


@jit_function
def refresh_basis(lp: LinearProgram, basis: Basis) -> int:
    """Apply the pending updates and refine the values. Return the inversion count or `SINGULAR`."""
    is_fresh = False
    while True:
        if basis.has_inverse:
            inverse = apply_updates(basis.inverse, basis.statuses)
        else:
            inverse, is_fresh = invert_kernel(lp.matrix, basis.statuses, len(lp.costs))
            if not is_fresh:
                return SINGULAR
        set_inverse(basis, inverse)
        slots = np.arange(np.intp(0), len(inverse.columns))
        basis.owned_transposed = transposed = transpose_rows(inverse.matrix, slots)
        basis.transposed = without_refcount(transposed)
        basis.has_inverse = refine_values(lp, basis) < _MAX_RESIDUAL or is_fresh
        if basis.has_inverse:
            return int(is_fresh)


@jit_function
def refine_duals(basis: Basis, tolerance: float) -> bool:
    """Correct the duals if the basic columns' reduced costs sum to more than `tolerance`.

    Return whether they did. The columns' reduced costs are then stale.
    """
    (columns, rows, matrix, _, _), reduced_costs = basis.inverse, basis.reduced_costs
    residuals, total = np.empty(len(columns), np.float32), 0.0
    for slot in range(len(columns)):
        j = columns[slot]
        residuals[slot] = reduced_costs[j]
        total += abs(reduced_costs[j]) * max(basis.upper[j] - basis.lower[j], 1.0)
    if total <= tolerance:
        return False
    _add_correction(reduced_costs, rows, matrix, residuals)
    return True


@jit_function
def refine_values(lp: LinearProgram, basis: Basis) -> float:
    """Correct the basic columns by one step of iterative refinement, and return the residual."""
    statuses, lower, upper, values = basis.statuses, basis.lower, basis.upper, basis.values
    inverse, column_count, max_residual = basis.inverse, len(lp.costs), 0.0
    for row in range(column_count, len(values)):
        values[row] = 0
    for j in range(column_count):
        if statuses[j] != BASIC:
            values[j] = lower[j] if statuses[j] == AT_LOWER else upper[j]
        if values[j] != 0:
            add_multiple(values, values[j], lp.matrix, j)
    residuals = np.empty(len(inverse.rows), np.float32)
    for slot, row in enumerate(inverse.rows):
        side = lower[row] if statuses[row] == AT_LOWER else upper[row]
        residuals[slot], values[row] = side - values[row], side
        max_residual = max(max_residual, abs(residuals[slot]))
    _add_correction(values, inverse.columns, basis.transposed, residuals)
    return max_residual


@jit_function
def _add_correction(
    target: Reals, variables: Indices, matrix: FloatMatrix, residuals: np.ndarray
) -> None:
    """Add `residuals @ matrix` to `target[variables]`. This overwrites `residuals`."""
    correction, slots = np.zeros(matrix.shape[1], np.float32), np.empty(len(residuals), np.intp)
    count = np.uintp(0)
    for slot in range(len(residuals)):
        slots[count], residuals[count] = slot, residuals[slot]
        count += np.uintp(abs(residuals[slot]) > _MIN_RESIDUAL)
    add_combination(correction, len(correction), matrix, slots[:count], residuals)
    for slot in range(len(variables)):
        target[variables[slot]] += correction[slot]

"""The dense inverse of a basis's kernel: its tight rows, restricted to its basic columns.

Pivots are pending rank-1 updates. Half of all children are pruned, so their updates are never
applied, and siblings share the matrix.
"""

from typing import NamedTuple

import numpy as np

from branchwise.engine.lp import BASIC, SparseMatrix, get_entry_range
from branchwise.engine.simd import (
    add_combination,
    add_product,
    allocate_matrix,
    allocate_zeros,
    find_positive_maximum,
)
from branchwise.engine.structs import Bytes, FloatMatrix, Indices
from branchwise.jit import jit_function, without_refcount

MAX_KERNEL_SIZE = 1500
"""Above this many basic columns, a sparse factorization is faster."""
_SINGULARITY_TOLERANCE = 1e-5
_PIVOTS_PER_PRODUCT = 32


class Inverse(NamedTuple):
    """∂ `columns` / ∂ `rows` is `matrix + left.T @ right`, where `matrix` is 0 outside its shape.

    With pending updates, both lists also hold variables that the kernel has lost.
    """

    columns: Indices
    rows: Indices
    matrix: FloatMatrix
    left: FloatMatrix
    right: FloatMatrix


@jit_function
def create_inverse(columns: Indices, rows: Indices, matrix: FloatMatrix) -> Inverse:
    return Inverse(columns, rows, matrix, matrix[:0], matrix[:0])


@jit_function
def apply_updates(inverse: Inverse, statuses: Bytes) -> Inverse:
    """Return an inverse with no pending updates, of only the kernel's variables."""
    columns, column_slots = _select_slots(inverse.columns, statuses, np.bool_(True))
    rows, row_slots = _select_slots(inverse.rows, statuses, np.bool_(False))
    matrix = _select_submatrix(inverse.matrix, column_slots, row_slots)
    left = _select_columns(inverse.left, column_slots)
    add_product(matrix, left, _select_columns(inverse.right, row_slots), len(inverse.left))
    return create_inverse(columns, rows, matrix)


@jit_function
def invert_kernel(
    lp_matrix: SparseMatrix, statuses: Bytes, column_count: int
) -> tuple[Inverse, bool]:
    """Return the inverse by Gauss-Jordan exchanges, and whether the kernel is nonsingular."""
    variables = np.arange(np.intp(0), len(statuses))
    columns, _ = _select_slots(variables[:column_count], statuses, np.bool_(True))
    rows, _ = _select_slots(variables[column_count:], statuses, np.bool_(False))
    is_square = len(columns) == len(rows) and len(rows) <= MAX_KERNEL_SIZE
    size = len(rows) * is_square
    matrix, slots = allocate_zeros(size, size), np.full(len(statuses), -1)
    for q in range(size):
        slots[columns[q]] = q
    for i in range(size):
        start, end = get_entry_range(lp_matrix, rows[i])
        for entry in range(start, end):
            slot = slots[lp_matrix.indices[entry]]
            if slot >= 0:
                matrix[i, slot] += lp_matrix.values[entry]
    is_nonsingular = is_square and _exchange_all(matrix, rows, columns)
    return create_inverse(rows, columns, matrix), is_nonsingular


@jit_function
def _exchange_all(matrix: FloatMatrix, dependent: Indices, independent: Indices) -> bool:
    """Turn ∂ `dependent` / ∂ `independent` into its inverse, and swap the variables to match."""
    size, width, count = len(dependent), matrix.shape[1], np.intp(_PIVOTS_PER_PRODUCT)
    left, right = allocate_matrix(count, size), allocate_matrix(count, size)
    scores, factors = np.empty(size, np.float32), np.empty(count, np.float32)
    indices, is_exchanged = np.arange(np.intp(0), count), np.zeros(size, np.float32)
    for q in range(size):
        k = q % count
        column, row = left[k], right[k]
        for i in range(width):
            column[i] = matrix[i, q] if i < size else 0
        for i in range(k):
            factors[i] = right[i, q]
        add_combination(column, width, left, indices[:k], factors)
        for i in range(size):
            scores[i] = 0 if is_exchanged[i] else abs(column[i])
        r = find_positive_maximum(scores, size)
        if r < 0 or not scores[r] > _SINGULARITY_TOLERANCE:
            return False
        for j in range(width):
            row[j] = matrix[r, j]
        for i in range(k):
            factors[i] = left[i, r]
        add_combination(row, width, right, indices[:k], factors)
        factor = np.float32(-1) / row[q]
        column[r] += 1
        row[q] -= 1
        for j in range(width):
            row[j] *= factor
        dependent[r], independent[q], is_exchanged[r] = independent[q], dependent[r], 1
        if k == count - 1 or q == size - 1:
            add_product(matrix, left, right, k + 1)
    return True


@jit_function
def _select_slots(variables: Indices, statuses: Bytes, is_basic: bool) -> tuple[Indices, Indices]:
    """Return the basic or the nonbasic ones of `variables`, and their indices in it.

    The last ones replace the removed ones, so that most keep their index.
    """
    buffer, count = np.empty(2 * len(variables), np.intp), len(variables)
    selected, slots = buffer[:count], buffer[count:]
    for slot in range(count - 1, -1, -1):
        selected[slot], slots[slot] = variables[slot], slot
        if (statuses[variables[slot]] == BASIC) != is_basic:
            count -= 1
            selected[slot], slots[slot] = selected[count], slots[count]
    return selected[:count], slots[:count]


@jit_function
def _select_submatrix(matrix: FloatMatrix, rows: Indices, columns: Indices) -> FloatMatrix:
    """An index outside `matrix` selects zeros."""
    owner, width = allocate_matrix(len(rows), len(columns)), min(len(columns), matrix.shape[1])
    result, moved, moved_count = without_refcount(owner), np.empty(width, np.uintp), 0
    for q in range(width):
        moved[moved_count] = q
        moved_count += columns[q] != q
    for i in range(len(result)):
        is_old = i < len(rows) and rows[i] < len(matrix)
        r = rows[i] if is_old else 0
        for q in range(width * is_old):
            result[i, q] = matrix[r, q]
        for q in range(np.uintp(width * is_old), np.uintp(result.shape[1])):
            result[i, q] = 0
        for k in range(moved_count * is_old):
            source = np.uintp(columns[moved[k]])
            result[i, moved[k]] = matrix[r, source] if source < matrix.shape[1] else 0
    return owner


@jit_function
def _select_columns(matrix: FloatMatrix, columns: Indices) -> FloatMatrix:
    result = allocate_matrix(len(matrix), len(columns))
    for k in range(len(matrix)):
        for q in range(len(columns)):
            result[k, q] = matrix[k, np.uintp(columns[q])]
        for q in range(len(columns), result.shape[1]):
            result[k, q] = 0
    return result

"""Rows and columns of the simplex tableau, from the kernel's inverse and the sparse matrix.

The two are symmetric. A tableau row holds the LP's unfixed columns and then the kernel's rows. A
tableau column holds the LP's nearly tight rows and then the kernel's columns. In both, the second
part combines a few vectors of the inverse, and the first part is its product with the matrix.
"""

from typing import NamedTuple

import numpy as np

from branchwise.engine.inverse import MAX_KERNEL_SIZE
from branchwise.engine.lp import SparseMatrix, get_entry_range
from branchwise.engine.simd import (
    BLOCK_WIDTH,
    add_combination,
    add_pair,
    allocate_matrix,
    compute_dot_product,
    pad_width,
)
from branchwise.engine.structs import FloatMatrix, Floats, Indices, ShortIndices
from branchwise.jit import jit_function

MAX_UPDATES = 96
CHUNK_SIZE = 4
OFFSET, END, CHUNK_COUNT = range(3)
"""The indices of `Axis.sizes`."""
ABSENT = -1


_NEGLIGIBLE = np.float32(1e-5)


class Terms(NamedTuple):
    """A workspace for the terms of a linear combination."""

    slots: Indices
    coefficients: Floats
    update_indices: Indices
    update_factors: Floats


class Axis(NamedTuple):
    """The variables along a tableau row or column. Those from `sizes[OFFSET]` on have slots."""

    variables: Indices
    positions: Indices
    """The index of each variable in `variables`, or `ABSENT`."""
    sizes: Indices
    vector: Floats
    """The tableau row or column that was computed last."""
    updates: FloatMatrix
    chunk_slots: ShortIndices
    """The matrix entries between the two parts, in padded chunks, so that one loop covers all."""
    chunk_positions: ShortIndices
    chunk_values: Floats


@jit_function
def create_axis(matrix: SparseMatrix, max_kernel_size: int) -> Axis:
    variable_count = len(matrix.starts) - 1
    slot_count = min(max_kernel_size, MAX_KERNEL_SIZE) + MAX_UPDATES
    # The matrix holds each entry twice.
    chunk_count = len(matrix.indices) // (2 * CHUNK_SIZE) + slot_count + 1
    entry_count = CHUNK_SIZE * chunk_count
    return Axis(
        np.empty(variable_count, np.intp), np.empty(variable_count, np.intp),
        np.zeros(3, np.intp), np.zeros(variable_count + 2 * BLOCK_WIDTH, np.float32),
        allocate_matrix(np.intp(MAX_UPDATES), slot_count), np.empty(chunk_count, np.uint32),
        np.empty(entry_count, np.uint32), np.empty(entry_count, np.float32),
    )  # fmt: skip


@jit_function
def add_slot(axis: Axis, matrix: SparseMatrix, variable: int, sign: float) -> None:
    """Append `variable` to `axis`. `sign` is 1 for a tableau row and -1 for a column."""
    positions, sizes = axis.positions, axis.sizes
    chunk_positions, chunk_values = axis.chunk_positions, axis.chunk_values
    axis.variables[sizes[END]], positions[variable] = variable, sizes[END]
    count, (start, end) = (
        np.uintp(CHUNK_SIZE * sizes[CHUNK_COUNT]),
        get_entry_range(matrix, variable),
    )
    for entry in range(start, end):
        position = positions[matrix.indices[entry]]
        chunk_positions[count], chunk_values[count] = position, -sign * matrix.values[entry]
        count += np.uintp(position != ABSENT)
    chunk_count = (np.intp(count) + CHUNK_SIZE - 1) // CHUNK_SIZE
    for k in range(np.intp(count), CHUNK_SIZE * chunk_count):
        chunk_positions[k], chunk_values[k] = (sizes[END] + k) % sizes[OFFSET], 0
    for chunk in range(sizes[CHUNK_COUNT], chunk_count):
        axis.chunk_slots[chunk] = sizes[END] - sizes[OFFSET]
    sizes[END], sizes[CHUNK_COUNT] = sizes[END] + 1, chunk_count


@jit_function
def select_terms(
    terms: Terms, axis: Axis, matrix: SparseMatrix, variable: int, factor: float
) -> int:
    """Set `terms` to `factor` times the entries of `variable` in the slots of `axis`."""
    (start, end), positions, offset = (
        get_entry_range(matrix, variable),
        axis.positions,
        axis.sizes[OFFSET],
    )
    count = np.uintp(0)
    for entry in range(start, end):
        slot = positions[matrix.indices[entry]] - offset
        terms.slots[count], terms.coefficients[count] = slot, factor * matrix.values[entry]
        count += np.uintp(slot >= 0)
    return int(np.intp(count))


@jit_function
def compute_vector(
    axis: Axis,
    other: Axis,
    matrix: SparseMatrix,
    inverse: FloatMatrix,
    update_count: int,
    variable: int,
    sign: float,
    terms: Terms,
) -> None:
    """Set the slots of `axis.vector` for the tableau row or column of `variable`."""
    slots, coefficients, update_indices, factors = terms
    slot = other.positions[variable] - other.sizes[OFFSET]
    slots[0], coefficients[0], count, has_slot = slot, 1, 1, slot >= 0
    if not has_slot:
        if axis.positions[variable] == ABSENT:
            add_slot(axis, matrix, variable, sign)
        count = select_terms(terms, other, matrix, variable, sign)

    other_updates, old_count = other.updates, 0
    for k in range(update_count):
        factors[k] = 0
    for term in range(count):
        slot, coefficient = slots[term], coefficients[term]
        for k in range(update_count):
            factors[k] += coefficient * other_updates[k, np.uintp(slot)]
        slots[old_count], coefficients[old_count] = slot, coefficient
        old_count += slot < len(inverse)

    vector, offset = axis.vector, axis.sizes[OFFSET]
    tail, width = vector[offset:], pad_width(axis.sizes[END] - offset)
    for k in range(offset + width):
        vector[k] = 0
    if not has_slot:
        vector[axis.positions[variable]] = -sign
    add_combination(tail, inverse.shape[1], inverse, slots[:old_count], coefficients)
    add_combination(tail, width, axis.updates, update_indices[:update_count], factors)


@jit_function
def multiply_by_row(
    target: Floats,
    column: Axis,
    row: Axis,
    transposed: FloatMatrix,
    update_count: int,
    terms: Terms,
) -> None:
    """Set the slots of `target`, which is along `column`, to the inverse times `row.vector`."""
    slots, coefficients, update_indices, factors = terms
    source, updates = row.vector[row.sizes[OFFSET] : row.sizes[END]], row.updates
    count = np.uintp(0)
    for slot in range(len(transposed)):
        slots[count], coefficients[count] = slot, source[slot]
        count += np.uintp(abs(source[slot]) > _NEGLIGIBLE)
    width = pad_width(len(source))
    source = row.vector[row.sizes[OFFSET] :]
    for k in range(update_count):
        factors[k] = compute_dot_product(updates[k], source, width)
    offset = column.sizes[OFFSET]
    tail, width = target[offset:], pad_width(column.sizes[END] - offset)
    for k in range(width):
        tail[k] = 0
    add_combination(tail, transposed.shape[1], transposed, slots[:count], coefficients)
    add_combination(tail, width, column.updates, update_indices[:update_count], factors)


@jit_function
def expand_vector(axis: Axis) -> None:
    """Set the first part of `axis.vector` from its slots."""
    slots, positions, values = axis.chunk_slots, axis.chunk_positions, axis.chunk_values
    vector, tail = axis.vector, axis.vector[axis.sizes[OFFSET] :]
    for chunk in range(axis.sizes[CHUNK_COUNT]):
        factor, start = tail[slots[chunk]], CHUNK_SIZE * chunk
        for lane in range(CHUNK_SIZE):
            vector[positions[start + lane]] += factor * values[start + lane]


@jit_function
def expand_vectors(axis: Axis, second: Floats, pairs: Floats) -> None:
    """Expand `second` too. With the two interleaved in `pairs`, that costs almost nothing."""
    slots, positions, values = axis.chunk_slots, axis.chunk_positions, axis.chunk_values
    first, offset = axis.vector, axis.sizes[OFFSET]
    for k in range(2 * offset):
        pairs[k] = 0
    for chunk in range(axis.sizes[CHUNK_COUNT]):
        slot, start = np.uintp(offset + slots[chunk]), CHUNK_SIZE * chunk
        factors = first[slot], second[slot]
        for lane in range(CHUNK_SIZE):
            add_pair(pairs, positions[start + lane], values[start + lane], factors)
    for k in range(offset):
        first[k], second[k] = pairs[2 * k], pairs[2 * k + 1]


@jit_function
def store_update(axis: Axis, index: int, factor: float, width: int) -> None:
    """Store `factor` times the slots of `axis.vector`, and zeros up to `width`."""
    update, tail = axis.updates[index], axis.vector[axis.sizes[OFFSET] : axis.sizes[END]]
    for slot in range(len(tail)):
        update[slot] = factor * tail[slot]
    for slot in range(len(tail), width):
        update[slot] = 0


@jit_function
def copy_updates(axis: Axis, count: int) -> tuple[Indices, FloatMatrix]:
    """Return the variables of the slots, and the first `count` updates."""
    variables, updates = axis.variables[axis.sizes[OFFSET] : axis.sizes[END]].copy(), axis.updates
    result = np.empty((count, len(variables)), np.float32)
    for k in range(count):
        for slot in range(len(variables)):
            result[k, slot] = updates[k, slot]
    return variables, result


@jit_function
def truncate_axis(axis: Axis, end: int, chunk_count: int) -> None:
    """Remove the slots that were added after `axis` had these sizes."""
    for position in range(end, axis.sizes[END]):
        axis.positions[axis.variables[position]] = ABSENT
    axis.sizes[END], axis.sizes[CHUNK_COUNT] = end, chunk_count

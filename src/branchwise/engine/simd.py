"""Vectorized single-precision arithmetic that numba cannot derive from plain loops.

BLAS would start threads for products of this size, and occupy the user's other cores.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from branchwise.jit import jit_function

BLOCK_WIDTH = 32
"""Each matrix row is padded to a multiple of this."""
_TILE_SIZE, _PRODUCT_ROWS, _CACHE_LINE_BYTES = 8, 4, 64
# The sums of a block must fit in the registers.
_PRODUCT_WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_MATRIX, _VECTOR, _INDEX = types.float32[:, ::1], types.float32[::1], types.intp


@jit_function
def pad_width(width: int) -> int:
    return (width + BLOCK_WIDTH - 1) & -BLOCK_WIDTH


@jit_function
def pad_height(height: int) -> int:
    return (height + _TILE_SIZE - 1) & -_TILE_SIZE


@jit_function
def allocate_matrix(min_rows: int, min_columns: int) -> np.ndarray:
    """Return an uninitialized matrix, padded to full blocks, with cache-aligned rows."""
    row_count, column_count = pad_height(min_rows), pad_width(min_columns)
    buffer = np.empty(row_count * column_count + _CACHE_LINE_BYTES // 4, np.float32)
    offset = -np.intp(buffer.ctypes.data) % _CACHE_LINE_BYTES // 4
    return buffer[offset : offset + row_count * column_count].reshape(row_count, column_count)


@jit_function
def allocate_zeros(min_rows: int, min_columns: int) -> np.ndarray:
    """Like `allocate_matrix`. A slice assignment would take far longer to compile."""
    matrix = allocate_matrix(min_rows, min_columns)
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            matrix[i, j] = 0
    return matrix


@jit_function
def add_combination(
    target: np.ndarray, width: int, matrix: np.ndarray, rows: np.ndarray, factors: np.ndarray
) -> None:
    """`target[:width] += factors @ matrix[rows, :width]`, in whole blocks."""
    for start in range(0, width, BLOCK_WIDTH):
        _add_combination_block(target, start, matrix, rows, factors)


@jit_function
def add_product(target: np.ndarray, left: np.ndarray, right: np.ndarray, count: int) -> None:
    """`target += left[:count].T @ right[:count]`"""
    for start in range(0, target.shape[1], _PRODUCT_WIDTH):
        for i in range(0, len(target), _PRODUCT_ROWS):
            _add_product_block(target, i, start, left, right, count)


@jit_function
def compute_dot_product(first: np.ndarray, second: np.ndarray, width: int) -> np.float32:
    total = np.float32(0)
    for k in range(width):
        total += first[k] * second[k]
    return total


@jit_function
def transpose_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `matrix[rows].T`. An index outside `matrix` selects zeros, which also pad it."""
    width = matrix.shape[1]
    result, zeros = allocate_matrix(width, len(rows)), np.zeros(width, np.float32)
    addresses = np.empty(result.shape[1], np.intp)
    for k in range(len(addresses)):
        addresses[k] = zeros.ctypes.data
        if k < len(rows) and rows[k] < len(matrix):
            addresses[k] = matrix.ctypes.data + 4 * width * rows[k]
    for start in range(0, width, 2 * _TILE_SIZE):
        for k in range(0, len(addresses), _TILE_SIZE):
            _transpose_tile(result, start, k, addresses, zeros)
            _transpose_tile(result, start + _TILE_SIZE, k, addresses, zeros)
    return result


@jit_function
def find_positive_maximum(scores: np.ndarray, count: int) -> int:
    """Return the index of the largest of `scores[:count]`, or -1 if none is positive."""
    # Non-negative floats sort like their bits, and integer reductions vectorize.
    maximum, index = np.int32(0), np.int32(0)
    for k in range(count):
        maximum = max(maximum, np.float32(scores[k]).view(np.int32))
    for k in range(count):
        is_maximum = np.float32(scores[k]).view(np.int32) == maximum
        index = max(index, np.int32(k) if is_maximum else np.int32(0))
    return int(index) if maximum > 0 else -1


class _VectorBuilder:
    """Emits the loads, stores and multiply-adds of vectors of one width."""

    def __init__(self, context: Any, builder: Any, width: int) -> None:
        self._context, self._builder = context, builder
        self.type = ir.VectorType(ir.FloatType(), width)

    def get_pointer(self, array_type: Any, array: Any, *indices: Any) -> Any:
        array = self._context.make_array(array_type)(self._context, self._builder, array)
        return cgutils.get_item_pointer(self._context, self._builder, array_type, array, indices)

    def load(self, pointer: Any) -> Any:
        return self._builder.load(self._builder.bitcast(pointer, self.type.as_pointer()), align=4)

    def store(self, value: Any, pointer: Any) -> None:
        self._builder.store(value, self._builder.bitcast(pointer, self.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
        return self._builder.shuffle_vector(first, second, mask)

    def multiply_add(self, factor: Any, vector: Any, addend: Any) -> Any:
        builder = self._builder
        factors = builder.insert_element(self.type(None), factor, ir.IntType(32)(0))
        factors = self.shuffle(factors, factors, [0] * self.type.count)
        term = builder.fmul(factors, vector, flags=["contract"])
        return builder.fadd(addend, term, flags=["contract"])

    def accumulate(self, total: Any, factor_pointer: Any, vector: Any) -> None:
        load = self._builder.load
        self._builder.store(self.multiply_add(load(factor_pointer), vector, load(total)), total)


@intrinsic
def _add_combination_block(
    _: Any, target: Any, start: Any, matrix: Any, rows: Any, factors: Any
) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, start, matrix, rows, factors = arguments
        vectors, rows_type = _VectorBuilder(context, builder, BLOCK_WIDTH), signature.args[3]
        pointer = vectors.get_pointer(_VECTOR, target, start)
        total = cgutils.alloca_once_value(builder, vectors.load(pointer))
        count = context.make_array(rows_type)(context, builder, rows).nitems
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(vectors.get_pointer(rows_type, rows, loop.index))
            vector = vectors.load(vectors.get_pointer(_MATRIX, matrix, row, start))
            vectors.accumulate(total, vectors.get_pointer(_VECTOR, factors, loop.index), vector)
        vectors.store(builder.load(total), pointer)

    return types.void(_VECTOR, _INDEX, _MATRIX, _INDEX[::1], _VECTOR), generate_code


@intrinsic
def _add_product_block(
    _: Any, target: Any, i: Any, start: Any, left: Any, right: Any, count: Any
) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, i, start, left, right, count = arguments
        vectors = _VectorBuilder(context, builder, _PRODUCT_WIDTH)
        rows = [builder.add(i, i.type(k)) for k in range(_PRODUCT_ROWS)]
        pointers = [vectors.get_pointer(_MATRIX, target, row, start) for row in rows]
        totals = [cgutils.alloca_once_value(builder, vectors.load(p)) for p in pointers]
        with cgutils.for_range(builder, count) as loop:
            vector = vectors.load(vectors.get_pointer(_MATRIX, right, loop.index, start))
            for row, total in zip(rows, totals, strict=True):
                factor = vectors.get_pointer(_MATRIX, left, loop.index, row)
                vectors.accumulate(total, factor, vector)
        for total, pointer in zip(totals, pointers, strict=True):
            vectors.store(builder.load(total), pointer)

    return types.void(_MATRIX, _INDEX, _INDEX, _MATRIX, _MATRIX, _INDEX), generate_code


@intrinsic
def add_pair(_: Any, pairs: Any, index: Any, value: Any, factors: Any) -> Any:
    """`pairs[2 * index : 2 * index + 2] += value * factors`"""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pairs, index, value, factors = arguments
        vectors = _VectorBuilder(context, builder, 2)
        pointer = vectors.get_pointer(_VECTOR, pairs, builder.add(index, index))
        vector = vectors.type(None)
        for lane, factor in enumerate(cgutils.unpack_tuple(builder, factors)):
            vector = builder.insert_element(vector, factor, ir.IntType(32)(lane))
        vectors.store(vectors.multiply_add(value, vector, vectors.load(pointer)), pointer)

    return types.void(_VECTOR, types.uintp, types.float32, factors), generate_code


@intrinsic
def _transpose_tile(_: Any, target: Any, start: Any, k: Any, addresses: Any, owner: Any) -> Any:
    """`owner` is unused. Passing it keeps the memory behind an address alive."""
    # The unpack and permute instructions of x86 each do one of these in a single step.
    interleavings = (
        ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
        ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
        ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
    )

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, start, k, addresses, _ = arguments
        vectors, rows = _VectorBuilder(context, builder, _TILE_SIZE), []
        for i in range(_TILE_SIZE):
            pointer = vectors.get_pointer(_INDEX[::1], addresses, builder.add(k, k.type(i)))
            row = builder.inttoptr(builder.load(pointer), ir.FloatType().as_pointer())
            rows.append(vectors.load(builder.gep(row, [start])))
        for distance, (low, high) in zip((2, 1, 4), interleavings, strict=True):
            for i in (i for i in range(_TILE_SIZE) if not i & distance):
                pair = rows[i], rows[i + distance]
                rows[i], rows[i + distance] = (vectors.shuffle(*pair, m) for m in (low, high))
        for i, row in enumerate(rows):
            index = builder.add(start, start.type(i))
            vectors.store(row, vectors.get_pointer(_MATRIX, target, index, k))

    return types.void(_MATRIX, _INDEX, _INDEX, _INDEX[::1], _VECTOR), generate_code

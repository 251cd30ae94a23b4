"""Arrays in which kernels collect cuts of the form `coefficients @ x[columns] <= rhs`."""

from typing import NamedTuple

import numba
import numpy as np

from branchwise.jit import jit_function, without_refcount

MIN_VIOLATION = 0.02
_MAX_CUT_COUNT, _MAX_ENTRY_COUNT = 2000, 200_000


class CutBuffer(NamedTuple):
    sizes: np.ndarray
    """The number of cuts, and of entries with those of the unfinished cut."""
    starts: np.ndarray
    columns: np.ndarray
    coefficients: np.ndarray
    rhs: np.ndarray


BUFFER = numba.types.NamedTuple([numba.intp[::1]] * 3 + [numba.float64[::1]] * 2, CutBuffer)


def create_buffer() -> CutBuffer:
    sizes, starts = np.zeros(2, np.intp), np.zeros(_MAX_CUT_COUNT + 1, np.intp)
    entries = np.empty(_MAX_ENTRY_COUNT, np.intp), np.empty(_MAX_ENTRY_COUNT)
    return CutBuffer(sizes, starts, *entries, np.empty(_MAX_CUT_COUNT))


@jit_function
def add_term(buffer: CutBuffer, column: int, coefficient: float) -> None:
    """Add a term to the unfinished cut. A negative `column` stands for none."""
    buffer = without_refcount(buffer)
    position = buffer.sizes[1]
    if column >= 0 and position < len(buffer.columns):
        buffer.columns[position], buffer.coefficients[position] = column, coefficient
        buffer.sizes[1] += 1


@jit_function
def finish_cut(buffer: CutBuffer, rhs: float) -> None:
    """Keep the unfinished cut, unless the buffer is full and so may lack some of its terms."""
    buffer = without_refcount(buffer)
    count, end = buffer.sizes[0], buffer.sizes[1]
    if count < len(buffer.rhs) and end < len(buffer.columns):
        buffer.rhs[count], buffer.starts[count + 1], buffer.sizes[0] = rhs, end, count + 1

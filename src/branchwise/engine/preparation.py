"""Completing a `LinearProgram` that is given by rows."""

import numpy as np

from branchwise.engine.lp import LinearProgram, SparseMatrix, get_entry_range
from branchwise.engine.structs import Reals
from branchwise.jit import jit_function

_OBJECTIVE_MARGIN = 1e-6


@jit_function
def add_columns(rows: SparseMatrix, column_count: int) -> SparseMatrix:
    """Return the `matrix` of a `LinearProgram`, given its rows."""
    row_count, entry_count = len(rows.starts) - 1, len(rows.indices)
    starts = np.zeros(column_count + row_count + 1, np.intp)
    indices, values = np.empty(2 * entry_count, np.uint32), np.empty(2 * entry_count)
    for entry in range(entry_count):
        starts[rows.indices[entry]] += 1
    for j in range(1, column_count):
        starts[j] += starts[j - 1]
    starts[column_count] = entry_count
    for i in range(row_count - 1, -1, -1):
        starts[column_count + i + 1] = entry_count + rows.starts[i + 1]
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            j, value = rows.indices[entry], rows.values[entry]
            starts[j] -= 1
            indices[starts[j]], values[starts[j]] = column_count + i, value
            indices[entry_count + entry], values[entry_count + entry] = j, value
    return SparseMatrix(starts, indices, values)


@jit_function
def set_row_steps(steps: Reals, matrix: SparseMatrix, column_count: int) -> None:
    """Give a row of integer columns its least coefficient as a step, if that divides the rest."""
    for row in range(column_count, len(steps)):
        (start, end), step = get_entry_range(matrix, row), 1.0
        for entry in range(start, end):
            step = min(step, abs(matrix.values[entry]) * steps[matrix.indices[entry]])
        for entry in range(start, end):
            if step and matrix.values[entry] != step * np.rint(matrix.values[entry] / step):
                step = 0.0
        steps[row] = step


@jit_function
def bound_by_objective(lp: LinearProgram, cutoff: float) -> None:
    """Replace infinite bounds by those that `cutoff` implies. A safe bound needs finite ones."""
    costs, lower, upper = lp.costs, lp.lower, lp.upper
    slack, magnitude = cutoff - lp.constant, abs(cutoff) + abs(lp.constant)
    for j in range(len(costs)):
        if costs[j] != 0:
            term = costs[j] * (lower[j] if costs[j] > 0 else upper[j])
            slack, magnitude = slack - term, magnitude + abs(term)
    slack += _OBJECTIVE_MARGIN * magnitude
    for j in range(len(costs) if 0 < slack < np.inf else 0):
        if costs[j] > 0 and upper[j] == np.inf:
            upper[j] = np.ceil(lower[j] + slack / costs[j])
        elif costs[j] < 0 and lower[j] == -np.inf:
            lower[j] = np.floor(upper[j] + slack / costs[j])

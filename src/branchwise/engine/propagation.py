"""Tightening the bounds of integer columns by the least and greatest activity of each row."""

import numpy as np

from branchwise.engine.basis import Basis
from branchwise.engine.lp import ROUNDING_TOLERANCE, LinearProgram, get_entry_range
from branchwise.engine.safe_bound import FIXING_MARGIN
from branchwise.jit import jit_function


@jit_function
def propagate_bound(lp: LinearProgram, basis: Basis, column: int, is_up: bool) -> bool:
    """Follow a change of `column`'s bound, and return False if no solution is left.

    A nonbasic column keeps the bound that it is at, so that `basis` stays valid.
    """
    statuses, lower, upper = basis.statuses, basis.lower, basis.upper
    matrix, steps = lp.matrix, lp.steps
    # Each change is a column and the direction of its new bound. The queue's size limits the work.
    columns, directions, count = np.empty(len(lower), np.intp), np.empty(len(lower)), 1
    columns[0], directions[0], budget = column, 1 if is_up else -1, len(matrix.indices)
    for index in range(len(columns)):
        if index == count or budget < 0:
            break
        first, last = get_entry_range(matrix, columns[index])
        for column_entry in range(first, last):
            row = np.intp(matrix.indices[column_entry])
            sign = 1.0 if matrix.values[column_entry] * directions[index] > 0 else -1.0
            slack = upper[row] if sign > 0 else -lower[row]
            if slack == np.inf:
                continue
            (start, end), magnitude, max_range = get_entry_range(matrix, row), 0.0, 0.0
            budget -= int(np.intp(end - start))
            for entry in range(start, end):
                j, value = matrix.indices[entry], sign * matrix.values[entry]
                term = min(value * lower[j], value * upper[j])
                slack, magnitude = slack - term, magnitude + abs(term)
                max_range = max(max_range, abs(value) * (upper[j] - lower[j]))
            slack += lp.row_tolerances[row - len(lp.costs)] + ROUNDING_TOLERANCE * magnitude
            if slack < 0:
                return False
            for entry in range(start, end if max_range > slack else start):
                j, value = matrix.indices[entry], sign * matrix.values[entry]
                if steps[j] == 0 or statuses[j] * value < 0:
                    continue
                new_range = np.floor(slack / abs(value) * FIXING_MARGIN)
                if new_range < upper[j] - lower[j]:
                    if value > 0:
                        upper[j] = lower[j] + new_range
                    else:
                        lower[j] = upper[j] - new_range
                    if count < len(columns):
                        columns[count], directions[count], count = j, -value, count + 1
    return True

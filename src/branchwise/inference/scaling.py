"""Rewriting a MILP in integers, where that keeps an optimal solution."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from branchwise.linear_problem import LinearProblem, get_entries, reduce_rows

MAX_VALUE = 2**30
_MAX_ACTIVITY = 2.0**52
_SCALES = [10**exponent for exponent in range(7)]
_ROUNDING_ERROR = 1e-13


def scale_to_integers(problem: LinearProblem) -> tuple[LinearProblem, np.ndarray] | None:
    """Return the problem with integral data and variables, and the value of 1 in each variable.

    Return None unless the data are decimals and the continuous columns are totally unimodular.
    With the integers fixed, every vertex then lies on a decimal grid.
    """
    is_continuous, row_scales = ~problem.is_integer, np.ones(len(problem.lhs))
    units = np.ones(len(problem.costs))
    if is_continuous.any():
        magnitudes = _get_difference_magnitudes(problem.matrix[:, is_continuous])
        if magnitudes is None:
            return None
        rows = magnitudes > 0
        row_scales[rows] = 1 / magnitudes[rows]
        data = [(sparse.diags_array(row_scales) @ problem.matrix)[rows].data]
        data += [(side * row_scales)[rows] for side in (problem.lhs, problem.rhs)]
        data += [bounds[is_continuous] for bounds in (problem.lower, problem.upper)]
        if not (scale := _find_scale(np.concatenate(data))):
            return None
        units[is_continuous] = 1 / scale
    matrix = sparse.diags_array(row_scales) @ problem.matrix @ sparse.diags_array(units)
    lhs, rhs, costs = problem.lhs * row_scales, problem.rhs * row_scales, problem.costs * units
    # The sides are included, so that no row is within SCIP's tolerance of another integer.
    scale, cost_scale = _find_scale(np.concatenate([matrix.data, lhs, rhs])), _find_scale(costs)
    lower, upper = problem.lower / units, problem.upper / units
    if not (scale and cost_scale and _find_scale(np.concatenate([lower, upper])) == 1):
        return None
    scaled = LinearProblem(
        np.rint(costs * cost_scale),
        np.rint(lower),
        np.rint(upper),
        np.ones(len(units), bool),
        (matrix * scale).rint().tocsr(),
        np.rint(lhs * scale),
        np.rint(rhs * scale),
    )
    return scaled, units


def limit_bounds(problem: LinearProblem) -> LinearProblem | None:
    """Return the problem with a large finite value for each infinite bound.

    Return None if a bound or a row's activity could overflow.
    """
    rows, _, values = get_entries(problem.matrix)
    lower, upper = problem.lower, problem.upper
    is_unbounded = np.isinf(upper - lower)
    # Propagating round a cycle of rows takes as long as the domains are wide, so keep them small.
    magnitudes = reduce_rows(np.minimum, problem.matrix, abs(values))[rows]
    numbers = [lower, upper, abs(values) / magnitudes]
    numbers += [(side[rows] / magnitudes) for side in (problem.lhs, problem.rhs)]
    largest = max(abs(array[np.isfinite(array)]).max(initial=1) for array in numbers)
    limit = np.ceil(largest) * (2 if is_unbounded.any() else 1)
    lower, upper = np.maximum(lower, -limit), np.minimum(upper, limit)
    extents = np.maximum(abs(lower), abs(upper))
    activities = np.append(abs(problem.matrix) @ extents, abs(problem.costs) @ extents)
    sides = np.concatenate([problem.lhs, problem.rhs])
    if extents.max(initial=0) >= MAX_VALUE or (lower > upper).any():
        return None
    if max(activities.max(), abs(sides[np.isfinite(sides)]).max(initial=0)) >= _MAX_ACTIVITY:
        return None
    return replace(problem, lower=lower, upper=upper)


def _get_difference_magnitudes(matrix: sparse.csr_array) -> np.ndarray | None:
    """Return each row's common absolute coefficient, if the scaled rows are differences.

    A row may have one positive and one negative entry, besides columns that occur only there.
    """
    _, columns, values = get_entries(matrix)
    largest = reduce_rows(np.maximum, matrix, abs(values))
    if (largest != reduce_rows(np.minimum, matrix, abs(values))).any():
        return None
    is_shared = np.bincount(columns)[columns] > 1
    for is_signed in values > 0, values < 0:
        if (reduce_rows(np.add, matrix, (is_shared & is_signed).astype(int)) > 1).any():
            return None
    return largest


def _find_scale(values: np.ndarray) -> int:
    """Return the smallest power of ten that makes the finite `values` integral, or 0."""
    values = np.unique(values[np.isfinite(values)])
    for scale in _SCALES:
        scaled = values * scale
        if (abs(scaled - np.rint(scaled)) <= _ROUNDING_ERROR * abs(scaled)).all():
            return scale
    return 0

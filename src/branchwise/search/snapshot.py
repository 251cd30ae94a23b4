"""A scaled copy of SCIP's node for the engine, without fixed columns and redundant rows."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.inverse import MAX_KERNEL_SIZE
from branchwise.engine.lp import (
    AT_LOWER,
    AT_UPPER,
    BASIC,
    ROUNDING_TOLERANCE,
    BasicSolution,
    LinearProgram,
    SparseMatrix,
)
from branchwise.engine.pseudocosts import ALL_COLUMNS, DOWN, UP, Pseudocosts
from branchwise.jit import jit_function, kernel, without_refcount
from branchwise.scip import bindings as c

_EXPONENT_MASK = 0x7FF << 52
_STATUSES = np.empty(4, np.int8)
# A free nonbasic variable has no bound to be at, which `take_snapshot` then notices.
_STATUSES[[c.AT_LOWER, c.AT_UPPER, c.BASIC, c.FREE]] = AT_LOWER, AT_UPPER, BASIC, AT_LOWER


class Snapshot(NamedTuple):
    lp: LinearProgram
    """Its matrix holds only the rows."""
    start: BasicSolution
    pseudocosts: Pseudocosts
    scale_factors: np.ndarray
    """The value in SCIP's LP of one unit of each column."""
    scip_handles: np.ndarray
    """The `SCIP_VAR*` of each column."""


class _Variables(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray
    values: np.ndarray
    reduced_costs: np.ndarray
    scale_factors: np.ndarray
    statuses: np.ndarray
    scip_handles: np.ndarray
    steps: np.ndarray


class _Columns(NamedTuple):
    costs: np.ndarray
    constant: float
    column_map: np.ndarray
    """The engine's index for each of SCIP's columns, or -1 for a fixed one."""
    fixed_values: np.ndarray


@kernel(c.POINTER)
def is_searchable(scip: int) -> bool:
    """Return whether SCIP has a basis that is small enough for the engine."""
    if not (c.has_all_columns(scip) and c.has_lp_basis(scip)):
        return False
    basic_count = 0
    for column in c.get_lp_columns(scip):
        basic_count += c.get_column_status(column) == c.BASIC
    return basic_count <= MAX_KERNEL_SIZE


@kernel(c.POINTER)
def take_snapshot(scip: int) -> Snapshot | None:
    """Return None if a nonbasic variable is not at a finite bound."""
    size = c.get_column_count(scip) + c.get_row_count(scip)
    variables = _Variables(
        np.empty(size), np.empty(size), np.empty(size), np.zeros(size), np.empty(size),
        np.empty(size, np.int8), np.empty(size, np.intp), np.zeros(size),
    )  # fmt: skip
    columns = _copy_columns(scip, variables)
    matrix, tolerances = _copy_rows(scip, variables, columns)
    lower, upper, values, reduced_costs, scale_factors, statuses, handles, steps = variables
    count, size = len(columns.costs), len(columns.costs) + len(tolerances)
    for j in range(size):
        if (
            statuses[j] != BASIC
            and abs(lower[j] if statuses[j] == AT_LOWER else upper[j]) == np.inf
        ):
            return None
    priorities, pseudocosts = _copy_branching_data(scip, handles[:count], steps)
    lp = LinearProgram(
        columns.costs, columns.constant, lower[:size], upper[:size], steps[:size], priorities,
        tolerances, matrix,
    )  # fmt: skip
    start = BasicSolution(statuses[:size], values[:size], reduced_costs[:size])
    return Snapshot(lp, start, pseudocosts, scale_factors[:count], handles[:count])


@jit_function
def _copy_columns(scip: int, variables: _Variables) -> _Columns:
    lower, upper, values, _, scale_factors, statuses, handles, steps = variables
    columns, infinity = c.get_lp_columns(scip), c.get_infinity(scip)
    costs, fixed_values = np.empty(len(columns)), np.empty(len(columns))
    column_map, constant, j = np.empty(len(columns), np.intp), c.get_loose_objective(scip), 0
    for index, column in enumerate(columns):
        low = _convert_bound(c.get_column_lower(column), infinity)
        high = _convert_bound(c.get_column_upper(column), infinity)
        cost, status = c.get_column_objective(column), c.get_column_status(column)
        column_map[index], fixed_values[index] = -1, low
        if low == high and status != c.BASIC:
            constant += cost * low - ROUNDING_TOLERANCE * abs(cost * low)
            continue
        column_map[index], handles[j] = j, c.get_column_variable(column)
        statuses[j], steps[j] = _STATUSES[status], c.get_variable_type(handles[j]) <= c.INTEGER
        value = c.get_column_value(column)
        width = high - low if high - low < np.inf else max(abs(value), 1.0)
        scale_factors[j] = scale = 1.0 if steps[j] or width == 0 else _to_power_of_two(width)
        lower[j], upper[j], values[j] = low / scale, high / scale, value / scale
        costs[j] = cost * scale
        j += 1
    return _Columns(costs[:j], constant, column_map, fixed_values)


@jit_function
def _copy_rows(scip: int, variables: _Variables, columns: _Columns) -> tuple:
    """Return the rows and their tolerances."""
    variables, columns = without_refcount((variables, columns))
    lower, upper, values, reduced_costs, _, statuses, _, _ = variables
    rows, infinity, entry_count, i = c.get_lp_rows(scip), c.get_infinity(scip), 0, 0
    for row in rows:
        entry_count += c.get_row_length(row)
    starts, tolerances = np.zeros(len(rows) + 1, np.intp), np.empty(len(rows))
    entry_columns, entry_values = np.empty(entry_count, np.uint32), np.empty(entry_count)
    for row in rows:
        end, offset, min_activity, max_activity, activity, max_coefficient, magnitude = (
            _copy_entries(row, variables, columns, entry_columns, entry_values, starts[i])
        )
        lhs = _convert_bound(c.get_row_lhs(row), infinity)
        rhs = _convert_bound(c.get_row_rhs(row), infinity)
        is_redundant = lhs <= offset + min_activity and offset + max_activity <= rhs
        if max_coefficient == 0 or (is_redundant and c.get_row_status(row) == c.BASIC):
            continue
        j, scale = len(columns.costs) + i, _to_power_of_two(max_coefficient)
        for entry in range(starts[i], end):
            entry_values[entry] /= scale
        statuses[j] = _STATUSES[c.get_row_status(row)]
        lower[j], upper[j] = (lhs - offset) / scale, (rhs - offset) / scale
        values[j], reduced_costs[j] = activity / scale, c.get_row_dual(row) * scale
        tolerance = c.get_feasibility_tolerance(scip) * max(1.0, _finite_abs(lhs), _finite_abs(rhs))
        tolerances[i] = (tolerance + ROUNDING_TOLERANCE * magnitude) / scale
        i += 1
        starts[i] = end
    matrix = SparseMatrix(starts[: i + 1], entry_columns[: starts[i]], entry_values[: starts[i]])
    return matrix, tolerances[:i]


@jit_function
def _copy_entries(
    row: int,
    variables: _Variables,
    columns: _Columns,
    entry_columns: np.ndarray,
    entry_values: np.ndarray,
    end: int,
) -> tuple:
    """Append the unfixed entries of `row` at `end`. Return the new end and the row's statistics."""
    lower, upper, offset = variables.lower, variables.upper, c.get_row_constant(row)
    min_activity = max_activity = activity = max_coefficient = magnitude = 0.0
    row_columns, coefficients = c.get_row_entries(row)
    for entry in range(len(row_columns)):
        index, coefficient = c.get_column_index(row_columns[entry]), coefficients[entry]
        j = columns.column_map[index]
        if j < 0:
            offset += coefficient * columns.fixed_values[index]
            magnitude += abs(coefficient * columns.fixed_values[index])
        elif coefficient != 0:
            coefficient *= variables.scale_factors[j]
            entry_columns[end], entry_values[end] = j, coefficient
            end += 1
            min_activity += min(coefficient * lower[j], coefficient * upper[j])
            max_activity += max(coefficient * lower[j], coefficient * upper[j])
            activity += coefficient * variables.values[j]
            max_coefficient = max(max_coefficient, abs(coefficient))
            magnitude += abs(coefficient) * (_finite_abs(lower[j]) + _finite_abs(upper[j]))
    return end, offset, min_activity, max_activity, activity, max_coefficient, magnitude


@jit_function
def _copy_branching_data(
    scip: int, handles: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, Pseudocosts]:
    """Return the priorities and pseudocosts of the integer columns."""
    priorities, shape = np.zeros(len(handles), np.intp), (len(handles) + 1, 2)
    means, counts = np.zeros(shape), np.zeros(shape)
    for direction, scip_direction, change in (DOWN, c.DOWN, -1.0), (UP, c.UP, 1.0):
        means[ALL_COLUMNS, direction] = c.get_mean_pseudocost(scip, change)
        counts[ALL_COLUMNS, direction] = c.get_total_pseudocost_count(scip, scip_direction, False)
        for j, variable in enumerate(handles):
            if steps[j]:
                priorities[j] = c.get_variable_priority(variable)
                means[j, direction] = c.get_pseudocost(scip, variable, change)
                counts[j, direction] = c.get_pseudocost_count(scip, variable, scip_direction)
    return priorities, Pseudocosts(means, counts, means.copy())


@jit_function
def _to_power_of_two(value: float) -> float:
    """Round `value` down to a power of two, since scaling by one is exact."""
    return np.int64(np.float64(value).view(np.int64) & _EXPONENT_MASK).view(np.float64)


@jit_function
def _convert_bound(value: float, infinity: float) -> float:
    """Return `value`, with SCIP's `infinity` converted to IEEE infinity."""
    return value if abs(value) < infinity else value * np.inf


@jit_function
def _finite_abs(value: float) -> float:
    return abs(value) if abs(value) < np.inf else 0.0

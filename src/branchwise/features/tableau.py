"""Features of a candidate's simplex tableau row, which estimate the cost of rounding it.

With ā the row and d the reduced costs, changing the candidate by f costs at least f·min(d/ā).
That first pivot is a weak estimate in a degenerate LP, so norms of ā/(d + ε) measure how many
low-cost pivots exist. Costs are logarithms relative to ε, a fraction of the mean reduced cost.
"""

import numpy as np

from branchwise.features.candidate import get_pseudocost_gains
from branchwise.features.nonbasic import MIN_DENOMINATOR, NonbasicColumns, compute_cost_epsilon
from branchwise.features.schema import TABLEAU_FEATURE_COUNT, TableauFeature
from branchwise.jit import jit_function
from branchwise.scip import bindings as c

_LOG_OFFSET, _MAX_LOG_INPUT = 1e-2, 1e4
_ZERO_TOLERANCE = 1e-9


@jit_function
def compute_tableau_features(scip: int, variables: np.ndarray) -> np.ndarray:
    """Return a row of `TableauFeature` values for each variable, or zeros if there is no basis."""
    if not c.has_lp_basis(scip):
        return np.zeros((len(variables), TABLEAU_FEATURE_COUNT), np.float32)
    nonbasic, values = _read_nonbasic_columns(scip), c.get_lp_values(variables)
    rows = _compute_tableau_rows(scip, variables, nonbasic.directions)
    gains = get_pseudocost_gains(scip, variables, values)
    return compute_tableau_row_features(values, gains, rows, nonbasic, c.get_cutoff_gap(scip))


@jit_function
def compute_tableau_row_features(
    values: np.ndarray,
    pseudocost_gains: np.ndarray,
    rows: np.ndarray,
    nonbasic: NonbasicColumns,
    cutoff_gap: float,
) -> np.ndarray:
    features = np.empty((len(values), TABLEAU_FEATURE_COUNT), np.float32)
    directions, is_slack = nonbasic.directions, nonbasic.is_slack
    epsilon, costs = compute_cost_epsilon(nonbasic), np.empty(len(directions))
    for j in range(len(costs)):
        costs[j] = nonbasic.costs[j] / epsilon
    for k in range(len(values)):
        x, fraction = features[k], values[k] - np.floor(values[k])
        for side, sign, step in (c.DOWN, 1.0, fraction), (c.UP, -1.0, 1 - fraction):
            first_pivot, norm_1, norm_2, norm_4 = _compute_norms(rows[k], sign, directions, costs)
            x[TableauFeature.FIRST_PIVOT_DOWN + side] = _clip_log(step / first_pivot)
            x[TableauFeature.NORM_1_DOWN + side] = _clip_log(100 * step / norm_1)
            x[TableauFeature.NORM_2_DOWN + side] = _clip_log(10 * step / norm_2)
            x[TableauFeature.NORM_4_DOWN + side] = _clip_log(10 * step / norm_4)
            x[TableauFeature.PSEUDOCOST_DOWN + side] = _clip_log(
                pseudocost_gains[k, side] / epsilon
            )
            x[TableauFeature.STEP_DOWN + side] = _clip_log(step)
        squared_norm = 0.0
        for j in range(len(directions)):
            squared_norm += (rows[k, j] * directions[j]) ** 2 * is_slack[j]
        x[TableauFeature.INVERSE_NORM] = _clip_log(np.sqrt(squared_norm))
        x[TableauFeature.GAP] = _clip_log(cutoff_gap / epsilon)
    return features


@jit_function
def _read_nonbasic_columns(scip: int) -> NonbasicColumns:
    """Return an entry for each LP column, followed by one for each row's slack."""
    columns, rows = c.get_lp_columns(scip), c.get_lp_rows(scip)
    directions, costs = np.zeros(len(columns) + len(rows)), np.zeros(len(columns) + len(rows))
    for j, column in enumerate(columns):
        status = c.get_column_status(column)
        if status != c.BASIC and c.get_column_lower(column) < c.get_column_upper(column):
            directions[j] = -1 if status == c.AT_UPPER else 1
            costs[j] = abs(c.get_reduced_cost(scip, column))
    for i, row in enumerate(rows):
        status = c.get_row_status(row)
        if status != c.BASIC and c.get_row_lhs(row) < c.get_row_rhs(row):
            scale = 0.0
            for coefficient in c.get_row_entries(row)[1]:
                scale = max(scale, abs(coefficient))
            directions[len(columns) + i] = scale if status == c.AT_UPPER else -scale
            costs[len(columns) + i] = abs(c.get_row_dual(row)) * scale
    is_slack = np.ones(len(costs), np.bool_)
    is_slack[: len(columns)] = False
    return NonbasicColumns(directions, costs, is_slack)


@jit_function
def _compute_tableau_rows(scip: int, variables: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the row of B⁻¹[A I] for each of `variables`, in one pass over A."""
    column_count, rows = c.get_column_count(scip), c.get_lp_rows(scip)
    basis, tableau = np.empty(len(rows), np.int32), np.zeros((len(variables), len(directions)))
    c.check_return_code(c.get_basis_indices(scip, basis.ctypes.data))
    for k in range(len(variables)):
        column_index = c.get_column_index(c.get_variable_column(variables[k]))
        for r in range(len(basis)):
            if basis[r] == column_index:
                address = tableau[k, column_count:].ctypes.data
                c.check_return_code(c.get_basis_inverse_row(scip, r, address, 0, 0))
                break
    indices, values = np.empty(column_count, np.uint32), np.empty(column_count)
    for i, row in enumerate(rows):
        entry_count = -1
        for k in range(len(variables)):
            multiplier = tableau[k, column_count + i]
            if abs(multiplier) > _ZERO_TOLERANCE:
                if entry_count < 0:
                    entry_count = _read_nonbasic_entries(row, directions, indices, values)
                for entry in range(entry_count):
                    tableau[k, indices[entry]] += multiplier * values[entry]
    return tableau


@jit_function
def _read_nonbasic_entries(
    row: int, directions: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> int:
    """Write the entries of `row` with a direction to `indices` and `values`. Return their count."""
    columns, coefficients = c.get_row_entries(row)
    count = 0
    for entry in range(len(columns)):
        indices[count], values[count] = c.get_column_index(columns[entry]), coefficients[entry]
        count += directions[indices[count]] != 0
    return count


@jit_function
def _compute_norms(
    row: np.ndarray, sign: float, directions: np.ndarray, costs: np.ndarray
) -> tuple[float, float, float, float]:
    """Return max(ā/d), then the 1-, 2- and 4-norm of ā/(d + ε), over the eligible pivots."""
    sum_1 = sum_2 = sum_4 = max_ratio = MIN_DENOMINATOR
    for j in range(len(row)):
        ratio = max(sign * row[j] * directions[j], 0.0) / (costs[j] + 1)
        sum_1 += ratio
        sum_2 += ratio * ratio
        sum_4 += (ratio * ratio) * (ratio * ratio)
    for j in range(len(row)):
        pivot = sign * row[j] * directions[j]
        if pivot > max_ratio * costs[j] + _ZERO_TOLERANCE:
            max_ratio = pivot / (costs[j] + MIN_DENOMINATOR)
    return max_ratio, sum_1, np.sqrt(sum_2), np.sqrt(np.sqrt(sum_4))


@jit_function
def _clip_log(value: float) -> float:
    return np.log(min(max(value, 0.0), _MAX_LOG_INPUT) + _LOG_OFFSET)

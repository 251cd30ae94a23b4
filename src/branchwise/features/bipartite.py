"""Reading the bipartite state from SCIP. It is not cached, since cuts and restarts change it."""

import numpy as np

from branchwise.features.observation import (
    CONSTRAINT_FEATURE_COUNT,
    VARIABLE_FEATURE_COUNT,
    BipartiteState,
    ConstraintFeature,
    VariableFeature,
)
from branchwise.jit import jit_function, kernel, without_refcount
from branchwise.scip import bindings as c

_AGE_OFFSET = 5


def extract_bipartite_state(scip: int, candidates: np.ndarray) -> BipartiteState:
    """Return the state at the current LP optimum, given the `SCIP_VAR*` of the candidates."""
    return BipartiteState(*_read_state(scip, candidates))


@jit_function
def _write_variable_features(
    scip: int, column: int, cost_norm: float, incumbent: int, x: np.ndarray
) -> None:
    variable, value = c.get_column_variable(column), c.get_column_value(column)
    lower, upper = c.get_column_lower(column), c.get_column_upper(column)
    variable_type = c.get_variable_type(variable)
    if variable_type == c.CONTINUOUS and c.is_implied_integer(variable):
        variable_type = c.IMPLIED_INTEGER
    x[VariableFeature.OBJECTIVE] = c.get_column_objective(column) / cost_norm
    x[VariableFeature.IS_BINARY + variable_type] = 1
    x[VariableFeature.HAS_LOWER_BOUND] = lower > -c.get_infinity(scip)
    x[VariableFeature.HAS_UPPER_BOUND] = upper < c.get_infinity(scip)
    x[VariableFeature.REDUCED_COST] = c.get_reduced_cost(scip, column) / cost_norm
    x[VariableFeature.VALUE] = value
    if variable_type != c.CONTINUOUS:
        x[VariableFeature.FRACTION] = value - np.floor(value + c.get_feasibility_tolerance(scip))
    x[VariableFeature.AT_LOWER_BOUND] = c.is_equal(scip, value, lower)
    x[VariableFeature.AT_UPPER_BOUND] = c.is_equal(scip, value, upper)
    x[VariableFeature.AGE] = c.get_column_age(column) / (c.get_lp_count(scip) + _AGE_OFFSET)
    if incumbent:
        x[VariableFeature.BEST_VALUE] = c.get_solution_value(scip, incumbent, variable)
        x[VariableFeature.AVERAGE_VALUE] = c.get_variable_average(variable)
    x[VariableFeature.BASIS_LOWER + c.get_column_status(column)] = 1


@jit_function
def _read_constraints(
    scip: int, costs: np.ndarray, cost_norm: float, solution: np.ndarray
) -> tuple:
    """Return one node for each finite side of each row, written as `a·x ≤ β`."""
    rows, infinity = c.get_lp_rows(scip), c.get_infinity(scip)
    age_scale = c.get_lp_count(scip) + _AGE_OFFSET
    sides = np.empty((len(rows), 2))
    node_count = edge_count = 0
    for i, row in enumerate(rows):
        sides[i, 0], sides[i, 1] = c.get_row_lhs(row), c.get_row_rhs(row)
        side_count = (sides[i, 0] > -infinity) + (sides[i, 1] < infinity)
        node_count += side_count
        edge_count += side_count * c.get_row_length(row)
    features = np.empty((node_count, CONSTRAINT_FEATURE_COUNT), np.float32)
    starts = np.zeros(node_count + 1, np.int32)
    indices, values = np.empty(edge_count, np.int32), np.empty(edge_count, np.float32)

    node = edge = 0
    for i, row in enumerate(rows):
        columns, coefficients = c.get_row_entries(row)
        norm = c.get_row_norm(row) or 1.0
        for sign, side in (-1, sides[i, 0]), (1, sides[i, 1]):
            if abs(side) >= infinity:
                continue
            # Summing the activity here costs less than a call into SCIP.
            scale, rhs = sign / norm, side - c.get_row_constant(row)
            cost_product = activity = 0.0
            for entry in range(len(columns)):
                j, coefficient = np.uint32(c.get_column_index(columns[entry])), coefficients[entry]
                indices[np.uint32(edge)], values[np.uint32(edge)] = j, scale * coefficient
                cost_product += coefficient * costs[j]
                activity += coefficient * solution[j]
                edge += 1
            x = without_refcount(features)[node]
            x[ConstraintFeature.SIDE] = scale * rhs
            x[ConstraintFeature.OBJECTIVE_COSINE] = scale * cost_product / cost_norm
            x[ConstraintFeature.IS_TIGHT] = c.is_equal(scip, activity, rhs)
            x[ConstraintFeature.DUAL] = scale * c.get_row_dual(row) / cost_norm
            x[ConstraintFeature.AGE] = c.get_row_age(row) / age_scale
            node += 1
            starts[node] = edge
    return features, starts, indices, values


@kernel(c.POINTER, c.POINTER[::1])
def _read_state(scip: int, candidates: np.ndarray) -> tuple:
    columns = c.get_lp_columns(scip)
    costs = np.array([c.get_column_objective(column) for column in columns])
    cost_norm = np.sqrt((costs * costs).sum()) or 1.0
    incumbent = c.get_best_solution(scip)
    variables = np.zeros((len(columns), VARIABLE_FEATURE_COUNT), np.float32)
    for j, column in enumerate(columns):
        _write_variable_features(scip, column, cost_norm, incumbent, variables[j])
    solution = np.array([c.get_column_value(column) for column in columns])
    constraints, starts, indices, values = _read_constraints(scip, costs, cost_norm, solution)
    targets = np.array([c.get_column_index(c.get_variable_column(v)) for v in candidates], np.int32)
    has_solution = np.full(len(columns), incumbent != 0)
    return variables, constraints, starts, indices, values, targets, has_solution

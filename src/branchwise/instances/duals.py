"""Dual values of the LP that remains when a solution's discrete choices are fixed.

SCIP's own duals are wrong after presolving, and missing for a row that it turns into a bound. So
the LP is built from the original rows, and goes straight to the LP solver.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyscipopt
from scipy import sparse

from branchwise.errors import BranchwiseError
from branchwise.instances.extraction import Problem, Row, UnsupportedModelError, extract_problem
from branchwise.linear_problem import LinearProblem
from branchwise.scip.lp_solver import solve_relaxation


class Duals(NamedTuple):
    """The change in the model's own objective for a unit increase of the active side or bound."""

    rows: dict[int, float]
    """By `SCIP_CONS*`. A constraint that is not a row of the LP is absent."""
    reduced_costs: dict[int, float]
    """By `SCIP_VAR*`."""


def compute_duals(model: pyscipopt.Model, values: Mapping[int, float]) -> Duals:
    """`values` is a solution by `SCIP_VAR*`. Raise `BranchwiseError` if there is no such LP."""
    try:
        problem = extract_problem(model)
    except UnsupportedModelError as error:
        raise BranchwiseError(f"the model has {error.description}") from None
    if quadratic := next((row for row in problem.rows if row.products), None):
        raise BranchwiseError(f"the constraint {quadratic.name!r} is quadratic")
    bounds = _fix_discrete_choices(problem, values, model.feastol())
    point = {v: min(max(values[v], lower), upper) for v, (lower, upper) in bounds.items()}
    rows = [row for row in problem.rows if _is_active(row, point)]
    sign = -1 if problem.is_maximization else 1
    costs = [sign * column.cost for column in problem.columns.values()]
    lp = solve_relaxation(_build_lp(costs, bounds, rows, point))
    if not lp.isOptimal():
        raise BranchwiseError("the LP with the integers fixed has no optimal solution")
    # Adding 0.0 turns -0.0 into 0.0.
    return Duals(
        {row.constraint: sign * y + 0.0 for row, y in zip(rows, lp.getDual(), strict=True)},
        {v: sign * cost + 0.0 for v, cost in zip(bounds, lp.getRedcost(), strict=True)},
    )


def _fix_discrete_choices(
    problem: Problem, values: Mapping[int, float], tolerance: float
) -> dict[int, tuple[float, float]]:
    """Return bounds that fix the integers, and the zeros of sets and semicontinuous variables."""
    set_members = {variable for members in problem.sets for variable in members.weights}
    bounds = {}
    for variable, column in problem.columns.items():
        value, is_switched = values[variable], column.is_semicontinuous or variable in set_members
        is_fixed = column.is_integer or (is_switched and abs(value) <= tolerance)
        bounds[variable] = (round(value),) * 2 if is_fixed else (column.lower, column.upper)
    return bounds


def _is_active(row: Row, point: Mapping[int, float]) -> bool:
    is_enabled = row.condition is None or point[row.condition[0]] == row.condition[1]
    return is_enabled and row.section != "USERCUTS"


def _build_lp(
    costs: list[float],
    bounds: Mapping[int, tuple[float, float]],
    rows: list[Row],
    point: Mapping[int, float],
) -> LinearProblem:
    indices = {variable: index for index, variable in enumerate(bounds)}
    values = [value for row in rows for value in row.coefficients.values()]
    columns = [indices[variable] for row in rows for variable in row.coefficients]
    starts = np.cumsum([0, *(len(row.coefficients) for row in rows)])
    matrix = sparse.csr_array((values, columns, starts), (len(rows), len(costs)), float)
    matrix.eliminate_zeros()
    # SCIP's tolerance is relative and the LP solver's is absolute, so admit `point` exactly.
    activities = matrix @ np.array(list(point.values()), float)
    lhs = np.minimum([row.lhs for row in rows], activities)
    rhs = np.maximum([row.rhs for row in rows], activities)
    lower, upper = np.array(list(bounds.values()), float).T
    return LinearProblem(
        np.array(costs), lower, upper, np.zeros(len(costs), bool), matrix, lhs, rhs
    )

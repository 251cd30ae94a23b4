"""Random problems, and HiGHS as an independent solver."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from branchwise.engine.preparation import add_columns, set_row_steps


class Problem(NamedTuple):
    costs: np.ndarray
    matrix: np.ndarray
    row_bounds: tuple
    column_bounds: tuple
    is_integer: np.ndarray


def build_problem(seed, row_count, column_count, integer_fraction):
    """Return a feasible problem with ranged rows, one equation in ten, and badly scaled rows."""
    rng = np.random.default_rng(seed)
    is_integer = rng.random(column_count) < integer_fraction
    lower = rng.integers(-2, 1, column_count).astype(float)
    upper = lower + rng.choice([1, 1, 2, 3], column_count)
    point = np.where(is_integer, np.rint(rng.uniform(lower, upper)), rng.uniform(lower, upper))
    matrix = rng.integers(-9, 20, (row_count, column_count)) * 1.0
    matrix *= rng.random(matrix.shape) < 0.7
    is_inequality = np.arange(row_count) % 10 != seed % 10
    lhs = matrix @ point - rng.choice([9.5, np.inf], row_count) ** is_inequality * is_inequality
    rhs = matrix @ point + rng.uniform(1, 20, row_count) * is_inequality
    scales = 2.0 ** rng.integers(-6, 10, row_count)
    costs, row_bounds = rng.normal(-3, 10, column_count), (lhs * scales, rhs * scales)
    return Problem(costs, matrix * scales[:, None], row_bounds, (lower, upper), is_integer)


def solve_with_highs(problem):
    """Return the optimal objective, which is infinite if `problem` is infeasible."""
    result = optimize.milp(
        problem.costs,
        constraints=optimize.LinearConstraint(problem.matrix, *problem.row_bounds),
        bounds=optimize.Bounds(*problem.column_bounds),
        integrality=problem.is_integer,
        options={"mip_rel_gap": 0},
    )
    assert result.status in (0, 2), result.message
    return result.fun if result.success else np.inf


def get_matrix(lp):
    """Return the matrix of an LP that is given by rows."""
    starts, indices, values = lp.matrix
    shape = len(lp.row_tolerances), len(lp.costs)
    return sparse.csr_array((values, indices, starts), shape).toarray()


def complete_lp(lp):
    """Return an LP that is given by rows in the form that the engine's steps take."""
    matrix, steps = add_columns(lp.matrix, len(lp.costs)), lp.steps.copy()
    set_row_steps(steps, matrix, len(lp.costs))
    return lp._replace(matrix=matrix, steps=steps)


def solve_relaxation(lp, lower, upper):
    """Return the optimum of an engine LP under the variable bounds `lower` and `upper`."""
    n = len(lp.costs)
    bounds = (lower[n:], upper[n:]), (lower[:n], upper[:n])
    return solve_with_highs(Problem(lp.costs, get_matrix(lp), *bounds, np.zeros(n))) + lp.constant

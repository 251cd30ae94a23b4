"""The differential tester's problems as arrays, and HiGHS as their reference."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from branchwise.linear_problem import LinearProblem


def to_linear_problem(problem):
    matrix = np.zeros((len(problem.rows), len(problem.cost)))
    for row, (_, terms, _) in zip(matrix, problem.rows, strict=True):
        row[list(terms)] = list(terms.values())
    lhs, _, rhs = zip(*problem.rows, strict=True)
    vectors = map(np.array, (problem.cost, problem.lower, problem.upper, problem.integer))
    return LinearProblem(*vectors, sparse.csr_array(matrix), np.array(lhs), np.array(rhs))


def solve_with_highs(problem, costs=None, cuts=(), is_relaxed=False):
    """`cuts` holds pairs of a dense row and its rhs."""
    rows = [LinearConstraint(problem.matrix, problem.lhs, problem.rhs)]
    rows += (
        [LinearConstraint(np.array([row for row, _ in cuts]), ub=[rhs for _, rhs in cuts])]
        if cuts
        else []
    )
    return milp(
        problem.costs if costs is None else costs,
        integrality=problem.is_integer & (not is_relaxed),
        bounds=Bounds(problem.lower, problem.upper),
        constraints=rows,
        options={"mip_rel_gap": 0},
    )

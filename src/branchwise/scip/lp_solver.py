"""SCIP's LP solver on its own, without presolving, so that its duals refer to the given rows."""

from itertools import pairwise

import numpy as np
import pyscipopt

from branchwise.linear_problem import LinearProblem
from branchwise.scip.parameters import INFINITY


def solve_relaxation(problem: LinearProblem, time_limit: float = INFINITY) -> pyscipopt.LP:
    """Return the solved LP of `problem` without integrality."""
    lp, matrix = pyscipopt.LP(), problem.matrix

    def convert(values: np.ndarray) -> list[float]:
        return np.where(abs(values) < INFINITY, values, np.copysign(lp.infinity(), values)).tolist()

    costs = problem.costs.tolist()
    lp.addCols([[]] * len(costs), costs, convert(problem.lower), convert(problem.upper))
    entries = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    rows = [entries[start:end] for start, end in pairwise(matrix.indptr.tolist())]
    lp.addRows(rows, convert(problem.lhs), convert(problem.rhs))
    lp.setRealParam(pyscipopt.SCIP_LPPARAM.LPTILIM, max(time_limit, 1e-3))
    lp.solve()
    return lp

"""The solution of an integral basis, in double precision."""

import numpy as np

from branchwise.engine.basis import Basis, refine_values
from branchwise.engine.lp import LinearProgram, add_multiple
from branchwise.engine.structs import Reals
from branchwise.jit import jit_function

_REFINEMENT_ROUNDS = 3
# Near the rounding error, so that no objective value benefits from a feasibility tolerance.
_FEASIBILITY_TOLERANCE = 1e-11


@jit_function
def compute_solution(lp: LinearProgram, basis: Basis) -> Reals:
    """Return the columns' values, refined and rounded, and a spare entry. Empty if infeasible."""
    for _ in range(_REFINEMENT_ROUNDS):
        refine_values(lp, basis)
    values, column_count = np.zeros(len(lp.lower)), len(lp.costs)
    for j in range(column_count):
        values[j] = np.rint(basis.values[j]) if lp.steps[j] else basis.values[j]
        add_multiple(values, values[j], lp.matrix, j)
    for j in range(len(values)):
        lower, upper = lp.lower[j] - _FEASIBILITY_TOLERANCE, lp.upper[j] + _FEASIBILITY_TOLERANCE
        if not (abs(values[j]) < np.inf and lower <= values[j] <= upper):
            return values[:0]
    return values[: column_count + 1]

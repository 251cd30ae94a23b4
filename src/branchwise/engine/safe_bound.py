"""The safe dual bound, which with propagation is the engine's only criterion for pruning.

The simplex only proposes dual values. Any values give a valid bound, so its errors can cost time
but never a solution.
"""

import numpy as np

from branchwise.engine.lp import ROUNDING_TOLERANCE, LinearProgram, add_multiple
from branchwise.engine.structs import Reals
from branchwise.jit import jit_function

FIXING_MARGIN = 1 + 1e-9


@jit_function
def compute_safe_bound(
    lp: LinearProgram, reduced_costs: Reals, lower: Reals, upper: Reals, cutoff: float
) -> float:
    """Return a bound on every solution within `lower` and `upper`, by weak duality.

    The rows' `reduced_costs` are the duals, and the columns' are set from them. Reduced-cost fixing
    then tightens the bounds, and keeps every solution that is better than `cutoff`.
    """
    costs, tolerances, steps = lp.costs, lp.row_tolerances, lp.steps
    column_count, bound, magnitude = len(costs), lp.constant, abs(lp.constant)
    for j in range(column_count):
        reduced_costs[j] = costs[j]
    for row in range(column_count, len(lower)):
        dual = reduced_costs[row]
        if dual != 0:
            side = lower[row] if dual > 0 else upper[row]
            if abs(side) < np.inf:
                bound += dual * side - abs(dual) * tolerances[row - column_count]
                add_multiple(reduced_costs, -dual, lp.matrix, row)
            else:
                reduced_costs[row] = 0
    for j in range(column_count):
        minimizer = lower[j] if reduced_costs[j] > 0 else upper[j] if reduced_costs[j] < 0 else 0.0
        bound += reduced_costs[j] * minimizer
        magnitude += (abs(reduced_costs[j]) + abs(costs[j])) * abs(minimizer)
    bound -= ROUNDING_TOLERANCE * magnitude
    if not abs(bound) < np.inf:
        return -np.inf

    cutoff_gap = (cutoff - bound) * FIXING_MARGIN
    for j in range(len(lower) if cutoff_gap > 0 else 0):
        step, cost = steps[j], reduced_costs[j]
        # A row is only ever fixed, since a distant side would magnify the error of its dual.
        change = upper[j] - lower[j] if j < column_count else step
        if step != 0 and abs(cost) * change > cutoff_gap and lower[j] < upper[j]:
            if cost > 0:
                upper[j] = max(lower[j], step * np.floor((lower[j] + cutoff_gap / cost) / step))
            else:
                lower[j] = min(upper[j], step * np.ceil((upper[j] + cutoff_gap / cost) / step))
    return bound

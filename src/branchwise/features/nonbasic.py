"""The nonbasic columns of a tableau, from which branching scores are computed."""

from typing import NamedTuple

import numpy as np

from branchwise.jit import jit_function

MIN_DENOMINATOR = 1e-12
_EPSILON_FRACTION = 0.05


class NonbasicColumns(NamedTuple):
    """For each tableau column: its signed unit of change, or 0 if fixed, and that unit's cost."""

    directions: np.ndarray
    costs: np.ndarray
    is_slack: np.ndarray


@jit_function
def compute_cost_epsilon(nonbasic: NonbasicColumns) -> float:
    """Return ε, a small fraction of the mean reduced cost of the columns that are not fixed."""
    total, count = 0.0, 0
    for q in range(len(nonbasic.costs)):
        total += nonbasic.costs[q]
        count += nonbasic.directions[q] != 0
    return _EPSILON_FRACTION * total / max(1, count) + MIN_DENOMINATOR

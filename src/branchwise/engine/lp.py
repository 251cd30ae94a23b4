"""The engine's input. Its variables are the LP's columns, followed by the rows' activities."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.structs import Bytes, Indices, Reals, ShortIndices
from branchwise.jit import jit_function

ROUNDING_TOLERANCE = 1e-13
"""The allowed rounding error of a sum, as a fraction of the magnitude of its terms."""
AT_UPPER, BASIC, AT_LOWER = -1, 0, 1
"""The basis statuses. Each is the direction in which the variable can leave its bound."""


class SparseMatrix(NamedTuple):
    starts: Indices
    indices: ShortIndices
    values: Reals


class LinearProgram(NamedTuple):
    """Minimize `costs @ x + constant`. The matrix is scaled to about 1."""

    costs: Reals
    constant: float
    lower: Reals
    upper: Reals
    steps: Reals
    """Each variable is a multiple of this: 1 for an integer column, and 0 if it is continuous."""
    priorities: Indices
    """The branching priority of each column."""
    row_tolerances: Reals
    """The violation of each row up to which a solution must not be pruned."""
    matrix: SparseMatrix
    """By variable: the rows of each column, and then the columns of each row."""


class BasicSolution(NamedTuple):
    """A dual feasible basis. The reduced cost of a row's activity is the row's dual value."""

    statuses: Bytes
    values: Reals
    reduced_costs: Reals


@jit_function
def get_entry_range(matrix: SparseMatrix, variable: int) -> tuple[np.uintp, np.uintp]:
    """The indices are unsigned, which spares numba's test for a negative one."""
    return np.uintp(matrix.starts[variable]), np.uintp(matrix.starts[variable + 1])


@jit_function
def add_multiple(target: Reals, factor: float, matrix: SparseMatrix, variable: int) -> None:
    """Add `factor` times the column or row `variable` to `target`, which is by variable."""
    start, end = get_entry_range(matrix, variable)
    for entry in range(start, end):
        target[matrix.indices[entry]] += factor * matrix.values[entry]


@jit_function
def compute_objective(lp: LinearProgram, values: Reals) -> float:
    objective = lp.constant
    for j in range(len(lp.costs)):
        objective += lp.costs[j] * values[j]
    return objective

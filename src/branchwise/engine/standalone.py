"""Solving a MILP given as arrays, from the slack basis and with no other solver."""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from branchwise.engine.lp import (
    AT_LOWER,
    AT_UPPER,
    BASIC,
    ROUNDING_TOLERANCE,
    BasicSolution,
    LinearProgram,
    SparseMatrix,
)
from branchwise.engine.network import NO_NETWORK
from branchwise.engine.pseudocosts import Pseudocosts
from branchwise.engine.runner import Progress, run_search
from branchwise.engine.state import Options
from branchwise.errors import require

_ROW_TOLERANCE = 1e-9


class MilpResult(NamedTuple):
    solution: np.ndarray
    """Empty if none was found. `objective` is then infinite."""
    objective: float
    dual_bound: float
    """Infinite for an infeasible problem. Limits and rounding errors leave it below `objective`."""
    node_count: int


def solve_milp(
    costs: ArrayLike,
    matrix: ArrayLike,
    row_bounds: tuple[ArrayLike, ArrayLike],
    column_bounds: tuple[ArrayLike, ArrayLike],
    is_integer: ArrayLike,
    node_limit: int = 1_000_000,
    thread_count: int = 1,
) -> MilpResult:
    """Minimize `costs @ x` with `matrix @ x` in `row_bounds` and `x` in finite `column_bounds`."""
    lp, scale_factors = build_lp(costs, matrix, row_bounds, column_bounds, is_integer)
    if (lp.lower > lp.upper).any():
        return MilpResult(np.empty(0), np.inf, np.inf, 0)
    # The simplex needs a finite cutoff, and no solution reaches this one.
    magnitudes = (np.abs(lp.lower) + np.abs(lp.upper))[: len(lp.costs)]
    host = _Incumbent(lp.costs, 1 + 2 * float(np.abs(lp.costs) @ magnitudes))
    shape = len(lp.costs) + 1, 2
    pseudocosts = Pseudocosts(np.ones(shape), np.zeros(shape), np.ones(shape))
    options = Options(node_limit, sys.maxsize, thread_count)
    result = run_search(lp, create_slack_solution(lp), pseudocosts, NO_NETWORK, options, host)
    objective = host.cutoff if len(host.values) else np.inf
    return MilpResult(
        host.values * scale_factors[: len(host.values)],
        objective,
        result.open_nodes[:, 1].min(initial=objective),
        result.progress.node_count,
    )


@dataclass
class _Incumbent:
    costs: np.ndarray
    cutoff: float
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    def get_cutoff(self) -> float:
        return self.cutoff

    def submit_solution(self, values: np.ndarray) -> None:
        if (objective := float(self.costs @ values)) < self.cutoff:
            self.cutoff, self.values = objective, values

    def report_progress(self, progress: Progress) -> bool:
        return True


def build_lp(
    costs: ArrayLike,
    matrix: ArrayLike,
    row_bounds: tuple[ArrayLike, ArrayLike],
    column_bounds: tuple[ArrayLike, ArrayLike],
    is_integer: ArrayLike,
) -> tuple[LinearProgram, np.ndarray]:
    """Return the scaled LP by rows, and the original value of one unit of each of its columns."""
    dense = np.asarray(matrix, float)
    require(
        dense.ndim == 2 and dense.size > 0,
        f"matrix must have rows and columns, but its shape is {dense.shape}",
    )
    lhs, rhs = (np.full(len(dense), side, float) for side in row_bounds)
    costs, lower, upper = (np.full(dense.shape[1], x, float) for x in (costs, *column_bounds))
    require(
        np.isfinite(np.vstack([dense, costs, lower, upper])).all()
        and not np.isnan([lhs, rhs]).any(),
        "costs, matrix and column_bounds must be finite, and row_bounds must not be NaN",
    )
    is_integer = np.full(len(costs), is_integer, bool)
    lower, upper = np.where(is_integer, [np.ceil(lower), np.floor(upper)], [lower, upper])
    column_scales = np.where(is_integer, 1.0, _round_to_power_of_two(upper - lower))
    row_scales = _round_to_power_of_two(np.abs(dense * column_scales).max(axis=1))
    magnitudes = np.abs(dense) @ (np.abs(lower) + np.abs(upper)) / row_scales
    dense = dense * column_scales / row_scales[:, None]
    rows, columns = dense.nonzero()
    starts = np.searchsorted(rows, np.arange(len(dense) + 1))
    lp = LinearProgram(
        costs=costs * column_scales,
        constant=0.0,
        lower=np.r_[lower / column_scales, lhs / row_scales],
        upper=np.r_[upper / column_scales, rhs / row_scales],
        steps=np.r_[is_integer, np.zeros(len(dense))],
        priorities=np.zeros(len(costs), np.intp),
        row_tolerances=_ROW_TOLERANCE + ROUNDING_TOLERANCE * magnitudes,
        matrix=SparseMatrix(starts, columns.astype(np.uint32), dense[rows, columns]),
    )
    return lp, column_scales


def create_slack_solution(lp: LinearProgram) -> BasicSolution:
    """Return the basis with every column at the bound that minimizes its cost."""
    n, m = len(lp.costs), len(lp.row_tolerances)
    statuses = np.r_[np.where(lp.costs < 0, AT_UPPER, AT_LOWER), np.full(m, BASIC)]
    # The engine derives the values and the columns' reduced costs.
    return BasicSolution(statuses.astype(np.int8), np.zeros(n + m), np.zeros(n + m))


def _round_to_power_of_two(values: np.ndarray) -> np.ndarray:
    return np.ldexp(0.5, np.frexp(values)[1])

"""Minimizing a MILP with the solver, and deciding when its result is a proof."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from branchwise.inference.encoding import encode_problem
from branchwise.inference.scaling import limit_bounds, scale_to_integers
from branchwise.inference.solver import EXHAUSTED, PAUSED, SOLUTION, Solver
from branchwise.linear_problem import LinearProblem

_WORK_PER_SECOND = 1.5e8
_OBJECTIVE_TOLERANCE = 1e-6


class Optimizer:
    def __init__(self, problem: LinearProblem, bounded: LinearProblem, units: np.ndarray) -> None:
        """`problem` has integral data, and `bounded` is the same with finite bounds."""
        self._problem, self._bounded, self._units = problem, bounded, units
        self._solver = Solver(encode_problem(bounded))
        self._cutoff = math.inf
        self.is_finished = False
        self.is_proved = False
        """Whether no solution is better than the last that was returned or set."""

    @property
    def seconds(self) -> float:
        """The time spent, estimated from an operation count."""
        return self._solver.work / _WORK_PER_SECOND

    def set_incumbent(self, values: np.ndarray) -> None:
        """Search only for solutions that are better than `values`."""
        objective = self._problem.costs @ (values / self._units)
        if abs(objective) < 2**52:
            self._lower_cutoff(math.ceil(objective - _OBJECTIVE_TOLERANCE) - 1)

    def search(self, seconds: float) -> np.ndarray | None:
        """Return the best solution found in `seconds`, if it improves on the incumbent."""
        work_limit, best = self._solver.work + int(seconds * _WORK_PER_SECOND), None
        while (status := self._solver.search(work_limit)) == SOLUTION:
            best = self._solver.get_solution()
            self._lower_cutoff(int(self._problem.costs @ best) - 1)
        self.is_finished = status != PAUSED
        self.is_proved = status == EXHAUSTED and self._are_bounds_implied()
        return None if best is None else best * self._units

    def _lower_cutoff(self, cutoff: int) -> None:
        self._cutoff = min(self._cutoff, cutoff)
        self._solver.set_cutoff(cutoff)

    def _are_bounds_implied(self) -> bool:
        """Return whether every solution below the cutoff lies within the bounds searched."""
        problem = self._problem
        implied = replace(
            problem,
            matrix=sparse.vstack([problem.matrix, sparse.csr_array(problem.costs[None])], "csr"),
            lhs=np.append(problem.lhs, -np.inf),
            rhs=np.append(problem.rhs, self._cutoff),
        ).tighten_bounds()
        bounded = self._bounded
        return bool(((implied.lower >= bounded.lower) & (implied.upper <= bounded.upper)).all())


def create_optimizer(problem: LinearProblem) -> Optimizer | None:
    """Return None if `problem` has no exact integer form."""
    if not len(problem.costs) or not (scaled := scale_to_integers(problem)):
        return None
    integral = scaled[0].tighten_bounds()
    integral = replace(integral, lower=np.floor(integral.lower), upper=np.ceil(integral.upper))
    bounded = limit_bounds(integral)
    return Optimizer(integral, bounded, scaled[1]) if bounded else None

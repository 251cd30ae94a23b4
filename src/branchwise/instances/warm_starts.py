"""Distinguishing a warm start from an instance's saved result."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyscipopt

from branchwise.scip.result import SolveResult
from branchwise.storage.text import read_text

START_MODES = ("auto", "all", "none")
_OBJECTIVE_HEADER = re.compile(
    r"(?:objective value|=obj=)[ \t:=]*([-+]?\d+\.?\d*(?:e[-+]?\d+)?)", re.I
)


@dataclass(frozen=True)
class FeasibleStart:
    objective: float
    is_solver_output: bool
    """Whether the file states the objective value that it has in this model."""

    def is_result(self, results: Sequence[SolveResult]) -> bool:
        """Return whether no solve improved on it, and it is optimal or was written by a solver."""
        objectives = [result.objective for result in results if result.objective is not None]
        if not objectives or not all(_is_close(value, self.objective) for value in objectives):
            return False
        return self.is_solver_output or any(result.status == "optimal" for result in results)


def inspect_start(model: pyscipopt.Model, path: Path) -> FeasibleStart | None:
    """Describe the start that was added to `model` from `path`, if it is complete and feasible."""
    for solution in model.getSols():
        if model.checkSol(solution, printreason=False, original=True):
            objective = model.getSolObjVal(solution)
            header = _OBJECTIVE_HEADER.search(read_text(path), 0, 500)
            return FeasibleStart(objective, bool(header and _is_close(float(header[1]), objective)))
    return None


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-7, abs_tol=1e-9)

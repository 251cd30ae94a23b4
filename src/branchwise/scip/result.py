"""How a solve ended."""

import math
from dataclasses import dataclass

import pyscipopt

from branchwise.scip.parameters import INFINITY

FINISHED_STATUSES = ("optimal", "gaplimit", "infeasible", "unbounded", "inforunbd")


@dataclass(frozen=True)
class SolveResult:
    """A bound or gap that is not finite is None."""

    status: str
    objective: float | None
    dual_bound: float | None
    gap: float | None
    nodes: int
    seconds: float
    policy_applied: bool
    decisions: int
    decision_seconds: float

    @property
    def solved(self) -> bool:
        """Whether SCIP finished. Reaching the user's gap counts."""
        return self.status in FINISHED_STATUSES


def get_result_fields(model: pyscipopt.Model, searched_nodes: int) -> dict:
    """Return the fields of a `SolveResult` that SCIP knows, with the search's nodes added."""
    status = model.getStatus()
    has_solution = model.getNSols() > 0 and status != "unbounded"
    return {
        "status": status,
        "objective": finite_or_none(model.getSolObjVal(model.getBestSol()))
        if has_solution
        else None,
        "dual_bound": finite_or_none(model.getDualbound()),
        "gap": finite_or_none(model.getGap()) if has_solution else None,
        "nodes": model.getNTotalNodes() + searched_nodes,
    }


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) and abs(value) < INFINITY else None

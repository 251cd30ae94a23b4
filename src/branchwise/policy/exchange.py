"""The incumbent and the dual bound that the solves of a portfolio share.

Both refer to the original problem. Each copy has its own dual reductions and symmetry handling,
so its variable bounds, cuts and nodes do not hold in another, and none of those is shared.
"""

import math
import threading

import numpy as np
import pyscipopt
from pyscipopt import SCIP_HEURTIMING, SCIP_RESULT, SCIP_STAGE

from branchwise.policy.host import PartPlugin, SharedObjects, guard_callback
from branchwise.scip.copying import ModelCopy
from branchwise.scip.parameters import INFINITY
from branchwise.scip.solutions import (
    add_solution,
    get_best_objective,
    get_objective_sign,
)

_FIRST_PRIORITY = 500_000_000


class Exchange:
    """Objective values are in minimized form."""

    def __init__(self) -> None:
        self.dual_bound = -math.inf
        self.objects = SharedObjects()
        self._incumbent: tuple[float, np.ndarray | None] = math.inf, None
        self._lock = threading.Lock()

    def publish(self, copy: ModelCopy) -> bool:
        """Return whether `copy` has improved the incumbent."""
        model, objective = copy.model, get_best_objective(copy.model)
        if objective <= -INFINITY or model.getStatus() in ("unbounded", "inforunbd"):
            return False  # the user's model finds that out by itself
        has_bound = model.getStage() in (SCIP_STAGE.SOLVING, SCIP_STAGE.SOLVED)
        bound = get_objective_sign(model) * model.getDualbound() if has_bound else -math.inf
        with self._lock:
            if has_improved := _is_better(model, objective, self._incumbent[0]):
                self._incumbent = objective, copy.get_best_values()
            # A bound may rest on the incumbent, so it is published second and must be read first.
            self.dual_bound = max(self.dual_bound, bound)
        return has_improved

    def import_solution(self, copy: ModelCopy) -> bool:
        """Give `copy` the incumbent, if that is better than its own. Return whether it was."""
        model, (objective, values) = copy.model, self._incumbent
        is_better = _is_better(model, objective, get_best_objective(model))
        return values is not None and is_better and add_solution(model, copy.variables, values)


def _is_better(model: pyscipopt.Model, objective: float, other: float) -> bool:
    """A solution's objective can change by rounding when another copy takes it."""
    return objective < other and (other == math.inf or model.isLT(objective, other))


class Synchronizer(PartPlugin, pyscipopt.Heur):
    """Calls the host's `synchronize` wherever SCIP can take a solution."""

    def include_in(self, model: pyscipopt.Model) -> None:
        # Not BEFOREPRESOL, where SCIP crashes on a new incumbent that no heuristic owns.
        timing = SCIP_HEURTIMING.BEFORENODE
        timing |= SCIP_HEURTIMING.DURINGLPLOOP | SCIP_HEURTIMING.AFTERLPLOOP
        model.includeHeur(
            self, "branchwise-exchange", "other threads", "X", _FIRST_PRIORITY, timingmask=timing
        )

    def poll(self) -> None:
        self.host.synchronize()

    @guard_callback
    def heurexec(self, timing: int, is_infeasible: bool) -> SCIP_RESULT | None:
        return SCIP_RESULT.FOUNDSOL if self.host.synchronize() else None

"""A warm start that is completed or repaired when the solve begins.

SCIP discards an infeasible start, and its `completesol` heuristic never changes an integer value.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyscipopt
from pyscipopt import SCIP_HEURTIMING, SCIP_PARAMSETTING, SCIP_RESULT

from branchwise.instances.editing import ObjectiveTransform
from branchwise.instances.getters import call_getter, get_int, get_pointer
from branchwise.scip import introspection, presets
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.copying import ModelCopy, has_memory_for_copy, open_copy
from branchwise.scip.library import detach_owner, get_handle
from branchwise.scip.log_capture import write_log_line
from branchwise.scip.parameters import INFINITY, Parameters
from branchwise.scip.solutions import get_best_solution, get_objective_sign, submit_solution

FEASIBLE, COMPLETED, REPAIRED, UNUSED = "feasible", "completed", "repaired", "unused"
# The user's switch for completing starts holds for repairing them too.
_SWITCH = "heuristics/completesol/freq"
_FIRST_PRIORITY = 10_000_000
# Limits on nodes, not on seconds, so that a solve repeats exactly.
_SETTINGS: Parameters = {
    "limits/nodes": 500,
    "limits/stallnodes": 20,
    "limits/gap": 0.01,
    "misc/usesymmetry": 0,
    "presolving/maxrestarts": 0,
    "separating/maxrounds": 0,
    "separating/maxroundsroot": 3,
    **presets.PSEUDOCOST_RULE,
    **presets.NO_NEIGHBORHOODS,
    **presets.NO_COSTLY_DIVES,
}
_TIME_LIMIT_FRACTION = 0.5
_TOLERANCE = 1e-5


class WarmStart(pyscipopt.Heur):
    """Adds `values`, by `SCIP_VAR*`, to `model`. After the solve, `status` is their outcome.

    SCIP's own files omit zeros, while a partial start omits unknown values. So missing variables
    are zero if that is feasible, and free otherwise.
    """

    model: pyscipopt.Model

    def __init__(
        self,
        model: pyscipopt.Model,
        values: Mapping[int, float],
        transform: ObjectiveTransform | None = None,
        path: Path | None = None,
        unknown_count: int = 0,
    ) -> None:
        self.path, self._unknown_count = path, unknown_count
        self.values = {key: value for key, value in values.items() if abs(value) < INFINITY}
        self._transform = transform or ObjectiveTransform()
        self._missing_count = model.getNVars(transformed=False) - len(self.values)
        self._is_pending = False
        self._reject("it has no values")
        if not self.values:
            return
        self._reject("it is infeasible, and the solve ended before its repair")
        self._add_if_feasible(model)
        if model.getParam(_SWITCH) < 0:
            if self.status == UNUSED:
                self._reject(f"it is infeasible, and {_SWITCH} = -1 switches off its repair")
            return
        self._is_pending = True
        # SCIP can't remove a plug-in, so each start of a model needs its own name.
        name = f"branchwise-start-{get_int('SCIPgetNHeurs', get_handle(model))}"
        model.includeHeur(
            self, name, "repair of the warm start", "W", _FIRST_PRIORITY, freq=0,
            timingmask=SCIP_HEURTIMING.BEFOREPRESOL,
        )  # fmt: skip
        detach_owner(self)

    def describe(self) -> str:
        """Return one line on what became of the start."""
        counts = {"unknown names ignored": self._unknown_count}
        counts["variables without a value"] = self._missing_count if self.values else 0
        details = "".join(f"; {label}: {count}" for label, count in counts.items() if count)
        return f"{self.path}: " * bool(self.path) + self._outcome + details

    def heurexec(self, timing: int, is_infeasible: bool) -> dict:
        if not self._is_pending:
            return {"result": SCIP_RESULT.DIDNOTRUN}
        self._is_pending, is_found = False, False
        # The big-M handler can reject a start that passed the check before the solve.
        if self.status == UNUSED or not self.model.getNSols():
            try:
                is_found = self._repair()
            except Exception as error:  # raised through SCIP, it would end the solve
                self._reject(f"its repair failed with {error!r}")
        write_log_line(self.model, f"warm start: {self.describe()}")
        return {"result": SCIP_RESULT.FOUNDSOL if is_found else SCIP_RESULT.DIDNOTFIND}

    def heurfree(self) -> None:
        self.model = None

    def _reject(self, reason: str) -> None:
        self.status, self._outcome = UNUSED, f"not used, since {reason}"

    def _accept(self, status: str, objective: float, detail: str = "") -> None:
        objective = self._transform.convert_objective(objective)
        self.status, self._outcome = status, f"{status}{detail}, objective {objective:.10g}"

    def _add_if_feasible(self, model: pyscipopt.Model) -> None:
        solution = model.createOrigSol()
        for variable in model.getVars():
            if value := self.values.get(variable.ptr()):
                model.setSolVal(solution, variable, value)
        if model.checkSol(solution, printreason=False, original=True):
            self._accept(FEASIBLE, model.getSolObjVal(solution))
            model.addSol(solution)
        else:
            model.freeSol(solution)

    def _repair(self) -> bool:
        model, start_time = self.model, time.perf_counter()
        if not has_memory_for_copy(model):
            self._reject("it is infeasible, and limits/memory leaves no memory for its repair")
            return False
        repair = _Repair(model, self.values)
        if not repair.is_integer.any():
            self._reject("it is infeasible, and the model has no integer variables")
            return False
        values = repair.find_solution()
        if values is None or not self._submit(repair.variables, values):
            self._reject("it is infeasible, and no solution was found near it")
            return False
        is_given = repair.is_integer & ~np.isnan(repair.start)
        is_changed = abs(values - repair.start) > _TOLERANCE * np.maximum(1, abs(values))
        detail = f" in {time.perf_counter() - start_time:.2f} s, "
        if changed_count := (is_changed & is_given).sum():
            detail += f"changing {changed_count} of its {is_given.sum()} integer values"
        else:
            detail += f"keeping its {is_given.sum()} integer values"
        is_completed = self._missing_count and not is_changed.any()
        self._accept(COMPLETED if is_completed else REPAIRED, repair.evaluate(values), detail)
        return True

    def _submit(self, variables: np.ndarray, values: np.ndarray) -> bool:
        model, incumbent_count = self.model, self.model.getNBestSolsFound()
        is_stored = submit_solution(model, variables, values)
        if model.getNBestSolsFound() > incumbent_count:
            # Before presolving, SCIP dereferences the heuristic of a new incumbent unchecked.
            heuristic = get_pointer("SCIPfindHeur", get_handle(model), self.name.encode())
            call_getter(None, "SCIPsolSetHeur", get_best_solution(model), heuristic)
        return is_stored


class _Repair:
    """Side solves near a start. NaN marks a variable that has no value, or that is free."""

    def __init__(self, model: pyscipopt.Model, values: Mapping[int, float]) -> None:
        columns = introspection.get_columns(model)
        self._model, self.variables = model, np.array(list(columns), np.uintp)
        integral, self._lower, self._upper, self._costs = np.array(list(columns.values())).T
        self.is_integer = integral > 0
        self.start = np.array([values.get(variable, math.nan) for variable in columns])
        now, limit = model.getSolvingTime(), model.getParam("limits/time")
        self._deadline = now + _TIME_LIMIT_FRACTION * (limit - now)

    def find_solution(self) -> np.ndarray | None:
        """Fix the start's integers. If that fails, free those that a nearest solution changes."""
        rounded = np.clip(np.rint(self.start), np.ceil(self._lower), np.floor(self._upper))
        integers = np.where(self.is_integer, rounded, np.nan)
        if np.isnan(integers).all():
            return self._solve_fixed(np.clip(self.start, self._lower, self._upper))
        if (values := self._solve_fixed(integers)) is not None:
            return values
        # The LP relaxation is several times quicker, and often shows which integers to free.
        for is_relaxed in True, False:
            if (nearest := self._find_nearest(integers, is_relaxed)) is None:
                return None
            is_kept = abs(nearest - integers) <= _TOLERANCE
            if (values := self._solve_fixed(np.where(is_kept, integers, np.nan))) is not None:
                return values
        return nearest

    def evaluate(self, values: np.ndarray) -> float:
        sign = get_objective_sign(self._model)
        return sign * float(self._costs @ values) + self._model.getObjoffset(original=True)

    def _solve_fixed(self, fixed_values: np.ndarray) -> np.ndarray | None:
        with self._open_copy(fixed_values) as copy:
            copy.optimize(None, None)
            return copy.get_best_values()

    def _find_nearest(self, integers: np.ndarray, is_relaxed: bool) -> np.ndarray | None:
        """Minimize the L1 distance to `integers` over the whole model."""
        with self._open_copy(None) as copy:
            model, terms = copy.model, []
            by_pointer = {variable.ptr(): variable for variable in model.getVars()}
            for index in np.flatnonzero(~np.isnan(integers)):
                difference = by_pointer[int(copy.variables[index])] - integers[index]
                if integers[index] <= self._lower[index]:
                    terms.append(difference)
                elif integers[index] >= self._upper[index]:
                    terms.append(-difference)
                else:
                    terms.append(distance := model.addVar())
                    model.addCons(distance >= difference)
                    model.addCons(distance >= -difference)
            model.setObjective(pyscipopt.quicksum(terms), "minimize")
            if is_relaxed:
                model.relax()
            copy.optimize(None, None)
            return copy.get_best_values()

    @contextmanager
    def _open_copy(self, fixed_values: np.ndarray | None) -> Iterator[ModelCopy]:
        with open_copy(self._model, self.variables, fixed_values) as copy:
            enforce_big_m_rows(copy.model)
            copy.model.setPresolve(SCIP_PARAMSETTING.FAST)
            remaining_seconds = max(self._deadline - self._model.getSolvingTime(), 0)
            copy.model.setParams(_SETTINGS | {"limits/time": remaining_seconds})
            yield copy

"""CVXPY: `problem.solve(solver=branchwise.cvxpy_solver("mine.policy"))`."""

import math
import weakref
from collections.abc import Iterator
from typing import Any

import cvxpy
import numpy as np
import pyscipopt
from cvxpy import settings
from cvxpy.reductions.solvers.conic_solvers.scip_conif import SCIP

from branchwise.instances.editing import ObjectiveTransform, set_names
from branchwise.instances.names import get_constraints_by_name
from branchwise.integrations.adapter import Adapter, AdapterMixin, is_part_switch
from branchwise.policy.policy import PolicyLike
from branchwise.policy.solve_request import SolveRequest

MODEL_TYPE = cvxpy.Problem
_OFFSET_KEY = "branchwise_offset"
# A solver sees a problem only when CVXPY first compiles it, and later just its solver cache.
_problems: weakref.WeakSet[Any] = weakref.WeakSet()


class _Solver(AdapterMixin, SCIP):
    def __init__(self, adapter: Adapter) -> None:
        super().__init__()
        self.adapter = adapter
        self._user_parameters: list[str] = []

    def name(self) -> str:
        return "BRANCHWISE"

    def can_solve(self, problem_form: Any) -> bool:
        _problems.add(problem_form._problem)
        return super().can_solve(problem_form)

    def apply(self, problem: Any) -> tuple[dict, dict]:
        data, inverse_data = super().apply(problem)
        inverse_data["is_mip"] = False  # or `invert` would drop the duals that `_solve` adds
        return data | {_OFFSET_KEY: float(inverse_data[settings.OFFSET])}, inverse_data

    def solve_via_data(
        self,
        data: dict,
        warm_start: bool,
        verbose: bool,
        solver_opts: dict,
        solver_cache: dict | None = None,
    ) -> dict:
        self._start = data["init_value"] if warm_start else ()
        problem = next((p for p in list(_problems) if p._solver_cache is solver_cache), None)
        data = data | {"problem": problem}
        return super().solve_via_data(data, False, verbose, solver_opts, solver_cache)

    def _set_params(self, model: pyscipopt.Model, verbose: bool, options: dict, *rest: Any) -> None:
        parameters = dict(options)
        parameters |= parameters.pop("scip_params", {})
        self._user_parameters = list(parameters)
        parameters = {n: value for n, value in parameters.items() if not is_part_switch(n, value)}
        super()._set_params(model, verbose, parameters, *rest)

    def _solve(
        self, model: pyscipopt.Model, variables: list, rows: list, data: dict, dims: dict
    ) -> dict:
        _copy_names(model, variables, rows, data, data["problem"])
        values = zip(variables, self._start, strict=False)
        start = {variable.ptr(): value for variable, value in values if not math.isnan(value)}
        transform = _get_transform(data["problem"], data)
        self.adapter.prepare(model, self._user_parameters, start, transform)
        solution = super()._solve(model, variables, rows, data, dims)
        if (duals := self.adapter.finish().duals) is not None:
            by_pointer = {p: duals[name] for name, p in get_constraints_by_name(model).items()}
            # CVXPY's multipliers are those of a minimization, with the opposite sign.
            y = -transform.sign * np.array([by_pointer[r.ptr()] if r else 0.0 for r in rows])
            solution[settings.EQ_DUAL], solution[settings.INEQ_DUAL] = np.split(
                y, [dims[settings.EQ_DIM]]
            )
        return solution


class _Builder(_Solver):
    def _solve(
        self, model: pyscipopt.Model, variables: list, rows: list, data: dict, dims: dict
    ) -> dict:
        return {"model": model, "variables": variables, "rows": rows}


def cvxpy_solver(policy: PolicyLike | None = None, **options: Any) -> SCIP:
    """Return CVXPY's SCIP interface with a policy. `options` are fields of `SolveRequest`."""
    return _Solver(Adapter(SolveRequest(policy=policy, **options)))


def solve_model(problem: Any, adapter: Adapter, log: bool) -> None:
    try:
        problem.solve(solver=_Solver(adapter), warm_start=False, solver_verbose=log)
    except cvxpy.SolverError:
        # CVXPY also raises this for a limit without a solution, which is a normal result.
        if adapter.result is None:
            raise


def build_scip_model(problem: Any) -> pyscipopt.Model:
    builder = _Builder(Adapter(SolveRequest()))
    # Compiling a copy preserves the cached solving chain of `problem`.
    data, _, _ = cvxpy.Problem(problem.objective, problem.constraints).get_problem_data(builder)
    built = builder.solve_via_data(data, False, False, {})
    _copy_names(built["model"], built["variables"], built["rows"], data, problem)
    _get_transform(problem, data).apply(built["model"])
    return built["model"]


def _get_transform(problem: Any, data: dict) -> ObjectiveTransform:
    """CVXPY gives SCIP a minimization without a constant."""
    is_maximization = problem is not None and isinstance(problem.objective, cvxpy.Maximize)
    return ObjectiveTransform(data[_OFFSET_KEY], is_maximization)


def _copy_names(
    model: pyscipopt.Model, variables: list, rows: list, data: dict, problem: Any
) -> None:
    """Name columns as in `x[0,1]`, and rows by their label or as in `constraints[2][0,1]`."""
    program, names = data[settings.PARAM_PROB], {}
    for variable in program.variables:
        entries = _name_entries(variable.name(), variable.shape)
        for column, name in enumerate(entries, program.var_id_to_col[variable.id]):
            names[variables[column].ptr()] = name
    originals = {c.id: (i, c) for i, c in enumerate(problem.constraints if problem else ())}
    first_row = 0
    for constraint in program.constraints:
        index, original = originals.get(constraint.id, (0, None))
        is_linear = isinstance(constraint, cvxpy.Zero | cvxpy.NonNeg)
        if is_linear and original is not None and original.size == constraint.size:
            entries = _name_entries(original.label or f"constraints[{index}]", original.shape)
            pairs = zip(rows[first_row : first_row + constraint.size], entries, strict=True)
            names |= {row.ptr(): name for row, name in pairs if row}
        first_row += constraint.size
    set_names(model, names)


def _name_entries(name: str, shape: tuple[int, ...]) -> Iterator[str]:
    """CVXPY flattens in column-major order."""
    for index in np.ndindex(shape[::-1]):
        yield f"{name}[{','.join(map(str, index[::-1]))}]" if index else name

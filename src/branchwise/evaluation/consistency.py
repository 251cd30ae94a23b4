"""Checking that runs on one model agree about its answer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import pyscipopt

from branchwise.errors import ContradictionError
from branchwise.evaluation.runs import Run, run_solver
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.instances.discovery import Instance
from branchwise.instances.reader import open_model
from branchwise.scip import introspection
from branchwise.scip.big_m import enforce_big_m_rows
from branchwise.scip.result import get_result_fields
from branchwise.scip.solve_options import SolveOptions
from branchwise.workers.pool import Failure, Pool, Task, compute_task_timeout

# SCIP accepts solutions that violate rows by 1e-6, which can move an objective by somewhat more.
_TOLERANCE = 1e-5


def find_contradictions(runs: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """Yield pairs in which the bound of the first run excludes the best solution, the second's."""

    def get_rank(run: Run) -> float:
        if run.status == "unbounded":
            return -math.inf
        return math.inf if run.objective is None else run.objective * (-1 if run.maximise else 1)

    solution_run = min(runs, key=get_rank, default=None)
    for bound_run in runs:
        if solution_run and bound_run is not solution_run and _excludes(bound_run, solution_run):
            yield bound_run, solution_run


def require_consistent(runs: Sequence[Run]) -> None:
    for bound_run, solution_run in find_contradictions(runs):
        raise ContradictionError(
            f"{bound_run.model}: the runs contradict each other: {bound_run.contender} (seed "
            f"{bound_run.seed}) ended {bound_run.status} with bound {bound_run.dual_bound}, but "
            f"{solution_run.contender} (seed {solution_run.seed}) ended {solution_run.status} "
            f"with objective {solution_run.objective}; the model may be numerically unstable"
        )


def find_wrong_runs(
    instance: Instance,
    runs: Sequence[Run],
    get_solver: Callable[[Run], SolverConfig],
    options: SolveOptions,
    pool: Pool,
) -> Iterator[tuple[Run, str]]:
    """Yield each wrong run on one model, and the evidence.

    A contradiction is settled by verifying the better solution: either it refutes the other runs'
    bounds, or it was not a solution.
    """
    remaining = list(runs)
    while pair := next(find_contradictions(remaining), None):
        solution_run = pair[1]
        limit = 2 * solution_run.seconds + 1
        call = partial(verify_run, instance, solution_run, get_solver(solution_run), options, limit)
        ((_, verified),) = pool.stream([Task(call, timeout=compute_task_timeout(2 * limit))])
        wrong = [] if isinstance(verified, Failure) else _find_contradicted(remaining, verified)
        if not wrong:
            wrong = [
                (
                    solution_run,
                    f"its solution of objective {solution_run.objective} failed verification",
                )
            ]
        yield from wrong
        remaining = [run for run in remaining if all(run is not other for other, _ in wrong)]


def verify_run(
    instance: Instance, claim: Run, solver: SolverConfig, options: SolveOptions, limit: float
) -> Run:
    """Repeat a run, and return it with the objective that its rounded integer values really give.

    That objective comes from default SCIP on a fresh copy of the model with those values fixed.
    """
    values: list[float] = []

    def store_solution(model: pyscipopt.Model) -> None:
        if model.getNSols():
            values.extend(map(model.getVal, _get_variables(model)))

    instance = instance if claim.warm_start == "used" else instance.without_start()
    repeated = run_solver(instance, claim.seed, solver, options, limit, on_solved=store_solution)
    if repeated.status == "unbounded" or not values:
        return repeated
    with open_model(instance.path) as model:
        enforce_big_m_rows(model)
        for variable, value in zip(_get_variables(model), values, strict=True):
            if introspection.is_integer(variable.ptr()):
                is_infeasible, _ = model.fixVar(variable, round(value))
                if is_infeasible:
                    return replace(repeated, status="infeasible", objective=None)
        model.setParams({"limits/time": limit, "misc/catchctrlc": False})
        model.optimizeNogil()
        return replace(repeated, **get_result_fields(model, 0))


def _find_contradicted(runs: Sequence[Run], verified: Run) -> list[tuple[Run, str]]:
    evidence = f"a solution of objective {verified.objective} was verified"
    return [
        (run, f"it ended {run.status} with bound {run.dual_bound}, but {evidence}")
        for run in runs
        if _excludes(run, verified)
    ]


def _get_variables(model: pyscipopt.Model) -> list:
    """Return the original variables in an order that the solver's seed does not change."""
    return sorted(model.getVars(), key=lambda variable: variable.getIndex())


def _excludes(bound_run: Run, solution_run: Run) -> bool:
    if solution_run.status == "unbounded":
        return bound_run.status in ("optimal", "gaplimit", "infeasible")
    if solution_run.objective is None:
        return False
    if bound_run.status == "infeasible":
        # Under the dual task's objective limit it only means that nothing better exists.
        return bound_run.dual_integral is None
    if bound_run.dual_bound is None:
        return False
    excess = (bound_run.dual_bound - solution_run.objective) * (-1 if bound_run.maximise else 1)
    return excess > _TOLERANCE * max(1, abs(solution_run.objective))

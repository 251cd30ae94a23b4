"""Solving a test case in its mode, which is a way in which users call SCIP."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np
import pyscipopt
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMSETTING, SCIP_STAGE, quicksum

from branchwise import Policy
from branchwise.policy import thread_allocation
from branchwise.policy.coordinator import Coordinator
from tools.differential.problem import INF
from tools.differential.reference import TIME_LIMIT, Reference, Result
from tools.differential.scip_model import add_row, build_scip_model

MODES = [
    *["plain"] * 7, "objlimit", "objlimit", "gap", "nodes", "time", "solutions", "interrupt",
    "restart", "resolve", "reopt", "priorities", "tight", "bare",
]  # fmt: skip
_RESUMABLE = ("timelimit", "bestsollimit", "userinterrupt")


@dataclass
class Case:
    mode: str
    first: Reference
    second: Reference | None = None
    """The modified problem that the modes `resolve` and `reopt` solve next."""
    fraction: float = 0.0
    """A random number below 1 that scales the mode's limit."""
    known_objective: float = INF


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)
    """Which parts of SCIP and of the policy took part."""

    def find_error(self) -> str | None:
        return next(filter(None, (result.find_error() for result in self.results)), None)


class Interrupter(pyscipopt.Eventhdlr):
    def eventinit(self) -> None:
        self.model.catchEvent(SCIP_EVENTTYPE.BESTSOLFOUND, self)

    def eventexec(self, event: Any) -> None:
        if self.model.getStage() == SCIP_STAGE.SOLVING:
            self.model.interruptSolve()


def run_case(case: Case, policy: Policy | None, seed: int = 0, threads: int = 1) -> Outcome:
    # Most cases never pause their helpers, or these small problems would be solved without them.
    is_eager = case.fraction * 10 % 1 < 0.8
    patch = mock.patch.object(thread_allocation, "_is_search_better", return_value=False)
    with patch if is_eager else nullcontext():
        return _run_case(case, policy, seed, threads)


def _run_case(case: Case, policy: Policy | None, seed: int, threads: int) -> Outcome:
    problem, mode, outcome = case.first.problem, case.mode, Outcome()
    model, x = build_scip_model(problem, mode == "reopt")
    model.setParams({f"randomization/{n}": seed for n in ("randomseedshift", "permutationseed")})

    def solve(reference: Reference, objective_limit: float = INF) -> str:
        outcome.results.append(_optimize(model, x, reference, objective_limit))
        if not outcome.results[-1].status.startswith("error"):
            outcome.usage |= Counter(_get_usage(model, policy))
        return outcome.results[-1].status

    objective_limit = _configure_mode(model, x, case)
    attachment = policy.attach(model, force=True, threads=threads) if policy else None
    if attachment:
        attachment.thread_count = threads  # `attach` lowers it to the cores
    if mode in ("time", "solutions", "interrupt"):
        for step in range(1, 60):
            if mode == "time":
                seconds = 0.002 * (1 + case.fraction) * 1.4**step
                model.setParam("limits/time", min(TIME_LIMIT, seconds))
            elif mode == "solutions":
                model.setParam("limits/bestsol", step)
            if solve(case.first) not in _RESUMABLE or model.getSolvingTime() >= TIME_LIMIT:
                break
    elif not solve(case.first, objective_limit).startswith("error"):
        if mode in ("gap", "nodes"):
            model.setParams({"limits/gap": 0.0, "limits/nodes": -1})
            solve(case.first)
        elif case.second:
            _modify_problem(model, x, case.second, mode == "reopt")
            solve(case.second)
    if attachment:
        outcome.usage["searched"] = int(attachment.searched_nodes > 0)
        outcome.usage["nodes"] = attachment.searched_nodes
        outcome.usage["network"] = int(bool(policy and policy.network and attachment.decisions))
        coordinator = attachment.plugins.get(Coordinator)
        solvers = [solver for solver in coordinator.solvers if solver.host] if coordinator else []
        outcome.usage["delegated"], outcome.usage["helped"] = len(solvers) > 0, len(solvers) > 1
        if attachment.error or not attachment.applied:
            outcome.results.append(Result(case.first, f"error: {attachment.notice}"))
    model.free()
    return outcome


def _configure_mode(model: pyscipopt.Model, x: list, case: Case) -> float:
    """Return the objective limit in minimised form."""
    problem, fraction, known = case.first.problem, case.fraction, case.known_objective
    match case.mode:
        case "objlimit":
            offset = problem.sign * problem.offset
            margin = max(abs(known - offset) * 0.01, 30 * case.first.tolerance)
            shift = margin * (-0.3 if fraction < 0.3 else fraction)
            limit = known + shift if known < INF else 1e3 + offset
            model.setObjlimit(problem.sign * limit)
            return limit
        case "gap":
            model.setParam("limits/gap", 0.03 * fraction)
        case "nodes":
            model.setParam("limits/nodes", 1 + int(20 * fraction))
        case "restart":
            model.setParam("limits/autorestartnodes", 2 + int(4 * fraction))
            model.setParam("presolving/maxrestarts", 3)
        case "priorities":
            for index, variable in enumerate(x):
                model.chgVarBranchPriority(variable, index % 3 - 1)
        case "tight":
            model.setParam("numerics/feastol", 1e-8)
        case "bare":
            model.setHeuristics(SCIP_PARAMSETTING.OFF)
            model.setPresolve(SCIP_PARAMSETTING.OFF)
        case "interrupt":
            model.includeEventhdlr(Interrupter(), "interrupter", "")
    return INF


def _modify_problem(model: pyscipopt.Model, x: list, second: Reference, reoptimise: bool) -> None:
    problem = second.problem
    objective = quicksum(cost * variable for cost, variable in zip(problem.cost, x, strict=True))
    sense = "maximize" if problem.maximise else "minimize"
    if reoptimise:
        model.freeReoptSolve()
        model.chgReoptObjective(objective, sense)
    else:
        model.freeTransform()
        model.setObjective(objective + problem.offset, sense)
        add_row(model, x, problem.rows[-1])


def _optimize(
    model: pyscipopt.Model, x: list, reference: Reference, objective_limit: float
) -> Result:
    try:
        model.optimize()
    except Exception as error:  # PySCIPOpt raises bare exceptions
        return Result(reference, f"error: {error}")
    sign = reference.problem.sign
    solutions = tuple(
        (model.getSolObjVal(solution), [model.getSolVal(solution, variable) for variable in x])
        for solution in model.getSols()[:3]
    )
    reference.submit(np.array(solutions[0][1]) if solutions else None)
    primal, dual = sign * solutions[0][0] if solutions else INF, sign * model.getDualbound()
    return Result(reference, model.getStatus(), primal, dual, solutions, objective_limit)


def _get_usage(model: pyscipopt.Model, policy: Policy | None) -> dict[str, int]:
    is_transformed = model.getStage() in (SCIP_STAGE.SOLVING, SCIP_STAGE.SOLVED)
    constraints = model.getConss() if is_transformed and policy else []
    links = (c for c in constraints if c.getConshdlrName() == "varbound")
    has_lazy_links = bool(policy and policy.lazy)
    usage = {
        "restarted": model.getNTotalNodes() > model.getNNodes(),
        "stopped": model.getStatus() not in ("optimal", "infeasible", "unbounded", "inforunbd"),
        "lazy": has_lazy_links and any(not c.isInitial() and c.isRemovable() for c in links),
    }
    return {name: int(is_used) for name, is_used in usage.items()}

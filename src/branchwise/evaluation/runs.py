"""Timed solves."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pyscipopt

from branchwise.evaluation.bound_trace import (
    BoundTrace,
    DualTaskClock,
    compute_dual_integral,
    downsample_trace,
)
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.instances.discovery import Instance
from branchwise.policy.policy import Policy
from branchwise.policy.session import Session, prepare_solve, read_initial_bounds
from branchwise.scip.parameters import set_time_limit
from branchwise.scip.result import SolveResult, finite_or_none
from branchwise.scip.solve_options import SolveOptions
from branchwise.scip.statistics import read_time_fractions

# A run that SCIP's wall clock stopped is resumed until it has had this fraction of its CPU time.
_FULL_FRACTION = 0.98
# Without a time limit, a failed run counts as this many times the slowest run of its trial.
_FAILURE_FACTOR = 10

LimitFunction = Callable[[pyscipopt.Model], float]
"""Returns the seconds that a run may take, given its current bounds."""


@dataclass(frozen=True)
class Run(SolveResult):
    """`seconds` is the time from attaching the policy on, or the time limit if that was hit.

    It is CPU time on one thread, and wall-clock time on several.
    """

    model: str
    seed: int
    contender: str
    maximise: bool
    limit: float | None
    primal_dual_integral: float
    """The gap in percent, integrated over seconds."""
    dual_integral: float | None = None
    """The score of the ML4CO dual task, under that protocol. More is better."""
    bounds: list[list[float | None]] = field(default_factory=list, repr=False)
    """Seconds, primal bound and dual bound, over the course of a run that did not finish."""
    warm_start: str | None = None
    """`used`, or `ignored` if the start was the instance's own result."""
    failure: str | None = None
    """Why the run has the status `failed`: a crash, a hang, an error or a wrong answer."""
    root_seconds: float | None = field(default=None, repr=False)
    """When the root's cut loop had ended, if it had and bounds were traced."""
    time_fractions: dict[str, float] = field(default_factory=dict, repr=False)
    threads: int = 1
    cpu_seconds: float = 0.0
    """Those of all threads."""


def create_failed_run(instance: Instance, seed: int, name: str, limit: float, reason: str) -> Run:
    """Return a run that counts as unfinished at `limit`. See `charge_failures` for no limit."""
    seconds = finite_or_none(limit) or 0.0
    result = SolveResult("failed", None, None, None, 0, seconds, False, 0, 0.0)
    return Run(
        **vars(result), model=instance.name, seed=seed, contender=name, maximise=False,
        limit=finite_or_none(limit), primal_dual_integral=100 * seconds, failure=reason,
    )  # fmt: skip


def charge_failures(trial: Sequence[Run]) -> list[Run]:
    seconds = _FAILURE_FACTOR * max(run.seconds for run in trial)
    return [
        replace(run, seconds=seconds, primal_dual_integral=100 * seconds)
        if run.failure and run.limit is None
        else run
        for run in trial
    ]


def run_solver(
    instance: Instance,
    seed: int,
    solver: SolverConfig,
    options: SolveOptions,
    limit: float = math.inf,
    trace: bool = False,
    deadline: float = math.inf,
    adapt_limit: LimitFunction | None = None,
    on_solved: Callable[[pyscipopt.Model], None] = lambda model: None,
) -> Run:
    """Solve for `limit` seconds (see `Run`), or until `time.monotonic()` passes `deadline`.

    With `trace`, `adapt_limit` replaces `limit`, but an unfinished run counts as at least that.
    """
    limit, rule = min(limit, options.time_limit), solver.load_rule(seed)
    policy = solver.policy
    if solver.parameters and options.threads > 1:  # for SCIP's own concurrent solving
        options = replace(options, parameters=solver.parameters | options.parameters)
    elif solver.parameters:
        policy = policy or Policy(solver.parameters)
    if policy and options.threads > 1:
        policy.portfolio.load_kernels(policy, options.threads)
    start_path = instance.find_start()
    with prepare_solve(
        instance.path, options, policy, force=solver.force, seed=seed, start_path=start_path
    ) as session:
        model = session.model
        model.setParam("misc/catchctrlc", False)
        if rule:
            session.set_rule(rule)
        dual_task = DualTaskClock(model, limit) if options.is_dual_task else None
        is_traced = trace and limit < math.inf and not session.is_concurrent
        history = BoundTrace(model) if dual_task or is_traced else None
        try:
            if dual_task:
                session.optimize()
            elif adapt_limit and history:
                _solve_until(session, adapt_limit, deadline, history)
                limit = min(max(limit, session.compared_seconds), options.time_limit)
            else:
                _solve_until(session, lambda model: limit, deadline)
        except Exception as error:
            if solver.rule is not None:
                raise  # the traceback of the user's own function is the useful report
            return create_failed_run(instance, seed, solver.name, limit, repr(error))
        # SCIP's integral and bounds are on the wall clock.
        cpu_fraction = 1 if dual_task else min(1, session.compared_seconds / session.wall_seconds)
        seconds = limit if model.getStatus() == "timelimit" else session.compared_seconds
        fields = vars(session.get_result(seconds))
        fields["policy_applied"] &= bool(solver.policy)
        fields["policy_applied"] |= callable(solver.rule)
        run = Run(
            **fields,
            limit=finite_or_none(limit),
            model=instance.name,
            seed=seed,
            contender=solver.name,
            maximise=model.getObjectiveSense() == "maximize",
            primal_dual_integral=cpu_fraction * model.getPrimalDualIntegral(),
            warm_start="used" if start_path and not session.start_warning else None,
            time_fractions=read_time_fractions(model) if history else {},
            threads=session.thread_count,
            cpu_seconds=session.cpu_seconds,
        )
        on_solved(model)
        if history is None:
            return run
        points = [[cpu_fraction * moment, *bounds] for moment, *bounds in history.finish()]
        if dual_task:
            floor = read_initial_bounds(instance.path).get("dual_bound")
            score = compute_dual_integral(points, dual_task.start_time, limit, floor, run.maximise)
            run = replace(run, dual_integral=score)
        root_seconds = history.root_seconds and cpu_fraction * history.root_seconds
        return replace(
            run, root_seconds=root_seconds, bounds=[] if run.solved else downsample_trace(points)
        )


def _solve_until(
    session: Session, get_limit: LimitFunction, deadline: float, trace: BoundTrace | None = None
) -> None:
    """Solve until the session has had its seconds, which `trace` updates as the bounds change.

    Stopping to check them would end SCIP's root early.
    """
    model = session.model

    def update_limit() -> None:
        set_time_limit(model, max(offset + get_limit(model), 0))

    if trace:
        trace.on_change = update_limit
    while True:
        offset = model.getSolvingTime() - session.compared_seconds
        update_limit()
        session.optimize()
        has_had_time = session.cpu_seconds > _FULL_FRACTION * get_limit(model)
        is_over = session.thread_count > 1 or has_had_time or time.monotonic() > deadline
        if is_over or model.getStatus() != "timelimit":
            return

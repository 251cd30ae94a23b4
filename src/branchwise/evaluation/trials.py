"""Trials: all the runs on one instance and seed, made by one worker."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyscipopt

from branchwise.evaluation.gaps import get_gap_at
from branchwise.evaluation.runs import LimitFunction, Run, run_solver
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.instances.discovery import Instance
from branchwise.scip.solutions import get_objective_sign
from branchwise.scip.solve_options import SolveOptions

IGNORED = "ignored"
_MIN_CAP_SECONDS = 0.2
_TIME_CAP_FACTOR, _GAP_CAP_FACTOR = 2.5, 3.0
_EXTENSION_FACTOR = 2.0
# A lead of the dual bound counts from this fraction of the best gap.
_MIN_LEAD = 0.05


def run_paired_trial(
    instance: Instance,
    seed: int,
    solvers: Sequence[SolverConfig],
    options: SolveOptions,
    limit: float,
    first_index: int,
) -> list[Run]:
    """Give every solver the same limit. Rotating `first_index` spreads the gain of warm caches."""
    order = [solvers[(first_index + k) % len(solvers)] for k in range(len(solvers))]

    def run_all(instance: Instance) -> list[Run]:
        return [run_solver(instance, seed, solver, options, limit, trace=True) for solver in order]

    return _run_without_result_as_start(run_all, instance)


def run_capped_trial(
    instance: Instance,
    seed: int,
    solvers: Sequence[SolverConfig],
    options: SolveOptions,
    limit: float,
    seconds: float,
) -> list[Run]:
    """Stop each run once it is far behind the best so far, in time or in its gap.

    A run starts only if at least half of its limit fits into `seconds`.
    """
    deadline = time.monotonic() + seconds

    def run_all(instance: Instance) -> list[Run]:
        runs: list[Run] = []
        for solver in solvers:
            best_seconds = min((run.seconds for run in runs if run.solved), default=math.inf)
            cap = min(limit, max(_TIME_CAP_FACTOR * best_seconds, _MIN_CAP_SECONDS))
            # One run alone compares nothing, so the first needs time for a second.
            if deadline - time.monotonic() < cap / 2 * (len(runs) != 1):
                break
            max_cap = min(_EXTENSION_FACTOR * cap, deadline - time.monotonic(), options.time_limit)
            adapt = None if best_seconds < math.inf else _create_limit(runs, cap, max(cap, max_cap))
            runs.append(
                run_solver(instance, seed, solver, options, cap, True, deadline + cap, adapt)
            )
        return runs

    return _run_without_result_as_start(run_all, instance)


def _create_limit(runs: Sequence[Run], limit: float, max_limit: float) -> LimitFunction | None:
    """A run gets half of `limit` while it is far behind the unfinished `runs`.

    A stronger root takes longer, and delays the first good solution. So a run gets `max_limit`
    while its dual bound leads and only its solution lags.
    """
    best = min(runs, key=lambda run: get_gap_at(run, math.inf), default=None)
    if best is None or best.objective is None or best.dual_bound is None:
        return None
    best_gap, best_bound = abs(best.objective - best.dual_bound), best.dual_bound
    max_midway_gap = _GAP_CAP_FACTOR * min(get_gap_at(run, limit / 2) for run in runs)

    def get_limit(model: pyscipopt.Model) -> float:
        if model.getStage() < pyscipopt.SCIP_STAGE.TRANSFORMED:
            return limit / 2 if max_midway_gap < math.inf else limit
        gap = abs(model.getPrimalbound() - model.getDualbound())
        lead = get_objective_sign(model) * (model.getDualbound() - best_bound)
        if gap > best_gap and lead > _MIN_LEAD * best_gap:
            return max_limit
        return limit if gap <= max_midway_gap or lead > -_MIN_LEAD * best_gap else limit / 2

    return get_limit


def describe_ignored_starts(runs: Sequence[Run]) -> str | None:
    if count := len({run.model for run in runs if run.warm_start == IGNORED}):
        return (
            f"ignored the .sol files of {count} models, since they are those models' own results; "
            "--starts all uses them"
        )
    return None


def _run_without_result_as_start(
    run_all: Callable[[Instance], list[Run]], instance: Instance
) -> list[Run]:
    """Repeat the trial without its warm start, if the runs show that to be its result."""
    runs = run_all(instance)
    if instance.suspect_start and instance.suspect_start.is_result(runs):
        return [replace(run, warm_start=IGNORED) for run in run_all(instance.without_start())]
    return runs

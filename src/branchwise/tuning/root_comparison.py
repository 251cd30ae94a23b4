"""Setting the priors of the cut choices from root bounds and root times, which take seconds."""

import math
import statistics
from collections import defaultdict
from dataclasses import replace
from functools import partial

from branchwise.evaluation.runs import Run
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.evaluation.trials import run_capped_trial
from branchwise.tuning.race import Race
from branchwise.workers.pool import Failure, Task, compute_task_timeout

_CHOICES = "default", "own", "few", "some", "aggressive"
_NO_HEURISTICS = {
    "diving": "off",
    "neighbourhood search": "off",
    "presolving": "light",
    "rule": "pscost",
    "restarts": "off",
}
_GAP_WEIGHT, _TIME_WEIGHT, _MAX_SHIFT = 0.5, 0.4, 0.8
_GAP_SHIFT = 0.002


def compare_cut_choices(race: Race, seconds: float) -> dict[str, float]:
    """Return a change in expected log time for each choice, on the profiled instances."""
    space, instances = race.get_space(), {instance.name: instance for instance in race.instances}
    policies = {key: space.create_policy(_NO_HEURISTICS | {"cuts": key}) for key in _CHOICES}
    solvers = [SolverConfig(key, policy) for key, policy in policies.items()]
    options = replace(race.options, parameters=race.options.parameters | {"limits/nodes": 1})
    limit, shifts = race.scheduler.get_time_limit(), defaultdict(list)
    references = [trial.runs[0] for trial in race.history.get_trials("profile")][: race.pool.size]
    tasks = (
        Task(
            partial(run_capped_trial, instances[r.model], 0, solvers, options, limit, seconds),
            r,
            compute_task_timeout(seconds + limit),
        )
        for r in references
    )
    for task, runs in race.pool.stream(tasks):
        if not isinstance(runs, Failure):
            for run in runs[1:]:
                shifts[run.contender].append(_compute_shift(run, runs[0], task.tag))
    result = {key: statistics.fmean(values) for key, values in shifts.items()}
    if "own" in result:
        result["off"] = result["own"]
        # Our own separators may make up for SCIP's.
        result["own"] = min(result["own"], 0) if space.structure.has_cuts else result["own"]
    return result


def _compute_shift(run: Run, default_root: Run, reference: Run) -> float:
    """`reference` is default SCIP's whole run, which gives the primal bound and the time scale."""
    if run.dual_bound is None or default_root.dual_bound is None:
        return 0.0
    primal = reference.dual_bound if reference.objective is None else reference.objective
    if not primal:
        return 0.0
    gap, default_gap = (
        abs(1 - bound / primal) + _GAP_SHIFT for bound in (run.dual_bound, default_root.dual_bound)
    )
    total_seconds = max(reference.seconds * (1 if reference.solved else 2), default_root.seconds)
    shift = (
        _GAP_WEIGHT * math.log(gap / default_gap)
        + _TIME_WEIGHT * (run.seconds - default_root.seconds) / total_seconds
    )
    return max(-_MAX_SHIFT, min(shift, _MAX_SHIFT))

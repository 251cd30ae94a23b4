"""Running paired trials, and resuming from those that a journal already holds."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from branchwise.evaluation.consistency import find_wrong_runs, require_consistent
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run, charge_failures, create_failed_run
from branchwise.evaluation.solver_config import SolverConfig
from branchwise.evaluation.trials import run_paired_trial
from branchwise.instances.discovery import Instance
from branchwise.scip.solve_options import SolveOptions
from branchwise.storage.journal import Journal
from branchwise.workers.pool import Failure, Pool, Task, compute_task_timeout


class Trial(NamedTuple):
    instance: Instance
    seed: int
    solvers: Sequence[SolverConfig]


def compare_solvers(
    instances: Sequence[Instance],
    seeds: Sequence[int],
    solvers: Sequence[SolverConfig],
    options: SolveOptions,
    pool: Pool,
    **arguments: Any,
) -> Evaluation:
    """Run every solver on every instance and seed, seed by seed, with `run_trials`' arguments."""
    trials = [Trial(instance, seed, solvers) for seed in seeds for instance in instances]
    names = [solver.name for solver in solvers]
    return Evaluation(names, *run_trials(trials, options, pool, **arguments))


def run_trials(
    trials: Sequence[Trial],
    options: SolveOptions,
    pool: Pool,
    *,
    journal: Journal | None = None,
    limit: float = math.inf,
    seconds: float = math.inf,
    min_trial_count: int = 0,
    recheck: bool = False,
    on_trial: Callable[[Sequence[Trial]], None] = lambda finished: None,
) -> tuple[list[Run], list[str]]:
    """Return the runs of all started trials, and why any is missing.

    Only runs that the journal lacks are made. After the first `min_trial_count`, a trial starts
    only if it is likely to end within `seconds`; one that has started is never cut short. A run
    that crashes or hangs is a failed run. A wrong one is too with `recheck`, and otherwise raises.
    """
    deadline, limit = time.monotonic() + seconds, min(limit, options.time_limit)
    by_instance: dict[str, list[Run]] = defaultdict(list)
    for entry in journal.entries if journal else []:
        for fields in entry["runs"]:
            by_instance[fields["model"]].append(Run(**fields))

    def get_runs(trial: Trial) -> list[Run]:
        names = {solver.name for solver in trial.solvers}
        runs = by_instance[trial.instance.name]
        return [run for run in runs if run.seed == trial.seed and run.contender in names]

    def get_missing(trial: Trial) -> list[SolverConfig]:
        names = {run.contender for run in get_runs(trial)}
        return [solver for solver in trial.solvers if solver.name not in names]

    finished = [trial for trial in trials if not get_missing(trial)]
    crashed: list[Trial] = []
    skipped = []

    def create_task(trial: Trial, solvers: list[SolverConfig], first_index: int = 0) -> Task:
        call = partial(
            run_paired_trial, trial.instance, trial.seed, solvers, options, limit, first_index
        )
        # The dual task's limit only starts after the root.
        max_seconds = math.inf if options.is_dual_task else limit
        return Task(call, (trial, solvers), compute_task_timeout(len(solvers) * max_seconds))

    def generate_tasks() -> Iterator[Task]:
        for index, trial in enumerate(trials):
            if index >= min_trial_count and seconds < math.inf:
                times = [run.seconds for runs in by_instance.values() for run in runs]
                expected_seconds = len(get_missing(trial)) * statistics.fmean(times or [0])
                if deadline - time.monotonic() < expected_seconds:
                    return
            if missing := get_missing(trial):
                yield create_task(trial, missing, index)

    def record(task: Task, result: list[Run] | Failure) -> None:
        trial, solvers = task.tag
        if isinstance(result, Failure):
            if result.is_bad_input or len(solvers) > 1:
                skipped.append(f"{trial.instance.name}: {result.reason}")
                if not result.is_bad_input:
                    skipped[-1] += ", so its runs were repeated one at a time"
                    crashed.append(trial)
                return
            name = solvers[0].name
            result = [create_failed_run(trial.instance, trial.seed, name, limit, result.reason)]
        by_instance[trial.instance.name] += result
        if not recheck:
            require_consistent(by_instance[trial.instance.name])
        if journal:
            journal.append({"runs": [vars(run) for run in result]})
        if not get_missing(trial):
            finished.append(trial)
            on_trial(finished)

    on_trial(finished)
    for task, result in pool.stream(generate_tasks()):
        record(task, result)
    isolated = [create_task(trial, [c]) for trial in crashed for c in get_missing(trial)]
    for task, result in pool.stream(isolated):
        record(task, result)
    if recheck:
        solvers = {solver.name: solver for trial in trials for solver in trial.solvers}
        for name, instance in {trial.instance.name: trial.instance for trial in finished}.items():
            known_runs = [run for run in by_instance[name] if run.contender in solvers]
            by_instance[name] = _fail_wrong_runs(
                instance, known_runs, solvers, options, pool, limit
            )
    runs = []
    for trial in finished:
        trial_runs = charge_failures(get_runs(trial))
        if any(run.seconds for run in trial_runs):
            runs += trial_runs
        else:  # all failed, and there is no time limit to count them at
            skipped.append(f"{trial.instance.name}: {trial_runs[0].failure}")
    # Trials may share a run.
    return list({(r.model, r.seed, r.contender): r for r in runs}.values()), skipped


def _fail_wrong_runs(
    instance: Instance,
    runs: list[Run],
    solvers: dict[str, SolverConfig],
    options: SolveOptions,
    pool: Pool,
    limit: float,
) -> list[Run]:
    wrong = find_wrong_runs(instance, runs, lambda run: solvers[run.contender], options, pool)
    failed = {
        id(run): create_failed_run(
            instance, run.seed, run.contender, limit, f"wrong answer: {evidence}"
        )
        for run, evidence in wrong
    }
    return [failed.get(id(run), run) for run in runs]

"""Comparing policies with SCIP's own rules on a directory of models."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from branchwise.data.dataset import is_dataset
from branchwise.dependencies import require_extra
from branchwise.errors import BranchwiseError, require
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runner import compare_solvers
from branchwise.evaluation.solver_config import DEFAULT, SolverConfig, create_baseline
from branchwise.instances.discovery import find_instances, validate_instances
from branchwise.integrations.conversion import accept_in_memory_models
from branchwise.policy.parts.part_set import PartNames, parse_part_names
from branchwise.policy.policy import Policy, PolicyLike, load
from branchwise.progress import Progress
from branchwise.scip import library
from branchwise.scip.solve_options import Gap, Settings, SolveOptions
from branchwise.storage.code_hash import hash_callable
from branchwise.storage.filesystem import (
    PathLike,
    check_outputs,
    compute_digest,
    get_work_directory,
    write_atomically,
)
from branchwise.storage.journal import Journal
from branchwise.storage.workspace import open_workspace
from branchwise.workers.pool import open_pool

PolicyOrRule = PolicyLike | Callable
_JOURNAL = "trials.jsonl"


@accept_in_memory_models
def evaluate(
    models: Any,
    policies: PolicyOrRule | Sequence[PolicyOrRule] | Mapping[str, PolicyOrRule] = (),
    *,
    against: str | Sequence[str] = (DEFAULT,),
    protocol: str | None = None,
    seeds: int = 1,
    gap: Gap = None,
    time_limit: float | str | None = None,
    settings: Settings = None,
    starts: str = "auto",
    force: bool = False,
    without: PartNames = (),
    report: PathLike | None = None,
    csv: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    threads: int = 1,
    cluster: Any = None,
    progress: bool = True,
) -> Evaluation:
    """Solve every model with every policy and baseline, in pairs. The first baseline is the one
    that speed-ups refer to. A function from a `BipartiteState` to scores counts as a policy.

    `without` names parts to leave out of every policy. Under a `protocol`, policies bring only
    their branching. With several `threads` for each solve, times are wall-clock times.
    An interrupted call resumes from its finished trials when it is repeated.
    If `models` is a data set, nothing is solved and the result is an `AccuracyTable`.
    """
    if is_dataset(models):
        from branchwise.evaluation.accuracy_table import evaluate_accuracy

        rules = _create_solvers(policies, (), None, force, parse_part_names(without))
        return evaluate_accuracy(models, rules, csv, report, overwrite)  # type: ignore[return-value]
    library.require_supported()
    require(seeds >= 1, f"seeds must be at least 1, not {seeds}")
    files = find_instances(models, starts)
    options = SolveOptions.create(gap, time_limit, settings, protocol, threads)
    require(threads == 1 or not protocol, f"protocol={protocol!r} needs threads=1, not {threads}")
    solvers = _create_solvers(policies, against, protocol, force, parse_part_names(without))
    input_paths = [settings, *(file.path for file in files), *(c.name for c in solvers)]
    check_outputs([report, csv], overwrite, input_paths)
    if report:
        require_extra("learn")
    for solver in solvers:
        solver.load_kernels()
    with Progress(progress) as display, open_pool(jobs, cluster, [files[0].path], threads) as pool:
        if message := pool.describe_reduction(jobs, threads):
            display.log_message(message)
        options = replace(options, threads=pool.thread_count)
        instances, skipped = validate_instances(files, pool, display)
        inputs = {
            "models": [(model.name, model.cache_key) for model in instances],
            "contenders": list(map(_get_cache_key, solvers)),
            "job": vars(options),
            "seeds": seeds,
            "starts": starts,
            "scip": library.get_version(),
        }
        total = seeds * len(instances)
        with open_workspace(
            get_work_directory("evaluate", compute_digest(inputs)), {}, _JOURNAL
        ) as directory:
            journal = Journal(directory / _JOURNAL)
            if journal.entries:
                display.log_message(f"resuming from {len(journal.entries)} finished trials")
            result = compare_solvers(
                instances, range(seeds), solvers, options, pool, journal=journal,
                on_trial=lambda finished: display.update_count(len(finished), total, "trials"),
            )  # fmt: skip
            _report_unapplied(result, solvers, display)
            result = replace(result, skipped=skipped + result.skipped)
            if csv:
                write_atomically(Path(csv), result.format_csv(), overwrite)
            if report:
                from branchwise.evaluation.report import render_evaluation_report

                write_atomically(Path(report), render_evaluation_report(result, options), overwrite)
    return result


def _create_solvers(
    policies: Any,
    against: str | Sequence[str],
    protocol: str | None,
    force: bool,
    without: list[str],
) -> list[SolverConfig]:
    if isinstance(policies, Mapping):
        named = list(policies.items())
    else:
        sources = policies if isinstance(policies, list | tuple) else [policies]
        named = [(_get_name(source, index), source) for index, source in enumerate(sources)]
    candidates = []
    for name, source in named:
        if callable(source):
            candidates.append(SolverConfig(name, rule=source))
        else:
            policy = load(source).without(without)
            candidates.append(
                SolverConfig(name, _keep_only_branching(policy) if protocol else policy, force)
            )
    first = next((source.policy for source in candidates if source.policy), None)
    names = against.split(",") if isinstance(against, str) else against
    solvers = [create_baseline(name.strip(), first, force) for name in names] + candidates
    require(solvers, "nothing to evaluate: give a policy or a baseline")
    distinct = {solver.name for solver in solvers}
    require(len(distinct) == len(solvers), "each policy and baseline may be named only once")
    return solvers


def _get_name(source: PolicyOrRule, index: int) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return getattr(source, "__name__", "policy") + (f" {index + 1}" if index else "")


def _keep_only_branching(policy: Policy) -> Policy:
    settings = {
        name: value for name, value in policy.settings.items() if name.startswith("branching/")
    }
    return Policy(settings, policy.network, policy.family, provenance=policy.provenance)


def _get_cache_key(solver: SolverConfig) -> list:
    policy = solver.policy and [solver.policy.compute_cache_key(), solver.policy.family]
    return [solver.name, solver.force, policy, hash_callable(solver.rule)]


def _report_unapplied(result: Evaluation, solvers: list[SolverConfig], progress: Progress) -> None:
    if not result.runs:
        raise BranchwiseError(f"no trial finished; the last failed on {result.skipped[-1]}")
    for solver in solvers:
        summary = result.standings[solver.name]
        unapplied_count = sum(
            not (r.policy_applied or r.failure) for r in result.get_runs(solver.name)
        )
        if solver.policy and unapplied_count:
            progress.log_message(
                f"{solver.name} was not applied in {unapplied_count} of {summary.runs} runs; "
                "`solve` says why, and --force applies it to models outside its family"
            )

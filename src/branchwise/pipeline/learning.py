"""From a directory of models to a policy with a verdict."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from branchwise.duration import parse_duration
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.verdict import Verdict
from branchwise.instances.discovery import collect_hashes
from branchwise.pipeline.conclusion import Conclusion, select_policy
from branchwise.pipeline.context import LearnContext
from branchwise.pipeline.holdout_evaluation import HoldoutEvaluation
from branchwise.pipeline.learn_result import LearnResult
from branchwise.pipeline.plan import run_stages
from branchwise.pipeline.provenance import create_provenance, get_trained_hashes
from branchwise.pipeline.request import LearnRequest
from branchwise.policy.parts.part_set import PartNames, parse_part_names
from branchwise.policy.policy import Policy, PolicyLike, load
from branchwise.scip.parameters import PART_SWITCHES
from branchwise.scip.solve_options import Gap, Settings, SolveOptions
from branchwise.storage.filesystem import PathLike


def learn(
    models: Any,
    output: PathLike,
    *,
    budget: float | str = "10m",
    test: Any = None,
    holdout: str = "random",
    from_policy: PolicyLike | None = None,
    gap: Gap = None,
    time_limit: float | str | None = None,
    settings: Settings = None,
    starts: str = "auto",
    network: bool = True,
    without: PartNames = (),
    count: int = 50,
    report: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    threads: int = 1,
    cluster: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> LearnResult:
    """Learn a policy within a wall-clock budget, judge it on holdout models, and save it.

    `models` and `test` are each a directory, a list of files or of PySCIPOpt, PuLP, Pyomo or CVXPY
    models, or a function that builds model 0 to `count - 1`. `without` names parts not to learn,
    and `network=False` adds `branching` to them. The verdict is on solves with `threads` threads.
    An interrupted call resumes from its finished work when it is repeated.
    """
    options = SolveOptions.create(gap, time_limit, settings, threads=threads)
    excluded_parts = _get_excluded_parts(without, network, options)
    request = LearnRequest(
        models=models, test=test, count=count, holdout=holdout, starts=starts, path=Path(output),
        report_path=Path(report or f"{Path(output)}.html"), overwrite=overwrite, seed=seed,
        budget=parse_duration(budget), settings=settings, options=options,
        earlier=_load_earlier(from_policy, excluded_parts), excluded_parts=excluded_parts,
    )  # fmt: skip
    with request.open_context(jobs, cluster, progress) as context:
        try:
            run_stages(context)
            evaluation, conclusion = _judge_best_policy(context)
        except KeyboardInterrupt:
            _save_draft(context)
            raise
        result = LearnResult(
            conclusion.policy, conclusion.verdict, request.path, request.report_path,
            context.budget.elapsed_seconds, evaluation, context.race.referee.get_messages(),
            conclusion.kept_earlier, conclusion.explanation, _describe_origin(context),
        )  # fmt: skip
        result.write_outputs(context.candidates.get_curves(), overwrite)
    return result


def _judge_best_policy(context: LearnContext) -> tuple[Evaluation, Conclusion]:
    split, candidate = context.split, context.create_best_policy()
    holdout = HoldoutEvaluation(context, split.holdout, candidate)
    evaluation, time_limit = holdout.compare(), context.options.time_limit
    is_single_instance = split.training == split.holdout
    result = select_policy(evaluation, candidate, context.earlier, time_limit, is_single_instance)
    policy, verdict = result.policy, result.verdict
    if policy is candidate:
        verdict = replace(verdict, credits=holdout.measure_credits(evaluation))
    if not result.kept_earlier:
        policy = _add_provenance(policy, _describe_origin(context), verdict)
    elif not policy.provenance.get("verdict"):
        policy = _add_provenance(policy, {}, verdict)
    evaluation = replace(evaluation, skipped=split.skipped + evaluation.skipped)
    return evaluation, replace(result, policy=policy, verdict=verdict)


def _save_draft(context: LearnContext) -> None:
    path = context.directory / "best.policy"
    _add_provenance(context.create_best_policy(), _describe_origin(context), None).save(path)
    message = f"saved the best policy so far to {path}, with no verdict; rerun to resume"
    context.progress.log_message(message)


def _describe_origin(context: LearnContext) -> dict:
    hashes = get_trained_hashes(context.earlier) | collect_hashes(context.instances)
    return create_provenance("learn", context.options, context.seed) | {
        "budget": context.budget.total,
        "workers": context.pool.size,
        "without": context.excluded_parts,
        "starts": context.instances[0].start_mode,
        "threads": context.verdict_pool.thread_count,
        "trained_on": sorted(hashes),
        "disqualified": context.race.referee.get_messages(),
    }


def _get_excluded_parts(without: PartNames, has_network: bool, options: SolveOptions) -> list[str]:
    names = {*parse_part_names(without), *([] if has_network else ["branching"])}
    # Together, these ask for settings that suit SCIP's own shell.
    if options.parameters.keys() >= PART_SWITCHES.keys():
        names |= {"cuts", "inference", "primal"}
    return sorted(names)


def _load_earlier(source: PolicyLike | None, excluded_parts: list[str]) -> Policy | None:
    policy = None if source is None else load(source)
    if policy and not policy.parts.keys().isdisjoint(excluded_parts):
        return _add_provenance(policy.without(excluded_parts), {}, None)
    return policy


def _add_provenance(policy: Policy, provenance: dict, verdict: Verdict | None) -> Policy:
    updated = policy.provenance | provenance | {"verdict": verdict and verdict.as_json()}
    return replace(policy, provenance=updated)

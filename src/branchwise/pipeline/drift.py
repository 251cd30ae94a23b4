"""Whether a policy still has the gain that its verdict states."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from branchwise.errors import BranchwiseError, InputError
from branchwise.evaluation.runner import compare_solvers
from branchwise.evaluation.solver_config import DEFAULT, SolverConfig, create_baseline
from branchwise.evaluation.verdict import POLICY, Verdict, compute_verdict, count_exclusive_failures
from branchwise.instances.discovery import Instance
from branchwise.policy.policy import Policy
from branchwise.progress import Progress
from branchwise.scip.solve_options import SolveOptions
from branchwise.validation import PositiveFloat
from branchwise.workers.pool import Pool


class _Ratio(msgspec.Struct):
    value: PositiveFloat


class _StoredVerdict(msgspec.Struct):
    speedup: _Ratio | None = None
    time_cap: PositiveFloat | None = None


@dataclass(frozen=True)
class StoredGain:
    speedup: float
    time_cap: float
    """The limit of each run in the verdict. It bounds a check if the user set no time limit."""


@dataclass(frozen=True)
class DriftCheck:
    verdict: Verdict
    drift_reason: str | None
    """None if the gain holds."""
    problems: list[str]


def read_stored_gain(path: Path, policy: Policy) -> StoredGain:
    """The verdict of a policy without parts is on the candidate that it replaced."""
    try:
        verdict = msgspec.convert(policy.provenance.get("verdict") or {}, _StoredVerdict)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: its verdict is damaged: {error}") from error
    if verdict.speedup is None:
        raise InputError(f"{path}: has no measured gain to check; run learn --from on it first")
    return StoredGain(verdict.speedup.value if policy.parts else 1.0, verdict.time_cap or math.inf)


def check_drift(
    policy: Policy,
    stored: StoredGain,
    tolerance: float,
    instances: Sequence[Instance],
    options: SolveOptions,
    pool: Pool,
    progress: Progress,
) -> DriftCheck:
    """Compare `policy` with default SCIP on `instances`, as its verdict did."""
    solver, total = SolverConfig(POLICY, policy, force=False), len(instances)
    solver.load_kernels()
    limit = options.time_limit if options.time_limit < math.inf else stored.time_cap
    evaluation = compare_solvers(
        instances, [0], [create_baseline(DEFAULT), solver], options, pool,
        limit=limit, recheck=True,
        on_trial=lambda finished: progress.update_count(len(finished), total, "models"),
    )  # fmt: skip
    verdict, runs = compute_verdict(evaluation), evaluation.get_runs(POLICY)
    if verdict.speedup is None:
        raise BranchwiseError(f"no trial finished; the last failed on {evaluation.skipped[-1]}")
    unapplied_count = sum(not (run.policy_applied or run.failure) for run in runs)
    min_speedup, reason = (1 - tolerance) * stored.speedup, None
    if failure_count := count_exclusive_failures(evaluation, POLICY, DEFAULT):
        reason = f"it crashed, hung or was wrong on {failure_count} of {len(runs)} models"
    elif 2 * unapplied_count > len(runs):
        reason = f"it was not applied to {unapplied_count} of {len(runs)} models"
    elif verdict.speedup.value < min_speedup:
        reason = f"its speed-up is below {min_speedup:.2f}x"
    return DriftCheck(verdict, reason, evaluation.describe_problems())

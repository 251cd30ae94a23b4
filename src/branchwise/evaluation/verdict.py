"""What a comparison on holdout instances shows about a policy."""

from dataclasses import asdict, dataclass, field

import numpy as np

from branchwise.duration import format_duration
from branchwise.evaluation.gaps import time_to_common_gap
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run
from branchwise.evaluation.solver_config import DEFAULT
from branchwise.evaluation.statistics import (
    Ratio,
    compute_instance_means,
    compute_ratio,
    is_significant,
)

POLICY = "policy"
FASTER, NO_GAIN, TOO_LITTLE_EVIDENCE = "faster", "no gain", "too little evidence"
MIN_INSTANCE_COUNT = 5
# A win must exceed timing noise, and "no gain" must rule out a gain that anyone would notice.
_MIN_WIN, _NOTICEABLE_GAIN = 1.02, 1.15
_MAX_UNPROVEN_SLOWDOWN, _SLOWDOWN_SHIFT_SECONDS = 2.0, 0.1


@dataclass(frozen=True)
class Credit:
    """How many times longer solves take without a part. None if the budget allowed no run."""

    ratio: Ratio | None
    models: int

    def __str__(self) -> str:
        suffix = f"on {self.models} model{'s' * (self.models > 1)}"
        if self.ratio is None:
            return "not measured within the budget"
        ratio = self.ratio if self.models >= MIN_INSTANCE_COUNT else Ratio(self.ratio.value)
        return f"{ratio}, {suffix}"


@dataclass(frozen=True)
class Verdict:
    """Ratios compare times: to the end, or to a common gap where neither run finished."""

    outcome: str
    reason: str
    models: int = 0
    trials: int = 0
    speedup: Ratio | None = None
    worst_slowdown: float = 0.0
    unfinished: tuple[int, int] = (0, 0)
    """Runs that hit a limit: the policy's, then default SCIP's."""
    without_solution: tuple[int, int] = (0, 0)
    failed: tuple[int, int] = (0, 0)
    """Runs that crashed, hung or gave a wrong answer."""
    time_cap: float | None = None
    """The seconds that each run was limited to."""
    credits: dict[str, Credit] = field(default_factory=dict)
    threads: int = 1
    """With several, all times are wall-clock times."""
    cpu_ratio: float = 1.0
    """The policy's CPU time over default SCIP's."""

    @property
    def rejects_policy(self) -> bool:
        """Without proof, a policy is kept only if it measured better and never much worse."""
        if self.outcome != TOO_LITTLE_EVIDENCE:
            return self.outcome == NO_GAIN
        is_better = self.speedup is not None and self.speedup.value >= _NOTICEABLE_GAIN
        is_safe = (
            self.worst_slowdown <= _MAX_UNPROVEN_SLOWDOWN
            and self.without_solution[0] <= self.without_solution[1]
        )
        return not (is_better and is_safe)

    def format_sentence(self) -> str:
        return f"{self.outcome.capitalize()}: {self.reason}."

    def format_lines(self) -> list[str]:
        if self.speedup is None:
            return [self.format_sentence()]
        details = {f"from {name}": str(credit) for name, credit in self.credits.items()}
        details["worst case"] = f"{self.worst_slowdown:.2f} times default SCIP's time"
        if self.threads > 1:
            details["threads"] = f"{self.threads} for each solve, timed by the wall clock"
            details["CPU time"] = f"{self.cpu_ratio:.2f} times default SCIP's"
        for label, counts in (
            ("not finished in time", self.unfinished),
            ("without a solution", self.without_solution),
            ("crashed, hung or wrong", self.failed),
        ):
            if any(counts):
                details[label] = f"{counts[0]} of {self.trials} runs; default SCIP {counts[1]}"
        if self.time_cap is not None:
            details["time cap"] = f"{format_duration(self.time_cap)} for each run"
        return [self.format_sentence(), *(f"  {k + ':':<23} {v}" for k, v in details.items())]

    def as_json(self) -> dict:
        return asdict(self) | {"lines": self.format_lines()}


def compute_credit(evaluation: Evaluation, name: str) -> Credit:
    """Return the credit of the part that the solver `name` lacks, by its trials with the policy."""
    pair = evaluation.select([name, POLICY])
    runs = time_to_common_gap(pair.get_runs(name), pair.get_runs(POLICY))
    return Credit(compute_ratio(*runs, "seconds") if pair.runs else None, pair.models)


def compute_verdict(
    evaluation: Evaluation,
    is_user_limit: bool = False,
    is_single_instance: bool = False,
    candidate: str = POLICY,
    baseline: str = DEFAULT,
) -> Verdict:
    """Judge `candidate` against `baseline`. With `is_user_limit`, missing it more often is a loss.

    With `is_single_instance`, seeds count as instances do otherwise.
    """
    if not evaluation.runs:
        return Verdict(TOO_LITTLE_EVIDENCE, "no holdout model was solved within the budget")
    both = time_to_common_gap(evaluation.get_runs(candidate), evaluation.get_runs(baseline))
    speedup, pairs = compute_ratio(both[1], both[0], "seconds"), list(zip(*both, strict=True))
    unfinished, without_solution, failed = (
        (sum(map(predicate, both[0])), sum(map(predicate, both[1])))
        for predicate in (
            lambda run: not run.solved,
            lambda run: run.objective is None and not run.solved,
            lambda run: bool(run.failure),
        )
    )
    scope = f"{evaluation.models} holdout models"
    if is_single_instance:
        scope = f"{len(pairs)} new seeds of this one model, which is all it covers"
    interval = (
        "" if speedup.low is None else f" (95% interval {speedup.low:.2f} to {speedup.high:.2f})"
    )
    is_timed = all(first.solved or second.solved for first, second in pairs)
    claim = "solves" if is_timed else "finishes, or reaches the same gap,"
    reason = (
        f"the policy {claim} {speedup.value:.2f}x as fast as default SCIP{interval}, on {scope}"
    )
    outcome = TOO_LITTLE_EVIDENCE
    if count_exclusive_failures(evaluation, candidate, baseline) or 2 * failed[0] >= len(pairs):
        outcome = NO_GAIN
        reason = f"the policy crashed, hung or was wrong in {failed[0]} of {len(pairs)} runs"
    elif is_user_limit and any(counts[0] > counts[1] for counts in (unfinished, without_solution)):
        outcome = NO_GAIN
        reason += ", but it misses the time limit or a solution more often"
    elif (len(pairs) if is_single_instance else evaluation.models) < MIN_INSTANCE_COUNT:
        reason += f"; a verdict takes at least {MIN_INSTANCE_COUNT}"
    elif speedup.low and speedup.low > _MIN_WIN:
        outcome = FASTER
    elif is_significant(differences := _compute_log_gains(*both)):
        outcome = FASTER
        win_count = int((differences > 0).sum())
        reason += (
            f", and is faster on {'every one' if win_count == len(differences) else win_count}"
        )
    elif speedup.high and speedup.high < _NOTICEABLE_GAIN:
        outcome = NO_GAIN
    else:
        reason += "; more models or a larger budget would tell"
    shift = _SLOWDOWN_SHIFT_SECONDS
    slowdown = max((first.seconds + shift) / (second.seconds + shift) for first, second in pairs)
    return Verdict(
        outcome, reason, evaluation.models, len(pairs), speedup, slowdown,
        unfinished, without_solution, failed, evaluation.runs[0].limit,
        threads=evaluation.threads, cpu_ratio=compute_ratio(*both, "cpu_seconds").value,
    )  # fmt: skip


def _compute_log_gains(candidate_runs: list[Run], baseline_runs: list[Run]) -> np.ndarray:
    """Return, for each instance, how far the candidate's shifted log time is below a win."""
    candidate, baseline = (
        compute_instance_means(runs, "seconds") for runs in (candidate_runs, baseline_runs)
    )
    return baseline - np.log1p(_MIN_WIN * np.expm1(candidate))


def count_exclusive_failures(evaluation: Evaluation, candidate: str, baseline: str) -> int:
    """Return the number of trials in which `candidate` failed and `baseline` did not."""
    pairs = zip(evaluation.get_runs(candidate), evaluation.get_runs(baseline), strict=True)
    return sum(bool(first.failure and not second.failure) for first, second in pairs)

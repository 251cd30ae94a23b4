"""Statistical tests of a paper's claims."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import scipy.stats

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run
from branchwise.evaluation.statistics import SHIFT, Ratio, compute_ratio
from branchwise.evaluation.verdict import MIN_INSTANCE_COUNT
from branchwise.experiments.results import FamilyResult
from branchwise.experiments.spec import Claim

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "can't be told"
MIN_GAIN, TIE_MARGIN = 1.05, 1.10


@dataclass(frozen=True)
class Finding:
    """`ratio` is above 1 if `method` beats the baseline `rival`. The fields are JSON keys."""

    claim: str
    family: str
    size: str
    method: str
    rival: str
    models: int
    ratio: Ratio | None
    p_value: float | None
    verdict: str


def evaluate_claims(claims: Sequence[Claim], results: Sequence[FamilyResult]) -> Iterator[Finding]:
    for claim in claims:
        for result in (result for result in results if not result.is_time_limited):
            for size, evaluation in result.evaluations.items():
                for pair in claim.pairs:
                    if set(pair) <= set(evaluation.contenders):
                        yield _evaluate_pair(claim, result, size, pair)


def _evaluate_pair(claim: Claim, result: FamilyResult, size: str, pair: tuple[str, str]) -> Finding:
    evaluation = result.evaluations[size]
    pairs = select_decisive_pairs(evaluation, *pair, claim.metric)
    instance_count = len({run.model for run, _ in pairs})
    gain = compute_gain(evaluation, *pair, claim.metric)
    p_value = compute_p_value(compute_seed_gains(evaluation, *pair, claim.metric))
    verdict = classify_gain(gain, instance_count, claim.allows_tie)
    return Finding(claim.text, result.family, size, *pair, instance_count, gain, p_value, verdict)


def compute_gain(evaluation: Evaluation, method: str, baseline: str, metric: str) -> Ratio | None:
    """Return `baseline` over `method` in `metric`, or None if no trial is decisive."""
    runs = list(zip(*select_decisive_pairs(evaluation, method, baseline, metric), strict=True))
    return compute_ratio(runs[1], runs[0], metric) if runs else None


def select_decisive_pairs(
    evaluation: Evaluation, method: str, baseline: str, metric: str
) -> list[tuple[Run, Run]]:
    """Return both methods' runs on the trials where the run with the lower `metric` finished.

    Requiring both runs to finish would drop a method's worst trials and bias its result.
    """
    paired = evaluation.select([method, baseline])
    pairs = zip(paired.get_runs(method), paired.get_runs(baseline), strict=True)
    return [pair for pair in pairs if min(pair, key=attrgetter(metric)).solved]


def classify_gain(gain: Ratio | None, instance_count: int, allows_tie: bool) -> str:
    holds_above, fails_below = (1 / TIE_MARGIN, 1) if allows_tie else (1, MIN_GAIN)
    if instance_count < MIN_INSTANCE_COUNT or not gain or gain.low is None or gain.high is None:
        return INCONCLUSIVE
    return HOLDS if gain.low > holds_above else FAILS if gain.high < fails_below else INCONCLUSIVE


def compute_seed_gains(
    evaluation: Evaluation, method: str, baseline: str, metric: str
) -> np.ndarray:
    """Return the mean log ratio of `baseline` to `method` for each seed."""
    log_gains: dict[int, list[float]] = {}
    for run, baseline_run in select_decisive_pairs(evaluation, method, baseline, metric):
        gain = (getattr(baseline_run, metric) + SHIFT) / (getattr(run, metric) + SHIFT)
        log_gains.setdefault(run.seed, []).append(math.log(gain))
    return np.array([np.mean(values) for values in log_gains.values()])


def compute_p_value(gains: np.ndarray) -> float | None:
    """Return the p-value of a one-sided t-test that the mean of `gains` is positive."""
    if len(gains) < 2 or np.ptp(gains) == 0:
        return None
    return float(scipy.stats.ttest_1samp(gains, 0, alternative="greater").pvalue)

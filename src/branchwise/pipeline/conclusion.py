"""Which policy `learn` saves: the new one, an empty one, or the earlier one."""

from dataclasses import dataclass

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.solver_config import DEFAULT
from branchwise.evaluation.verdict import (
    FASTER,
    POLICY,
    Verdict,
    compute_verdict,
    count_exclusive_failures,
)
from branchwise.pipeline.context import EARLIER
from branchwise.policy.policy import Policy


@dataclass(frozen=True)
class Conclusion:
    policy: Policy
    verdict: Verdict
    """On `policy`, or on the new policy if an empty one replaces it."""
    kept_earlier: bool = False
    explanation: str | None = None
    """Why the earlier policy was or was not kept, if there is one."""


def select_policy(
    evaluation: Evaluation,
    policy: Policy,
    earlier: Policy | None,
    time_limit: float,
    is_single_instance: bool,
) -> Conclusion:
    is_user_limit = any(run.limit == time_limit for run in evaluation.runs)

    def compare(candidate: str, baseline: str) -> Verdict:
        pair = evaluation.select([baseline, candidate])
        return compute_verdict(pair, is_user_limit, is_single_instance, candidate, baseline)

    verdict = compare(POLICY, DEFAULT)
    if verdict.rejects_policy:
        policy = Policy(family=policy.family)
    if earlier is None:
        return Conclusion(policy, verdict)
    if count_exclusive_failures(evaluation, EARLIER, DEFAULT):
        explanation = "Replaced the earlier policy: it crashed, hung or was wrong."
        return Conclusion(policy, verdict, False, explanation)

    comparison = compare(DEFAULT if verdict.rejects_policy else POLICY, EARLIER)
    subject = "default SCIP" if verdict.rejects_policy else "the new one"
    evidence = f"{subject} measures {comparison.speedup} over it on {comparison.models} models"
    if comparison.outcome == FASTER:
        return Conclusion(policy, verdict, False, f"Replaced the earlier policy: {evidence}.")
    explanation = f"Kept the earlier policy: {evidence}, which is no proven gain."
    return Conclusion(earlier, compare(EARLIER, DEFAULT), True, explanation)

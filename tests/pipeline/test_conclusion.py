"""Which policy `learn` saves when it is given an earlier one."""

import math

import pytest

from branchwise import Policy
from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run
from branchwise.pipeline.conclusion import select_policy
from branchwise.pipeline.context import EARLIER

NEW, OLD = Policy({"conflict/enable": False}), Policy({"lp/pricing": "q"})


def create_evaluation(model_count, earlier_seconds, new_seconds, earlier_failure=None):
    seconds = {"default": 8, EARLIER: earlier_seconds, "policy": new_seconds}
    runs = [
        Run(
            "optimal", 1, 1, 0, 1, value, True, 0, 0, str(index), 0, name, False, 30, 1,
            failure=earlier_failure if name == EARLIER else None,
        )
        for name, value in seconds.items()
        for index in range(model_count)
    ]  # fmt: skip
    return Evaluation(list(seconds), runs)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((2, 2, 8), OLD),
        ((2, 2, 1), OLD),
        ((6, 2, 2), OLD),
        ((6, 2, 4), OLD),
        ((6, 2, 1), NEW),
        ((6, 2, 4, "crashed"), NEW),
        ((6, 20, 9), Policy()),
    ],
)
def test_earlier_policy_is_kept_unless_new_one_is_faster(arguments, expected):
    result = select_policy(
        create_evaluation(*arguments), NEW, OLD, math.inf, is_single_instance=False
    )
    assert result.policy.settings == expected.settings
    assert result.kept_earlier == (expected is OLD)
    assert result.explanation.startswith("Kept" if expected is OLD else "Replaced")
    if expected is OLD:
        assert result.verdict.speedup.value == pytest.approx(4)


def test_a_policy_without_any_holdout_run_is_not_saved():
    result = select_policy(
        Evaluation(["default", "policy"], []), NEW, None, math.inf, is_single_instance=False
    )
    assert result.policy.settings == {}

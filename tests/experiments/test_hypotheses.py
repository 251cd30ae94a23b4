import numpy as np
import pytest

from branchwise.evaluation.results import Evaluation
from branchwise.evaluation.runs import Run
from branchwise.experiments.hypotheses import evaluate_claims
from branchwise.experiments.rcac import STUDY
from branchwise.experiments.results import FamilyResult
from branchwise.experiments.spec import Claim


def create_run(name, index, nodes, status="optimal"):
    return Run(status, 0, 0, 0, nodes, 1.0, True, 0, 0, str(index), index % 3, name, False, None, 0)


def evaluate_factors(factors, allows_tie=False, status="optimal"):
    """Return the finding for trees of `factors` times the baseline's node count."""
    runs = [create_run("baseline", index, 1000) for index in range(len(factors))]
    runs += [
        create_run("method", index, round(1000 * factor), status)
        for index, factor in enumerate(factors)
    ]
    evaluations = {"easy": Evaluation(["baseline", "method"], runs)}
    result = FamilyResult(STUDY.build_experiment("auction", "small"), {}, {}, evaluations)
    (finding,) = evaluate_claims(
        [Claim("", (("method", "baseline"),), allows_tie=allows_tie)], [result]
    )
    return finding


@pytest.mark.parametrize(
    ("factors", "superiority", "non_inferiority"),
    [
        ([0.5, 0.6, 0.4, 0.5, 0.55, 0.45], "holds", "holds"),
        ([2.0, 1.8, 2.2, 2.1, 1.9, 2.0], "fails", "fails"),
        ([1.0, 1.01, 0.99, 1.02, 0.98, 1.0], "fails", "holds"),
        ([0.3, 3.0, 0.5, 2.0, 1.0, 0.8], "can't be told", "can't be told"),
        ([0.5, 0.5, 0.5, 0.5], "can't be told", "can't be told"),
    ],
)
def test_verdict_outcome_follows_interval(factors, superiority, non_inferiority):
    assert (evaluate_factors(factors).verdict, evaluate_factors(factors, True).verdict) == (
        superiority,
        non_inferiority,
    )


def test_a_truncated_run_with_fewer_nodes_is_excluded():
    finding = evaluate_factors([0.1, 0.2, 0.1, 0.2, 0.1, 0.2], status="timelimit")
    assert (finding.verdict, finding.models) == ("can't be told", 0)


def test_a_truncated_run_with_more_nodes_is_a_loss():
    finding = evaluate_factors([5, 6, 5, 6, 5, 6], status="timelimit")
    assert (finding.verdict, finding.models) == ("fails", 6)


def test_the_t_test_is_one_sided_over_seeds():
    # Log gains of 0.1, 0.2 and 0.3 give t = 3.46 on two degrees of freedom.
    factors = np.exp([-0.1, -0.2, -0.3])
    assert evaluate_factors(factors).p_value == pytest.approx(0.037, abs=0.001)
    assert evaluate_factors(1 / factors).p_value == pytest.approx(0.963, abs=0.001)

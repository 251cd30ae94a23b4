"""A slice of the differential tester, with one seed or more for each family."""

import highspy
import pytest

from tools.differential.families import DEFAULT_FAMILIES
from tools.differential.problem import INF, Problem
from tools.differential.reference import Reference, Result
from tools.differential.seeds import check_seed


def test_no_policy_changes_an_answer():
    reports = [check_seed(seed) for seed in range(len(DEFAULT_FAMILIES))]
    messages = [message for report in reports for message in report.messages]
    assert [message for message in messages if not message.startswith("plain")] == []
    assert sum(report.counts["searched"] for report in reports) > len(reports)


@pytest.mark.parametrize("threads", [2, 4])
def test_no_thread_count_changes_an_answer(threads):
    reports = [check_seed(10 * threads + index, threads=threads) for index in range(3)]
    messages = [message for report in reports for message in report.messages]
    assert [message for message in messages if not message.startswith("plain")] == []
    assert any(report.counts["delegated"] for report in reports)


@pytest.mark.parametrize(
    ("status", "objective", "solution", "expected"),
    [
        ("optimal", -2, [0, 1], None),
        ("optimal", -1, [1, 0], "bound"),
        ("optimal", -3, [1, 1], "violation"),
        ("optimal", -2, [1, 0], "value"),
        ("infeasible", -2, [0, 1], "status"),
    ],
)
def test_the_reference_detects_each_type_of_error(status, objective, solution, expected):
    problem = Problem()
    problem.add_row(-INF, [problem.add_variable(cost=cost) for cost in (-1, -2)], [1, 1], 1)
    result = Result(Reference(problem), status, objective, objective, ((objective, solution),))
    error = result.find_error()
    assert (error and error.partition(":")[0]) == expected


def test_the_reference_runs_after_highs_has_used_another_thread_count():
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    for name, value in ("output_flag", False), ("threads", 2):
        highs.setOptionValue(name, value)
    highs.addVar(0, 1)
    highs.run()
    problem = Problem()
    problem.add_row(-INF, [problem.add_variable(cost=cost) for cost in (-1, -2)], [1, 1], 1)
    assert Reference(problem).best == -2

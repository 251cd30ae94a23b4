"""The engine without SCIP, against enumeration and HiGHS."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from engine.references import build_problem, solve_with_highs

from branchwise.engine import runner
from branchwise.engine.standalone import solve_milp
from branchwise.errors import InputError


def assert_optimal(problem, result, expected):
    assert result.objective == pytest.approx(expected, abs=1e-5)
    assert expected - 1e-2 < result.dual_bound <= result.objective
    x, (lhs, rhs), (lower, upper) = result.solution, problem.row_bounds, problem.column_bounds
    assert problem.costs @ x == pytest.approx(result.objective)
    assert ((lhs - 1e-6 <= problem.matrix @ x) & (problem.matrix @ x <= rhs + 1e-6)).all()
    assert ((lower - 1e-9 <= x) & (x <= upper + 1e-9)).all()
    assert (x == np.rint(x))[problem.is_integer].all()


def test_integer_optima_match_enumeration():
    node_count = 0
    for seed in range(60):
        problem = build_problem(seed, 4, 7, integer_fraction=1)
        ranges = [np.arange(low, high + 1) for low, high in np.transpose(problem.column_bounds)]
        points = np.array(list(itertools.product(*ranges)))
        activities, (lhs, rhs) = points @ problem.matrix.T, problem.row_bounds
        feasible = points[((lhs <= activities) & (activities <= rhs)).all(axis=1)]
        result = solve_milp(*problem)
        assert_optimal(problem, result, (feasible @ problem.costs).min())
        node_count += result.node_count
    assert node_count > 400


@pytest.mark.parametrize("integer_fraction", [0, 0.6])
def test_mixed_optima_match_highs(integer_fraction):
    for seed in range(20):
        problem = build_problem(seed, 10, 20, integer_fraction)
        assert_optimal(problem, solve_milp(*problem), solve_with_highs(problem))


@pytest.mark.parametrize(
    ("row_bounds", "column_bounds"),
    [((5, 5), (0, 9)), ((99, np.inf), (0, 9)), ((0, 9), (0.2, 0.8))],
    ids=["parity", "relaxation", "bounds"],
)
def test_infeasibility_is_proved(row_bounds, column_bounds):
    result = solve_milp([1, -1], [[2, 4]], row_bounds, column_bounds, True)
    assert (result.solution.size, result.objective, result.dual_bound) == (0, np.inf, np.inf)


@pytest.mark.parametrize("node_limit", [0, 3, 20])
def test_a_node_limit_leaves_valid_bounds(node_limit):
    problem = build_problem(0, 10, 20, integer_fraction=1)
    result = solve_milp(*problem, node_limit=node_limit)
    assert result.node_count == node_limit // 2 * 2
    assert -np.inf < result.dual_bound < solve_with_highs(problem) <= result.objective + 1e-6


@pytest.mark.parametrize(
    ("matrix", "upper", "message"),
    [([1, 1], 1, r"shape is \(2,\)"), ([[1, 1]], np.inf, "column_bounds must be finite")],
)
def test_invalid_arrays_are_rejected(matrix, upper, message):
    with pytest.raises(InputError, match=message):
        solve_milp([1, 1], matrix, (0, 1), (0, upper), True)


@pytest.mark.parametrize("shape", [(1, 5), (12, 40), (90, 150), (200, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_an_lp_is_solved_without_branching(seed, shape):
    """The larger ones take several rounds of pivots, and violate rows that were not loaded."""
    problem = build_problem(seed, *shape, integer_fraction=0)
    result, expected = solve_milp(*problem), solve_with_highs(problem)
    assert result.node_count == 0
    assert expected - 0.1 < result.dual_bound <= expected + 1e-6


@pytest.mark.parametrize("thread_count", [2, 4])
def test_threads_find_the_same_optimum(thread_count):
    problem = build_problem(1, 12, 30, integer_fraction=1)
    expected, result = solve_milp(*problem), solve_milp(*problem, thread_count=thread_count)
    assert_optimal(problem, result, expected.objective)
    assert result.node_count > 2000


def test_threads_keep_to_the_node_limit():
    problem = build_problem(1, 12, 30, integer_fraction=1)
    assert solve_milp(*problem, node_limit=1500, thread_count=4).node_count == 1500


def test_an_error_in_another_thread_ends_the_search(monkeypatch):
    process_nodes = runner.process_nodes

    def fail_in_worker(search, thread, seconds):
        if thread:
            raise MemoryError
        return process_nodes(search, thread, seconds)

    monkeypatch.setattr(runner, "process_nodes", fail_in_worker)
    with pytest.raises(MemoryError):
        solve_milp(*build_problem(1, 12, 30, integer_fraction=1), thread_count=2)


def test_importing_the_engine_loads_no_scip():
    code = "import sys, branchwise.engine.standalone; sys.exit('pyscipopt' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

import itertools
from dataclasses import replace

import numpy as np
import pytest
from linear_problems import solve_with_highs, to_linear_problem
from scipy import sparse

from branchwise.inference import solver
from branchwise.inference.encoding import encode_problem
from branchwise.inference.optimizer import create_optimizer
from branchwise.linear_problem import LinearProblem
from tools.differential import families, structured
from tools.differential.problem import INF, Problem


def minimize(problem):
    optimizer, best = create_optimizer(problem), None
    while not optimizer.is_finished:
        values = optimizer.search(0.001)
        best = best if values is None else values
    return best, optimizer


def test_optima_of_random_integer_programs_match_enumeration():
    feasible_count = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        lower = rng.integers(-3, 1, 6)
        upper = lower + rng.integers(0, 5, 6)
        matrix = rng.integers(-9, 10, (5, 6)) * (rng.random((5, 6)) < 0.7)
        rhs, costs = rng.integers(-5, 15, 5), rng.integers(-9, 10, 6)
        lhs = rhs - rng.choice([0, 4, 20, np.inf], 5, p=[0.1, 0.2, 0.3, 0.4])
        points = np.array(list(itertools.product(*map(range, lower, upper + 1, strict=True))))
        activities = points @ matrix.T
        objectives = (points @ costs)[((lhs <= activities) & (activities <= rhs)).all(axis=1)]
        arrays = costs / 10, lower * 1.0, upper * 1.0, np.ones(6, bool)
        best, optimizer = minimize(
            LinearProblem(*arrays, sparse.csr_array(matrix / 4), lhs / 4, rhs / 4)
        )
        assert optimizer.is_proved
        assert (None if best is None else costs @ best) == min(objectives, default=None)
        feasible_count += best is not None
    assert 50 < feasible_count < 280


@pytest.mark.parametrize(
    "build",
    [
        structured.build_time_indexed,
        structured.build_job_shop,
        structured.build_routing,
    ],
)
def test_optima_of_structured_problems_match_highs(build):
    for seed in range(5):
        problem = to_linear_problem(build(np.random.default_rng(seed)))
        (best, optimizer), expected = minimize(problem), solve_with_highs(problem).fun
        assert optimizer.is_proved
        assert (None if best is None else problem.costs @ best) == pytest.approx(expected, abs=1e-4)


def test_deleting_learned_clauses_keeps_the_optimum():
    problem = to_linear_problem(families.build_knapsack(np.random.default_rng(1), 24))
    best, optimizer = minimize(problem)
    assert optimizer._solver.conflict_count > 2 * solver._INITIAL_LEARNED_COUNT
    assert problem.costs @ best == pytest.approx(solve_with_highs(problem).fun)


def test_each_start_time_becomes_one_integer_whatever_the_column_order():
    problem = to_linear_problem(structured.build_time_indexed(np.random.default_rng(0)))
    encoding = encode_problem(problem)
    job_count = (problem.lhs == problem.rhs).sum()
    assert len(set(encoding.sources)) == job_count
    assert (encoding.upper > 1).sum() == job_count


@pytest.mark.parametrize(("coefficients", "rhs"), [([2, -1], 1), ([1, 1], 1), ([1, -1], 1 / 3)])
def test_continuous_variables_that_may_leave_a_decimal_grid_are_refused(coefficients, rhs):
    problem = Problem()
    columns = [problem.add_variable(0, 5, False, -1) for _ in range(2)]
    problem.add_row(-INF, columns, [1, -1], 0)
    assert create_optimizer(to_linear_problem(problem))
    problem.add_row(-INF, columns, coefficients, rhs)
    assert create_optimizer(to_linear_problem(problem)) is None


def test_a_search_within_artificial_bounds_proves_nothing():
    problem = Problem()
    columns = [problem.add_variable(0, INF, True, cost) for cost in (-1, 0)]
    problem.add_row(-INF, columns, [1, -1], 3)
    unbounded = to_linear_problem(problem)
    assert not minimize(unbounded)[1].is_proved
    best, optimizer = minimize(replace(unbounded, upper=np.array([INF, 4])))
    assert (best[0], optimizer.is_proved) == (7, True)


def test_an_incumbent_between_grid_points_does_not_hide_the_next_one():
    problem = Problem()
    problem.add_row(10, [problem.add_variable(0, 20, False, 1)], [1], INF)
    optimizer = create_optimizer(to_linear_problem(problem))
    optimizer.set_incumbent(np.array([10.4]))
    assert optimizer.search(1).tolist() == [10]

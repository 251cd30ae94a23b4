"""The compiled safe bound holds for any duals, and for solutions within the row tolerances."""

import itertools

import numpy as np
import pytest
from engine.references import Problem, build_problem, complete_lp, get_matrix, solve_with_highs

from branchwise.engine.preparation import bound_by_objective
from branchwise.engine.safe_bound import compute_safe_bound
from branchwise.engine.standalone import build_lp


def compute_bound(lp, duals, lower, upper, cutoff):
    reduced_costs = np.r_[np.zeros(len(lp.costs)), duals]
    return compute_safe_bound(complete_lp(lp), reduced_costs, lower, upper, cutoff)


def enumerate_solutions(lp):
    """Return each integer assignment's columns and optimum, with rows relaxed by their tolerance."""
    n, integers = len(lp.costs), np.flatnonzero(lp.steps)
    row_bounds = lp.lower[n:] - lp.row_tolerances, lp.upper[n:] + lp.row_tolerances
    ranges = [np.arange(lp.lower[j], lp.upper[j] + 1) for j in integers]
    assignments, objectives = np.array(list(itertools.product(*ranges))), []
    for assignment in assignments:
        lower, upper = lp.lower[:n].copy(), lp.upper[:n].copy()
        lower[integers] = upper[integers] = assignment
        problem = Problem(lp.costs, get_matrix(lp), row_bounds, (lower, upper), np.zeros(n))
        objectives.append(solve_with_highs(problem) + lp.constant)
    return assignments, np.array(objectives)


@pytest.mark.parametrize("seed", range(1, 7))
def test_no_duals_give_an_invalid_bound_or_fix_away_a_better_solution(seed):
    problem = build_problem(seed, 3, 6, integer_fraction=1)._replace(is_integer=np.arange(6) < 3)
    lp = build_lp(*problem)[0]._replace(constant=5.0, row_tolerances=np.full(3, 1e-6))
    assignments, objectives = enumerate_solutions(lp)
    rng, fixing_count = np.random.default_rng(seed), 0
    for _ in range(400):
        duals = rng.normal(0, 3, 3) * rng.choice([0, 0.3, 1, np.nan], 3, p=[0.3, 0.4, 0.28, 0.02])
        lower, upper, cutoff = (
            lp.lower.copy(),
            lp.upper.copy(),
            objectives.min() + rng.uniform(0, 4),
        )
        assert compute_bound(lp, duals, lower, upper, cutoff) <= objectives.min()
        better = assignments[objectives < cutoff]
        assert ((lower[:3] <= better) & (better <= upper[:3])).all()
        assert (lower[3:] == lp.lower[3:]).all() and (upper[3:] == lp.upper[3:]).all()
        fixing_count += (upper - lower < lp.upper - lp.lower).any()
    assert fixing_count > 0


def test_the_bound_allows_for_the_row_tolerance():
    """min x with x ≥ 0.5 has the dual value 1, and x = 0.5 − 1e-6 is within the tolerance."""
    lp, _ = build_lp([1], [[1]], (0.5, np.inf), (0, 1), False)
    lp = lp._replace(row_tolerances=np.array([1e-6]))
    bound = compute_bound(lp, np.ones(1), lp.lower, lp.upper, np.inf)
    assert bound == pytest.approx(0.5 - 1e-6, abs=1e-12)


def test_the_bound_allows_for_cancellation():
    """The optimum is 1e16 − 1 − 1e16 = −1, but the floating-point sum can be 0."""
    lp, _ = build_lp([1e16, -1, -1e16], [[1, 1, 1]], (0, 9), (1, 1), True)
    assert -1e4 < compute_bound(lp, np.zeros(1), lp.lower, lp.upper, np.inf) <= -1


@pytest.mark.parametrize(("dual", "expected"), [(1.0, 0.5), (1.001, -np.inf), (np.inf, -np.inf)])
def test_an_unbounded_column_needs_a_reduced_cost_of_the_right_sign(dual, expected):
    lp, _ = build_lp([1], [[1]], (0.5, np.inf), (0, 1), False)
    bound = compute_bound(lp, np.array([dual]), lp.lower, np.full(2, np.inf), np.inf)
    assert bound == pytest.approx(expected)


@pytest.mark.parametrize(("coefficients", "expected"), [([1, 2], 1), ([1, 1.5], np.inf)])
def test_only_a_row_with_an_integral_activity_is_fixed(coefficients, expected):
    """With the dual 3, one more unit of activity costs more than the cutoff gap of 2."""
    lp, _ = build_lp([3, 9], [coefficients], (1, np.inf), (0, 5), True)
    scale, upper = 1 / get_matrix(lp)[0, 0], lp.upper.copy()
    assert compute_bound(lp, [3 * scale], lp.lower.copy(), upper, 5.0) == pytest.approx(3)
    assert upper[2] * scale == expected


def test_the_cutoff_bounds_a_column_with_a_cost():
    lp, _ = build_lp([2, -4, 0, 1], [[1, 1, 1, 1]], (0, 9), (1, 3), True)
    lp.upper[[0, 2]], lp.lower[1] = np.inf, -np.inf
    bound_by_objective(lp, 0.5)  # 9.5 above the least objective
    assert lp.upper[:4].tolist() == [6, 3, np.inf, 3]
    assert lp.lower[:4].tolist() == [1, 0, 1, 1]

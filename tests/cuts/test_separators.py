import itertools

import numpy as np
import pytest
from linear_problems import solve_with_highs, to_linear_problem

from branchwise.cuts.buffer import create_buffer
from branchwise.policy.parts.cuts import find_separators
from tools.differential import families, structured
from tools.differential.problem import INF, Problem


def separate_to_closure(problem):
    """Return the cuts, and the LP bound before and after them."""
    separators, cuts, bounds = find_separators(problem), [], []
    for _ in range(30):
        relaxation, buffer = solve_with_highs(problem, cuts=cuts, is_relaxed=True), create_buffer()
        if not relaxation.success:
            break
        bounds.append(relaxation.fun)
        for separate in separators:
            separate(relaxation.x, buffer)
        new_cuts = [
            (
                np.bincount(
                    buffer.columns[start:end], buffer.coefficients[start:end], len(problem.costs)
                ),
                rhs,
            )
            for start, end, rhs in zip(
                buffer.starts, buffer.starts[1:], buffer.rhs[: buffer.sizes[0]], strict=False
            )
        ]
        assert all(row @ relaxation.x > rhs for row, rhs in new_cuts)
        if not new_cuts:
            break
        cuts += new_cuts
    return cuts, bounds[0], bounds[-1]


@pytest.mark.parametrize(
    "build",
    [structured.build_lot_sizing, structured.build_network_design, structured.build_routing],
)
def test_cuts_are_valid_and_close_most_of_the_gap(build):
    closed_fractions = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        problem = to_linear_problem(build(rng))
        cuts, first_bound, last_bound = separate_to_closure(problem)
        optimum = solve_with_highs(problem)
        assert all(row @ optimum.x <= rhs + 1e-4 for row, rhs in cuts)
        for index in rng.permutation(len(cuts))[:3]:
            row, rhs = cuts[index]
            assert -solve_with_highs(problem, -row).fun <= rhs + 1e-3
        if optimum.fun > first_bound + 1e-3:
            closed_fractions.append((last_bound - first_bound) / (optimum.fun - first_bound))
    assert np.mean(closed_fractions) > 0.7


def test_path_cuts_give_the_optimum_of_uncapacitated_lot_sizing():
    """The (l, S) inequalities describe its convex hull."""
    problem, stock = Problem(), []
    for demand in 20, 50, 10, 50, 50, 10, 20, 40:
        made, setup = problem.add_variable(0, INF, False), problem.add_variable(cost=100)
        stock.append(problem.add_variable(0, INF, False, 1))
        problem.add_row(-INF, [made, setup], [1, -1000], 0)
        problem.add_row(demand, [made, *stock[:-3:-1]], [1, -1, 1], demand)
    problem = to_linear_problem(problem)
    assert separate_to_closure(problem)[2] == pytest.approx(solve_with_highs(problem).fun, rel=0.01)


def test_cut_sets_give_the_optimum_of_a_directed_spanning_tree():
    """The cut-set inequalities describe its convex hull."""
    problem, rng, size = Problem(), np.random.default_rng(0), 7
    flows = {}
    for arc in itertools.permutations(range(size), 2):
        flows[arc] = problem.add_variable(0, INF, False)
        indicator = problem.add_variable(cost=rng.integers(10, 99))
        problem.add_row(-INF, [flows[arc], indicator], [1, -size], 0)
    for node, demand in enumerate([1 - size] + [1] * (size - 1)):
        terms = {flow: 1 if arc[1] == node else -1 for arc, flow in flows.items() if node in arc}
        problem.add_row(demand, terms, terms.values(), demand)
    problem = to_linear_problem(problem)
    assert separate_to_closure(problem)[2] == pytest.approx(solve_with_highs(problem).fun, rel=0.02)


@pytest.mark.parametrize(
    "build", [families.build_knapsack, structured.build_job_shop, structured.build_time_indexed]
)
def test_other_structures_get_no_separator(build):
    assert find_separators(to_linear_problem(build(np.random.default_rng(0)))) == []

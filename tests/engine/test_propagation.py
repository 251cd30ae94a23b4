"""Propagation against enumeration."""

import itertools

import numba
import numpy as np
from engine.references import build_problem, complete_lp, get_matrix

from branchwise.engine.basis import create_basis
from branchwise.engine.propagation import propagate_bound
from branchwise.engine.standalone import build_lp


@numba.njit
def propagate(lp, statuses, lower, upper, column, is_up):
    basis = create_basis(statuses, lower, upper, lower, lower)
    return propagate_bound(lp, basis, column, is_up), basis.buffer[0], basis.buffer[1]


def test_no_solution_is_lost_and_nonbasic_columns_keep_their_bound():
    tightened_count = infeasible_count = 0
    for seed in range(60):
        lp, _ = build_lp(*build_problem(seed, 4, 6, integer_fraction=1))
        rng, lower, upper = np.random.default_rng(seed), lp.lower.copy(), lp.upper.copy()
        column, is_up = seed % 6, bool(seed % 4 < 2)
        lower[column] = upper[column] = (upper if is_up else lower)[column]
        statuses = rng.integers(-1, 2, len(lower)).astype(np.int8)
        points = np.array(
            list(itertools.product(*map(np.arange, lower[:6], upper[:6] + 1, strict=True)))
        )
        activities = points @ get_matrix(lp).T
        points = points[((lower[6:] <= activities) & (activities <= upper[6:])).all(1)]
        is_feasible, new_lower, new_upper = propagate(
            complete_lp(lp), statuses, lower, upper, column, is_up
        )
        assert is_feasible or not len(points)
        assert ((new_lower[:6] <= points) & (points <= new_upper[:6])).all()
        assert (new_lower == lower)[statuses > 0].all() and (new_upper == upper)[statuses < 0].all()
        tightened_count += (new_upper - new_lower < upper - lower).any()
        infeasible_count += not is_feasible
    assert tightened_count > 3 and infeasible_count > 0

"""The kernel's inverse, against dense linear algebra."""

import numpy as np
from engine.references import build_problem, complete_lp, get_matrix

from branchwise.engine.inverse import apply_updates, invert_kernel
from branchwise.engine.lp import AT_LOWER, BASIC
from branchwise.engine.standalone import build_lp

COLUMN_COUNT, ROW_COUNT = 60, 50


def invert(lp, columns, rows):
    statuses = np.r_[np.full(len(lp.costs), AT_LOWER), np.full(len(lp.row_tolerances), BASIC)]
    statuses[columns], statuses[len(lp.costs) + rows] = BASIC, AT_LOWER
    statuses = statuses.astype(np.int8)
    return *invert_kernel(complete_lp(lp).matrix, statuses, len(lp.costs)), statuses


def test_the_inverse_matches_numpy_and_takes_updates():
    lp, _ = build_lp(*build_problem(0, ROW_COUNT, COLUMN_COUNT, integer_fraction=0))
    inverse, is_nonsingular, statuses = invert(lp, np.arange(3, 44), np.arange(5, 46))
    assert is_nonsingular
    expected = np.linalg.inv(get_matrix(lp)[np.ix_(inverse.rows - COLUMN_COUNT, inverse.columns)])
    np.testing.assert_allclose(inverse.matrix[:41, :41], expected, atol=1e-3 * abs(expected).max())

    # The kernel gains two new slots on each side, and loses its slots 1 and 7.
    columns, rows = np.r_[inverse.columns, 50, 51], np.r_[inverse.rows, 108, 109]
    statuses[[50, 51, *rows[[1, 7]]]], statuses[[108, 109, *columns[[1, 7]]]] = BASIC, AT_LOWER
    left, right = np.random.default_rng(0).normal(size=(2, 5, 43)).astype(np.float32)
    pending = inverse._replace(columns=columns, rows=rows, left=left, right=right)
    actual, kept = apply_updates(pending, statuses), np.arange(41)
    kept[[1, 7]] = 41, 42
    expected = (np.pad(inverse.matrix[:41, :41], (0, 2)) + left.T @ right)[np.ix_(kept, kept)]
    assert (actual.columns == columns[kept]).all() and (actual.rows == rows[kept]).all()
    np.testing.assert_allclose(actual.matrix[:41, :41], expected, atol=1e-4)
    assert not actual.matrix[41:].any() and not actual.matrix[:, 41:].any()


def test_a_singular_kernel_is_reported():
    lp, _ = build_lp([1, 1], [[1, 2], [2, 4]], (0, 3), (0, 1), True)
    assert not invert(lp, np.arange(2), np.arange(2))[1]
    assert not invert(lp, np.arange(2), np.arange(1))[1]

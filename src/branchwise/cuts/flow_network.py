"""Finding balance equations, and the indicators that switch their flows off."""

from typing import NamedTuple

import numba
import numpy as np

from branchwise.linear_problem import LinearProblem, get_entries, reduce_rows


class FlowNetwork(NamedTuple):
    """Equations on non-negative variables, as a CSR matrix with `demands` as its right side."""

    starts: np.ndarray
    columns: np.ndarray
    rows: np.ndarray
    partners: np.ndarray
    """For an arc that a separator may follow, its entry in its other equation, or else -1."""
    indicators: np.ndarray
    """For each column, the column of its indicator, or -1."""
    coefficients: np.ndarray
    demands: np.ndarray


NETWORK = numba.types.NamedTuple([numba.intp[::1]] * 5 + [numba.float64[::1]] * 2, FlowNetwork)


def find_flow_network(problem: LinearProblem) -> FlowNetwork | None:
    """Only the arcs without an indicator are paired."""
    indicators, matrix = _find_indicators(problem), problem.matrix
    is_balance = problem.lhs == problem.rhs
    is_balance &= ~reduce_rows(np.logical_or, matrix, (problem.lower < 0)[matrix.indices])
    is_balance &= ~reduce_rows(np.logical_or, matrix, problem.is_binary[matrix.indices])
    balances = matrix[is_balance]
    rows, columns, values = get_entries(balances)
    if not (indicators[columns] >= 0).any():
        return None
    partners = pair_entries(columns, indicators[columns] < 0)
    starts = balances.indptr.astype(np.intp)
    return FlowNetwork(starts, columns, rows, partners, indicators, values, problem.rhs[is_balance])


def pair_entries(columns: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """Return each entry's other entry, if its column is eligible and has two, or else -1."""
    entries = np.flatnonzero((np.bincount(columns)[columns] == 2) & is_eligible)
    pairs = entries[columns[entries].argsort(kind="stable")].reshape(-1, 2)
    partners = np.full(len(columns), -1)
    partners[pairs] = pairs[:, ::-1]
    return partners


def _find_indicators(problem: LinearProblem) -> np.ndarray:
    """Return each column's integer variable that forces it to 0, from the shortest such row."""
    matrix, sides = problem.inequalities
    rows, columns, values = get_entries(matrix)
    is_link = (sides == 0) & (reduce_rows(np.add, matrix, (values < 0).astype(int)) == 1)
    is_unfit = (problem.lower[columns] < 0) | ((values < 0) & ~problem.is_integer[columns])
    is_link &= ~reduce_rows(np.logical_or, matrix, is_unfit)
    row_indicators = reduce_rows(np.maximum, matrix, np.where(values < 0, columns, -1))
    entries = np.flatnonzero(is_link[rows] & (values > 0) & ~problem.is_binary[columns])
    entries = entries[np.argsort(-np.diff(matrix.indptr)[rows[entries]], kind="stable")]
    indicators = np.full(len(problem.costs), -1)
    indicators[columns[entries]] = row_indicators[rows[entries]]
    return indicators

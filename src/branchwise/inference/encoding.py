"""Encoding an integer program as rows and clauses that propagate well.

Binaries of which exactly one is 1, and which some row weighs as 0, 1, 2 and so on, stand for one
integer, such as a start time. They are replaced by that index variable. Other rows then refer to
it through Booleans that mean "the index is in this interval", which gives far shorter conflicts.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse

from branchwise.linear_problem import LinearProblem, get_row, reduce_rows

Literal = tuple[int, int]
"""A view and its minimum value. View 2 * j is variable j, and view 2 * j + 1 is its negation."""
_MIN_GROUP_SIZE = 3


class Encoding(NamedTuple):
    """`matrix @ x <= rhs`. The last row is the objective, with the `rhs` of a cutoff of 0."""

    lower: np.ndarray
    upper: np.ndarray
    matrix: sparse.csr_array
    rhs: np.ndarray
    clauses: list[list[Literal]]
    sources: np.ndarray
    """The variable that gives each original variable its value."""
    indices: np.ndarray
    """The value of the source at which a replaced binary is 1, or -1 for other variables."""

    def decode(self, values: np.ndarray) -> np.ndarray:
        return np.where(
            self.indices < 0, values[self.sources], values[self.sources] == self.indices
        )


def encode_problem(problem: LinearProblem) -> Encoding:
    """`problem` must have integral data and finite bounds."""
    matrix, rhs = problem.inequalities
    matrix = sparse.vstack([matrix, sparse.csr_array(problem.costs[None])], format="csr")
    rhs, groups = np.append(rhs, 0.0), find_ordered_groups(problem, matrix)
    sources, indices = np.zeros(len(problem.costs), np.intp), np.full(len(problem.costs), -1)
    for members in groups:
        indices[members] = np.arange(len(members))
    is_kept = indices < 0
    sources[is_kept] = np.arange(is_kept.sum())
    builder = _IndexBuilder(int(is_kept.sum()), rhs)
    columns = matrix.tocsc()
    for members in groups:
        sources[members] = builder.add_group(columns[:, members].tocsr())
    added = sparse.csr_array(
        (builder.values, (builder.rows, builder.columns)), (len(rhs), len(builder.upper))
    )
    return Encoding(
        np.concatenate([problem.lower[is_kept], np.zeros(len(builder.upper))]),
        np.concatenate([problem.upper[is_kept], builder.upper]),
        sparse.hstack([matrix[:, is_kept], added], format="csr"),
        rhs,
        builder.clauses,
        sources,
        indices,
    )


def find_ordered_groups(problem: LinearProblem, matrix: sparse.csr_array) -> list[np.ndarray]:
    """Return disjoint exactly-one sets, each in an order in which a row of `matrix` is affine."""
    rows, is_free = problem.matrix, problem.is_binary & (problem.lower < problem.upper)
    is_exactly_one = (problem.lhs == problem.rhs) & (np.diff(rows.indptr) >= _MIN_GROUP_SIZE)
    for operation in np.minimum, np.maximum:
        is_exactly_one &= reduce_rows(operation, rows, rows.data) == problem.rhs
    groups, columns = [], matrix.tocsc()
    for index in np.flatnonzero(is_exactly_one).tolist():
        members = get_row(rows, index)[0]
        if not is_free[members].all():
            continue
        block = columns[:, members].tocsr()
        candidates = block[np.diff(block.indptr) >= len(members) - 1].toarray()
        for coefficients in candidates:
            steps = np.diff(np.sort(coefficients))
            if steps[0] and (steps == steps[0]).all():
                groups.append(members[abs(coefficients).argsort()])
                is_free[members] = False
                break
    return groups


class _IndexBuilder:
    """Collects the new variables and their entries, and moves constants into `rhs`."""

    def __init__(self, first_variable: int, rhs: np.ndarray) -> None:
        self._first_variable, self._rhs = first_variable, rhs
        self.upper: list[int] = []
        self.clauses: list[list[Literal]] = []
        self.rows: list[int] = []
        self.columns: list[int] = []
        self.values: list[float] = []

    def add_group(self, block: sparse.csr_array) -> int:
        """Replace the ordered binaries whose columns are `block`. Return the index variable."""
        row_indices = np.flatnonzero(np.diff(block.indptr))
        table, size = block[row_indices].toarray(), block.shape[1]
        steps = np.diff(table, axis=1)
        is_affine = (steps == steps[:, :1]).all(axis=1)
        self._rhs[row_indices[is_affine]] -= table[is_affine, 0]
        is_sloped = is_affine & (steps[:, 0] != 0)
        index = self._add_variable(size - 1, row_indices[is_sloped], steps[is_sloped, 0])

        table[is_affine] = 0
        changes = np.diff(table, axis=1, prepend=0, append=0) != 0
        rows, firsts = np.nonzero(changes[:, :-1] & (table != 0))
        _, lasts = np.nonzero(changes[:, 1:] & (table != 0))
        intervals = defaultdict(list)
        for row, first, last in zip(rows.tolist(), firsts.tolist(), lasts.tolist(), strict=True):
            intervals[first, last].append(row)
        for (first, last), users in intervals.items():
            inside = self._add_variable(1, row_indices[users], table[users, first])
            is_false = 2 * inside + 1, 0
            self.clauses += [
                [is_false, (2 * index, first)],
                [is_false, (2 * index + 1, -last)],
                [(2 * inside, 1), (2 * index + 1, 1 - first), (2 * index, last + 1)],
            ]
        return index

    def _add_variable(self, upper: int, rows: np.ndarray, values: np.ndarray) -> int:
        self.rows += rows.tolist()
        self.values += values.tolist()
        self.columns += [len(self.upper)] * len(rows)
        self.upper.append(upper)
        return self._first_variable + len(self.upper) - 1

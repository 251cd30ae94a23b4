"""A mixed-integer linear program as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class LinearProblem:
    """Minimize `costs @ x` subject to `lhs <= matrix @ x <= rhs` and `lower <= x <= upper`.

    `matrix` has no duplicate or zero entries. An absent bound or side is infinite.
    """

    costs: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    is_integer: np.ndarray
    matrix: sparse.csr_array
    lhs: np.ndarray
    rhs: np.ndarray

    @cached_property
    def is_binary(self) -> np.ndarray:
        return self.is_integer & (self.lower >= 0) & (self.upper <= 1)

    @cached_property
    def inequalities(self) -> tuple[sparse.csr_array, np.ndarray]:
        """`A` and `b` of the equivalent system `A @ x <= b`."""
        has_lhs, has_rhs = np.isfinite(self.lhs), np.isfinite(self.rhs)
        matrix = sparse.vstack([self.matrix[has_rhs], -self.matrix[has_lhs]], format="csr")
        return matrix, np.concatenate([self.rhs[has_rhs], -self.lhs[has_lhs]])

    def tighten_bounds(self, max_round_count: int = 200) -> LinearProblem:
        """Return the problem with each infinite bound that the rows imply made finite."""
        (matrix, sides), bounds = self.inequalities, np.stack([self.lower, -self.upper])
        rows, columns, values = get_entries(matrix)
        side = (values < 0).astype(np.intp)
        for _ in range(max_round_count):
            terms = abs(values) * bounds[side, columns]
            is_infinite = np.isinf(terms)
            terms[is_infinite] = 0
            residuals = (sides - np.bincount(rows, terms, len(sides)))[rows] + terms
            is_implied = np.bincount(rows, is_infinite, len(sides))[rows] == is_infinite
            is_implied &= np.isinf(bounds[1 - side, columns])
            if not is_implied.any():
                break
            targets = 1 - side[is_implied], columns[is_implied]
            np.maximum.at(bounds, targets, -(residuals / abs(values))[is_implied])
        return replace(self, lower=bounds[0], upper=-bounds[1])


def get_entries(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row index, the column index and the value of each entry."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return rows, matrix.indices.astype(np.intp), matrix.data


def reduce_rows(operation: np.ufunc, matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Reduce `values`, one for each entry of `matrix`, by row. An empty row gives 0."""
    result, is_filled = np.zeros(matrix.shape[0], values.dtype), np.diff(matrix.indptr) > 0
    result[is_filled] = operation.reduceat(values, matrix.indptr[:-1][is_filled])
    return result


def get_row(matrix: sparse.csr_array, index: int) -> tuple[np.ndarray, np.ndarray]:
    start, end = matrix.indptr[index : index + 2]
    return matrix.indices[start:end], matrix.data[start:end]

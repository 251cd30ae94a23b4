"""Detecting renamed duplicates and near copies among instances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyscipopt

from branchwise.scip import introspection
from branchwise.scip.parameters import INFINITY
from branchwise.storage.filesystem import compute_digest

_REFINEMENT_ROUNDS = 3
_FREQUENCIES = np.linspace(1, 32, 96)
# Near copies differ in under this fraction of their data, and of what differs between most models.
_NEAR_FRACTION = 0.1
_TYPICAL_QUANTILE = 0.75


class Matrix(NamedTuple):
    """A model's linear part in single precision, which every file format preserves."""

    columns: np.ndarray
    """The fields of `introspection.Column`, one row for each variable."""
    sides: np.ndarray
    row_indices: np.ndarray
    column_indices: np.ndarray
    coefficients: np.ndarray


class Sketch(NamedTuple):
    """Sums of sinusoids of a model's numbers.

    Each number that differs between two models adds about 1 to the mean squared difference of their
    sums, while a small perturbation adds almost nothing. Names and order do not matter.
    """

    sums: np.ndarray
    number_count: int


def extract_matrix(model: pyscipopt.Model, rows: Sequence[introspection.Row]) -> Matrix:
    columns = introspection.get_columns(model)
    index = {variable: index for index, variable in enumerate(columns)}
    return Matrix(
        np.array(list(columns.values()), np.float32) + 0,
        np.array([(row.lhs, row.rhs) for row in rows], np.float32).reshape(-1, 2) + 0,
        np.repeat(np.arange(len(rows)), [len(row.variables) for row in rows]),
        np.array([index[variable] for row in rows for variable in row.variables], np.intp),
        np.array([value for row in rows for value in row.coefficients], np.float32) + 0,
    )


def compute_canonical_hash(matrix: Matrix) -> str:
    """Hash the matrix with its rows and columns sorted by color refinement.

    Different models never get one hash. Rows and columns that the colors leave tied keep their
    order, so only a reordered copy of a very regular model gets another.
    """
    columns, sides, row_indices, column_indices, coefficients = matrix
    column_colors, row_colors = _hash_rows(columns), _hash_rows(sides)
    weights = _hash_rows(coefficients[:, None])
    for _ in range(_REFINEMENT_ROUNDS):
        np.add.at(row_colors, row_indices, _mix_bits(weights + column_colors[column_indices]))
        np.add.at(column_colors, column_indices, _mix_bits(weights + row_colors[row_indices]))
    column_order, row_order = (np.argsort(c, kind="stable") for c in (column_colors, row_colors))
    keys = np.argsort(row_order)[row_indices] * len(columns)
    keys += np.argsort(column_order)[column_indices]
    order = np.argsort(keys, kind="stable")
    parts = columns[column_order], sides[row_order], keys[order], coefficients[order]
    return compute_digest([compute_digest(part.tobytes()) for part in parts])


def compute_sketch(matrix: Matrix) -> Sketch:
    columns, sides, row_indices, column_indices, coefficients = matrix
    # These sums describe the structure where all numbers are equal, as in graph problems.
    column_sums = np.bincount(column_indices, abs(coefficients))
    row_sums = np.bincount(row_indices, column_sums[column_indices])
    groups = *columns.T, *sides.T, coefficients, column_sums, row_sums
    sums, number_count = np.zeros(len(_FREQUENCIES)), 0
    for seed, numbers in enumerate(groups):
        is_data = (numbers != 0) & (abs(numbers) != 1) & (abs(numbers) < INFINITY / 10)
        values, counts = np.unique(np.arcsinh(numbers[is_data].astype(float)), return_counts=True)
        phases = np.random.default_rng(seed).uniform(0, math.tau, len(_FREQUENCIES))
        for index, (frequency, phase) in enumerate(zip(_FREQUENCIES, phases, strict=True)):
            sums[index] += counts @ np.cos(frequency * values + phase)
        number_count += int(counts.sum())
    return Sketch(sums, number_count)


def find_near_copies(sketches: Sequence[Sketch], min_group_count: int) -> np.ndarray:
    """Return a symmetric boolean matrix that marks the pairs of near copies.

    If that would leave under `min_group_count` models that are mutually distinct, the similar ones
    are a family's normal variation, such as daily data on one plant, and the threshold is lowered.
    """
    sums = np.array([sketch.sums for sketch in sketches])
    counts = np.array([max(sketch.number_count, 1) for sketch in sketches])
    distances = np.array([np.square(sums - row).mean(axis=1) for row in sums])
    distances /= np.maximum.outer(counts, counts)
    is_near = ~np.eye(len(sketches), dtype=bool)
    while is_near.any():
        typical_distance = np.quantile(distances[is_near], _TYPICAL_QUANTILE)
        is_near &= distances < _NEAR_FRACTION * min(1, typical_distance)
        if len(select_distinct(is_near)) >= min(min_group_count, len(sketches) // 2):
            break
    return is_near


def select_distinct(is_near: np.ndarray) -> list[int]:
    """Return the indices, in order, of the models that are near no earlier selected one."""
    selected: list[int] = []
    for index, row in enumerate(is_near):
        if not row[selected].any():
            selected.append(index)
    return selected


def _hash_rows(values: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        hashes = _mix_bits(hashes + np.ascontiguousarray(column).view(np.uint32) + np.uint64(1))
    return hashes


def _mix_bits(values: np.ndarray) -> np.ndarray:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return values

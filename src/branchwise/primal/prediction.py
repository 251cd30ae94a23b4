"""The probability that an integer variable ends at the rounded value that it has in the root LP.

A logistic model combines features of the LP with past solutions, which are matched by name.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from branchwise.linear_problem import LinearProblem
from branchwise.primal.neighborhoods import ConstraintGraph

_NEAREST_COUNT = 3
_MAX_STORED_VALUES = 1_000_000
_MIN_KNOWN_FRACTION = 0.5
_L2_PENALTY, _NEWTON_STEP_COUNT = 1.0, 12


class History(NamedTuple):
    keys: np.ndarray
    """Sorted hashes of variable names."""
    solutions: np.ndarray
    """One row for each past solution and one column for each key; NaN if it was absent."""


class RootLp(NamedTuple):
    """One entry for each integer variable."""

    keys: np.ndarray
    values: np.ndarray
    features: np.ndarray


def hash_names(names: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, names), np.uint32)


def describe_root(
    problem: LinearProblem,
    graph: ConstraintGraph,
    keys: np.ndarray,
    values: np.ndarray,
    reduced_costs: np.ndarray,
) -> RootLp:
    """`values` covers all variables, and `keys` and `reduced_costs` the integer ones."""
    is_integer = problem.is_integer
    distances = np.where(is_integer, abs(values - np.rint(values)), 0)
    nearby = graph.diffuse(distances)[is_integer]
    distances, costs = distances[is_integer], abs(reduced_costs)
    features = [
        np.ones(len(keys)),
        distances,
        distances > 1e-6,
        np.log1p(costs / (costs[costs > 0].mean() if costs.any() else 1)),
        np.log1p(nearby / (nearby.mean() or 1)),
        problem.costs[is_integer] != 0,
    ]
    return RootLp(keys, values[is_integer], np.column_stack(features))


def predict_stability(root: RootLp, history: History, weights: np.ndarray) -> np.ndarray:
    return expit(_build_design(root, align_history(root, history)) @ weights)


def align_history(root: RootLp, history: History) -> np.ndarray:
    """Return the past solutions on this model's integers, the nearest to its LP first."""
    if not history.solutions.size:
        return np.empty((0, len(root.keys)))
    indices = np.searchsorted(history.keys, root.keys) % len(history.keys)
    past = np.where(history.keys[indices] == root.keys, history.solutions[:, indices], np.nan)
    past = past[np.isfinite(past).mean(axis=1) >= _MIN_KNOWN_FRACTION]
    return past[np.nanmean(abs(past - root.values), axis=1).argsort(kind="stable")]


def fit_predictor(
    roots: Sequence[RootLp], solutions: Sequence[np.ndarray]
) -> tuple[History, np.ndarray]:
    """Return the history and the weights. Each model is fitted without its own solution."""
    keys = np.unique(np.concatenate([root.keys for root in roots]))
    row_count = min(len(roots), _MAX_STORED_VALUES // len(keys))
    table = np.full((row_count, len(keys)), np.nan, np.float32)
    for row, root, solution in zip(table, roots, solutions, strict=False):
        row[np.searchsorted(keys, root.keys)] = solution
    histories = (History(keys, table[np.arange(row_count) != k]) for k in range(len(roots)))
    design = np.concatenate(
        [
            _build_design(root, align_history(root, history))
            for root, history in zip(roots, histories, strict=True)
        ]
    )
    labels = np.concatenate(
        [np.rint(root.values) == s for root, s in zip(roots, solutions, strict=True)]
    )
    weights, penalty = np.zeros(design.shape[1]), _L2_PENALTY * np.eye(design.shape[1])
    for _ in range(_NEWTON_STEP_COUNT):
        predicted = expit(design @ weights)
        hessian = (design.T * (predicted * (1 - predicted))) @ design + penalty
        weights -= np.linalg.solve(hessian, design.T @ (predicted - labels) + penalty @ weights)
    return History(keys if row_count else keys[:0], table if row_count else table[:, :0]), weights


def _build_design(root: RootLp, past: np.ndarray) -> np.ndarray:
    """Return the features twice: for all variables, and for those that round to a non-zero."""
    rounded, columns = np.rint(root.values), [root.features]
    for rows in past, past[:_NEAREST_COUNT], past[:1]:
        agreeing_count = (rows == rounded).sum(axis=0)
        columns.append(
            np.log((agreeing_count + 0.5) / (np.isfinite(rows).sum(axis=0) - agreeing_count + 0.5))
        )
    design = np.column_stack(columns)
    return np.hstack([design, design * (rounded != 0)[:, None]])

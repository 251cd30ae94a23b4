"""Inexpensive features of each candidate, from its column and its branching history.

Rows are divided by their norm and costs appear only in ratios, so both are scale invariant.
"""

from typing import NamedTuple

import numba
import numpy as np

from branchwise.features.nonbasic import MIN_DENOMINATOR
from branchwise.features.schema import CANDIDATE_FEATURE_COUNT, CandidateFeature
from branchwise.jit import jit_function
from branchwise.scip import bindings as c


class LpSolution(NamedTuple):
    """An LP optimum at SCIP's node. The first two arrays are by candidate."""

    values: np.ndarray
    pseudocost_gains: np.ndarray
    duals: np.ndarray
    """By row of SCIP's LP, with NaN for a basic row."""
    cutoff_gap: float
    depth: int


@jit_function
def get_pseudocost_gains(scip: int, variables: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return SCIP's estimate of the down and up gain of `variables` at the LP values `values`."""
    gains = np.empty((len(variables), 2))
    for k, variable in enumerate(variables):
        fraction = values[k] - np.floor(values[k])
        gains[k, c.DOWN] = c.get_pseudocost(scip, variable, -fraction)
        gains[k, c.UP] = c.get_pseudocost(scip, variable, 1 - fraction)
    return gains


@jit_function
def compute_candidate_features(scip: int, variables: np.ndarray) -> np.ndarray:
    """Return one row of `CandidateFeature` values for each of `variables` at SCIP's node."""
    rows, values = c.get_lp_rows(scip), c.get_lp_values(variables)
    duals = np.empty(len(rows))
    for i, row in enumerate(rows):
        duals[i] = np.nan if c.get_row_status(row) == c.BASIC else c.get_row_dual(row)
    gains, depth = get_pseudocost_gains(scip, variables, values), numba.intp(c.get_depth(scip))
    solution = LpSolution(values, gains, duals, c.get_cutoff_gap(scip), depth)
    count = len(variables)
    raw = np.zeros((count, CANDIDATE_FEATURE_COUNT))
    _write_history_features(scip, variables, solution, raw)
    _write_row_features(scip, variables, solution.duals, raw)
    mean = np.full(CANDIDATE_FEATURE_COUNT, MIN_DENOMINATOR)
    for k in range(count):
        for j in range(CANDIDATE_FEATURE_COUNT):
            mean[j] += raw[k, j] / count
    features = np.empty((count, CANDIDATE_FEATURE_COUNT), np.float32)
    for k in range(count):
        for j in range(CANDIDATE_FEATURE_COUNT):
            value = raw[k, j]
            features[k, j] = value / (value + mean[j]) if j < CandidateFeature.FRACTION else value
    return features


@jit_function
def _write_history_features(
    scip: int, variables: np.ndarray, solution: LpSolution, raw: np.ndarray
) -> None:
    values, gains, _, cutoff_gap, depth = solution
    log_depth, log_count = np.log1p(depth), np.log(len(variables))
    for k in range(len(variables)):
        x, variable, floor = raw[k], variables[k], np.floor(values[k])
        for direction in range(2):
            gain = abs(gains[k, direction])
            count = c.get_run_pseudocost_count(scip, variable, direction)
            inferences = c.get_mean_inferences(scip, variable, direction)
            cutoffs = c.get_mean_cutoffs(scip, variable, direction)
            x[CandidateFeature.PSEUDOCOST_DOWN + direction] = gain
            x[CandidateFeature.INFERENCES_DOWN + direction] = inferences
            x[CandidateFeature.CUTOFFS_DOWN + direction] = _clip_to_unit(cutoffs)
            x[CandidateFeature.UNRELIABLE_DOWN + direction] = 1 / (1 + count)
            total = gain + max(cutoff_gap, MIN_DENOMINATOR)
            x[CandidateFeature.GAP_CLOSED_DOWN + direction] = gain / total
        fraction, root_value = values[k] - floor, c.get_variable_root_value(variable)
        x[CandidateFeature.PSEUDOCOST_SCORE] = np.sqrt(abs(gains[k, c.DOWN] * gains[k, c.UP]))
        x[CandidateFeature.COST] = abs(c.get_column_objective(c.get_variable_column(variable)))
        x[CandidateFeature.FRACTION] = fraction
        x[CandidateFeature.DISTANCE] = min(fraction, 1 - fraction)
        x[CandidateFeature.AVERAGE_SOLUTION] = _clip_to_unit(
            c.get_variable_average(variable) - floor
        )
        x[CandidateFeature.ROOT_SOLUTION] = _clip_to_unit(root_value - floor)
        x[CandidateFeature.IS_BINARY] = c.get_variable_type(variable) == c.BINARY
        x[CandidateFeature.DEPTH], x[CandidateFeature.CANDIDATES] = log_depth, log_count


@jit_function
def _write_row_features(
    scip: int, variables: np.ndarray, duals: np.ndarray, raw: np.ndarray
) -> None:
    """Write the sums over each candidate's tight rows, and query SCIP only once for each row."""
    candidates, row_indices, coefficients = _find_tight_entries(scip, variables, duals, raw)
    rows = c.get_lp_rows(scip)
    norms, lengths = np.empty(len(rows)), np.empty(len(rows))
    candidate_counts, fractionalities = np.zeros(len(rows)), np.zeros(len(rows))
    for entry in range(len(candidates)):
        i, distance = row_indices[entry], raw[candidates[entry], CandidateFeature.DISTANCE.value]
        if candidate_counts[i] == 0:
            norms[i] = c.get_row_norm(rows[i]) + MIN_DENOMINATOR
            lengths[i] = c.get_row_length(rows[i])
        candidate_counts[i] += 1
        fractionalities[i] += abs(coefficients[entry]) / norms[i] * distance

    for entry in range(len(candidates)):
        x, i = raw[candidates[entry]], row_indices[entry]
        weight, dual = abs(coefficients[entry]) / norms[i], coefficients[entry] * duals[i]
        x[CandidateFeature.TIGHT_ROWS] += 1
        x[CandidateFeature.TIGHT_WEIGHT] += weight
        x[CandidateFeature.DUAL_AGAINST_DOWN] += max(dual, 0)
        x[CandidateFeature.DUAL_AGAINST_UP] += max(-dual, 0)
        x[CandidateFeature.LARGEST_DUAL] = max(x[CandidateFeature.LARGEST_DUAL], abs(dual))
        x[CandidateFeature.TIGHT_ROW_SHARE] += 1 / candidate_counts[i]
        x[CandidateFeature.TIGHT_NEIGHBOURS] += candidate_counts[i]
        x[CandidateFeature.DUAL_SHARE] += abs(dual) / candidate_counts[i]
        x[CandidateFeature.NEIGHBOUR_DUAL] += abs(duals[i]) * norms[i] * fractionalities[i]
        x[CandidateFeature.FRACTIONAL_DUAL_SHARE] += (
            abs(dual)
            * weight
            * x[CandidateFeature.DISTANCE]
            / (fractionalities[i] + MIN_DENOMINATOR)
        )
        x[CandidateFeature.TIGHT_ROW_LENGTH] += lengths[i]


@jit_function
def _find_tight_entries(
    scip: int, variables: np.ndarray, duals: np.ndarray, raw: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the candidate, row and coefficient of each entry in a tight row, and write `ROWS`."""
    size = count = 0
    for k in range(len(variables)):
        length = c.get_column_length(c.get_variable_column(variables[k]))
        raw[k, CandidateFeature.ROWS.value] = length
        size += length
    candidates, indices, values = np.empty(size, np.uintp), np.empty(size, np.uintp), np.empty(size)
    for k in range(len(variables)):
        rows, coefficients = c.get_column_entries(c.get_variable_column(variables[k]))
        for entry in range(len(rows)):
            i = c.get_row_index(rows[entry])
            candidates[count], indices[count], values[count] = k, i, coefficients[entry]
            count += not np.isnan(duals[i])
    return candidates[:count], indices[:count], values[:count]


@jit_function
def _clip_to_unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)

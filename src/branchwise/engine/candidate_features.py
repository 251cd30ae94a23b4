"""The features of a node's candidates, in a matrix with one column for each.

With ā a candidate's tableau row and d the reduced costs, changing it by f costs at least
f·min(d/ā). That is a weak estimate in a degenerate LP, so norms of ā/(d + ε) measure how many
low-cost pivots exist.
"""

import numpy as np

from branchwise.engine.basis import Basis
from branchwise.engine.lp import BASIC, LinearProgram, get_entry_range
from branchwise.engine.pseudocosts import DOWN, Pseudocosts, get_source
from branchwise.engine.schema import HEADER, MAX_CANDIDATES
from branchwise.engine.schema import Feature as F
from branchwise.engine.simd import add_combination, add_product, allocate_zeros, transpose_rows
from branchwise.engine.simplex_state import Simplex
from branchwise.engine.structs import FloatMatrix, Floats, Indices, Reals
from branchwise.engine.tableau import END, OFFSET, select_terms
from branchwise.jit import jit_function

_SMALL_EPSILON, _EPSILON, _LARGE_EPSILON = 0.01, 0.2, 2.0
# A column with a higher reduced cost adds little to the norms.
_MAX_COST = 3.0
_MIN_NORM, _MIN_COST, _MAX_VALUE, _MAX_COUNT = 1e-6, 1e-2, 8.0, 16
_ZERO = np.float32(0)
_CENTERED_FEATURES = np.array(
    [F.DOWN_NORM, F.UP_NORM, F.DOWN_PSEUDOCOST, F.UP_PSEUDOCOST, F.WEIGHT, F.COST], np.intp
)


@jit_function
def compute_heuristic_features(
    simplex: Simplex,
    lp: LinearProgram,
    basis: Basis,
    slots: Indices,
    pseudocosts: Pseudocosts,
    unit: float,
) -> FloatMatrix:
    """Return a record with `HEURISTIC_SCORE` and the features that it shares work with.

    The score is the product of four estimates of a child's gain: each direction has its pseudocost
    estimate, and the inverse norm of its tableau entries. `unit` is the typical gain.
    """
    features = allocate_zeros(np.intp(HEADER + 1), np.intp(MAX_CANDIDATES))
    active_count = _add_norms(features, simplex, lp, basis, slots, unit)
    for index in range(F.UP_4_NORM.value + 1):
        for k in range(MAX_CANDIDATES):
            features[index, k] = log2(features[index, k] + np.float32(_MIN_NORM))
    columns, values, (means, _, recent_means) = basis.inverse.columns, basis.values, pseudocosts
    for k in range(len(slots)):
        j, score = columns[slots[k]], 0.0
        features[F.FRACTION.value, k] = fraction = values[j] - np.floor(values[j])
        features[F.ACTIVE_RATIO.value, k] = log2((1 + active_count) / len(columns))
        for up in range(2):
            source, distance = get_source(pseudocosts, j, up), log2(abs(up - fraction))
            pseudocost = log2(means[source, up] / unit + _MIN_COST)
            recent_pseudocost = log2(recent_means[source, up] / unit + _MIN_COST)
            features[F.DOWN_DISTANCE.value + up, k] = distance
            features[F.DOWN_PSEUDOCOST.value + up, k] = pseudocost
            features[F.DOWN_RECENT_PSEUDOCOST.value + up, k] = recent_pseudocost
            score += 1.75 * distance + 0.75 * pseudocost - features[F.DOWN_NORM.value + up, k] / 2
        features[F.HEURISTIC_SCORE.value, k] = score
    return features


@jit_function
def add_network_features(
    features: FloatMatrix,
    lp: LinearProgram,
    basis: Basis,
    slots: Indices,
    counts: np.ndarray,
    root_values: Reals,
    unit: float,
    cutoff_gap: float,
    depth: int,
) -> None:
    """Set the remaining features. `counts` are those of the pseudocosts."""
    columns, statuses, values = basis.inverse.columns, basis.statuses, basis.values
    duals, weights, matrix = basis.reduced_costs, basis.weights, lp.matrix
    mean_length, max_score = len(matrix.indices) / (2 * len(lp.costs)), -np.inf
    for k in range(len(slots)):
        j, tight_count, dual_sum = columns[slots[k]], 0, 0.0
        start, end = get_entry_range(matrix, j)
        for entry in range(start, end):
            tight_count += statuses[matrix.indices[entry]] != BASIC
            dual_sum += min(abs(duals[matrix.indices[entry]]), cutoff_gap)
        features[F.PSEUDOCOST_COUNT.value, k] = log2(1 + min(counts[j, DOWN], _MAX_COUNT))
        features[F.VALUE.value, k] = min(max(values[j], -_MAX_VALUE), _MAX_VALUE)
        features[F.IS_BINARY.value, k] = (lp.lower[j] == 0) & (lp.upper[j] == 1)
        features[F.ROOT_DISTANCE.value, k] = min(max(root_values[j] - values[j], -1.0), 1.0)
        features[F.WEIGHT.value, k] = log2(weights[j])
        features[F.COST.value, k] = log2(abs(lp.costs[j]) / unit + _MIN_COST)
        features[F.LENGTH.value, k] = log2(np.float64(end - start) / mean_length)
        features[F.TIGHT_ROW_COUNT.value, k] = log2(1.0 + tight_count)
        features[F.DUAL_SUM.value, k] = log2(dual_sum / unit + _MIN_COST)
        features[F.CUTOFF_GAP.value, k] = log2(cutoff_gap / unit)
        features[F.DEPTH.value, k] = log2(1.0 + depth)
        max_score = max(max_score, features[F.HEURISTIC_SCORE.value, k])
    for k in range(len(slots)):
        features[F.SCORE_DEFICIT.value, k] = max_score - features[F.HEURISTIC_SCORE.value, k]
    for index in range(len(_CENTERED_FEATURES)):
        source, mean = _CENTERED_FEATURES[index], 0.0
        for k in range(len(slots)):
            mean += features[source, k] / len(slots)
        for k in range(len(slots)):
            features[F.CENTERED_DOWN_NORM.value + index, k] = features[source, k] - mean
    _add_moves(features, basis, slots, unit)


@jit_function
def log2(value: float) -> np.float32:
    """Approximate the logarithm by the float's bits."""
    return np.float32(np.float32(value).view(np.int32) - (127 << 23)) * np.float32(2**-23)


@jit_function
def _add_norms(
    features: FloatMatrix,
    simplex: Simplex,
    lp: LinearProgram,
    basis: Basis,
    slots: Indices,
    unit: float,
) -> int:
    """Accumulate the norms' powers, one tableau column at a time. Return the number of columns."""
    row, terms, count = simplex.row, simplex.terms, 0
    statuses, lower, upper, costs = basis.statuses, basis.lower, basis.upper, basis.reduced_costs
    responses, entries = transpose_rows(basis.inverse.matrix, slots), simplex.pairs
    for position in range(row.sizes[END]):
        j, slot = row.variables[position], position - row.sizes[OFFSET]
        cost, direction = abs(costs[j]) / unit, np.float64(statuses[j])
        if direction == BASIC or lower[j] == upper[j] or (slot < 0 and cost > _MAX_COST):
            continue
        terms.slots[0], terms.coefficients[0], term_count = slot, direction, 1
        if slot < 0:
            term_count = select_terms(terms, row, lp.matrix, j, -direction)
        for k in range(MAX_CANDIDATES):
            entries[k] = 0
        rows, width = terms.slots[:term_count], np.intp(MAX_CANDIDATES)
        add_combination(entries, width, responses, rows, terms.coefficients)
        _add_entries(features, entries, cost)
        count += 1
    return count


@jit_function
def _add_entries(features: FloatMatrix, entries: Floats, cost: float) -> None:
    small, large = np.float32(cost + _SMALL_EPSILON), np.float32(cost + _LARGE_EPSILON)
    medium = np.float32(cost + _EPSILON)
    flat = features.reshape(features.size)
    for up in range(2):
        sign, start = np.float32(2 * up - 1), MAX_CANDIDATES * up
        for k in range(MAX_CANDIDATES):
            entry, index = max(sign * entries[k], _ZERO), start + k
            flat[index + MAX_CANDIDATES * F.DOWN_SMALL_NORM.value] += (entry / small) ** 2
            flat[index + MAX_CANDIDATES * F.DOWN_NORM.value] += (entry / medium) ** 2
            flat[index + MAX_CANDIDATES * F.DOWN_LARGE_NORM.value] += (entry / large) ** 2
            flat[index + MAX_CANDIDATES * F.DOWN_1_NORM.value] += entry / medium
            flat[index + MAX_CANDIDATES * F.DOWN_4_NORM.value] += (entry / medium) ** 4


@jit_function
def _add_moves(features: FloatMatrix, basis: Basis, slots: Indices, unit: float) -> None:
    columns, rows, inverse, _, _ = basis.inverse
    lower, upper, values, duals = basis.lower, basis.upper, basis.values, basis.reduced_costs
    steps, moves = transpose_rows(inverse, slots), allocate_zeros(len(rows), len(slots))
    for q in range(len(rows)):
        i = rows[q]
        factor = np.float32((lower[i] < upper[i]) / (abs(duals[i]) / unit + 1) ** 2)
        for k in range(MAX_CANDIDATES):
            steps[q, k] *= factor
    add_product(moves, basis.transposed, steps, len(rows))
    totals, relative_totals = features[F.MOVE.value], features[F.RELATIVE_MOVE.value]
    for q in range(len(columns)):
        j = columns[q]
        factor = np.float32((abs(min(values[j] - lower[j], upper[j] - values[j])) + 0.1) ** -2)
        for k in range(MAX_CANDIDATES):
            totals[k] += moves[q, k] ** 2
            relative_totals[k] += moves[q, k] ** 2 * factor
    for k in range(len(slots)):
        features[F.OWN_MOVE.value, k] = own = log2(abs(moves[slots[k], k]) + _MIN_NORM)
        totals[k] = log2(totals[k] + _MIN_NORM) - 2 * own
        relative_totals[k] = log2(relative_totals[k] + _MIN_NORM) - 2 * own

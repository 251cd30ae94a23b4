"""Finding the columns that a node could branch on."""

import numpy as np

from branchwise.engine.basis import Basis
from branchwise.engine.lp import LinearProgram
from branchwise.engine.pseudocosts import DOWN, UP, Pseudocosts, get_source
from branchwise.engine.schema import MAX_CANDIDATES
from branchwise.engine.simd import find_positive_maximum
from branchwise.engine.structs import Floats, Indices
from branchwise.jit import jit_function

_INTEGRALITY_TOLERANCE = 1e-3
_MIN_GAIN, _MIN_SCORE = 1e-3, 1e-30


@jit_function
def compute_fractions(lp: LinearProgram, basis: Basis) -> Floats:
    """Return each slot's fractional part, or 0 unless it is a candidate of the highest priority."""
    columns, lower, upper, values = basis.inverse.columns, basis.lower, basis.upper, basis.values
    fractions, max_priority = np.zeros(len(columns), np.float32), -np.inf
    for slot in range(len(columns)):
        j = columns[slot]
        is_fractional = abs(values[j] - np.rint(values[j])) > _INTEGRALITY_TOLERANCE
        if lp.steps[j] and is_fractional and lower[j] < values[j] < upper[j]:
            fractions[slot] = values[j] - np.floor(values[j])
            max_priority = max(max_priority, lp.priorities[j])
    for slot in range(len(columns)):
        fractions[slot] *= lp.priorities[columns[slot]] == max_priority
    return fractions


@jit_function
def select_candidates(
    basis: Basis, fractions: Floats, pseudocosts: Pseudocosts, typical_gain: float
) -> Indices:
    """Return the slots of the most promising, by their pseudocosts and rows of the inverse."""
    columns, rows, inverse, _, _ = basis.inverse
    lower, upper, duals, means = basis.lower, basis.upper, basis.reduced_costs, pseudocosts.means
    scales, scores = np.zeros(inverse.shape[1], np.float32), np.zeros(len(columns), np.float32)
    for q in range(len(rows)):
        i = rows[q]
        scales[q] = (lower[i] < upper[i]) / (abs(duals[i]) / typical_gain + 1)
    for slot in range(len(columns)):
        if fractions[slot]:
            j, squared_norm = columns[slot], np.float32(_MIN_GAIN)
            for q in range(len(scales)):
                squared_norm += (inverse[slot, q] * scales[q]) ** 2
            down = means[get_source(pseudocosts, j, np.intp(DOWN)), DOWN] / typical_gain + _MIN_GAIN
            up = means[get_source(pseudocosts, j, np.intp(UP)), UP] / typical_gain + _MIN_GAIN
            score = fractions[slot] * (1 - fractions[slot]) * np.sqrt(down * up / squared_norm)
            scores[slot] = score if score > _MIN_SCORE else _MIN_SCORE
    slots = np.empty(MAX_CANDIDATES, np.intp)
    for count in range(MAX_CANDIDATES):
        slots[count] = slot = find_positive_maximum(scores, len(scores))
        if slot < 0:
            return slots[:count]
        scores[slot] = 0
    return slots


@jit_function
def compute_fractionality(lp: LinearProgram, basis: Basis) -> float:
    """Return the sum of the integer columns' distances to an integer."""
    total, values, columns = 0.0, basis.values, basis.inverse.columns
    for slot in range(len(columns)):
        j = columns[slot]
        total += lp.steps[j] * abs(values[j] - np.rint(values[j]))
    return total

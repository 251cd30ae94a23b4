"""The mean objective gain per unit of change in a column, by SCIP's update rule."""

from typing import NamedTuple

import numpy as np

from branchwise.engine.structs import RealMatrix
from branchwise.jit import jit_function

DOWN, UP = range(2)
ALL_COLUMNS = -1
# The defaults of SCIP's `numerics/pseudocosteps` and `numerics/pseudocostdelta`.
_MIN_DISTANCE, _GAIN_OFFSET = 0.1, 1e-4
_RECENT_WEIGHT, _PRIOR_DEPTH = 0.5, 20


class Pseudocosts(NamedTuple):
    """Indexed by column and direction. The row `ALL_COLUMNS` serves columns with a count of 0.

    Threads update them with no lock, since they only rank candidates.
    """

    means: RealMatrix
    counts: RealMatrix
    recent_means: RealMatrix
    """Means with exponential decay."""


@jit_function
def update_pseudocost(pseudocosts: Pseudocosts, column: int, change: float, gain: float) -> None:
    means, counts, recent_means = pseudocosts
    direction = UP if change > 0 else DOWN
    unit_gain = (gain + _GAIN_OFFSET) / max(abs(change), _MIN_DISTANCE)
    for j in column, np.intp(ALL_COLUMNS):
        counts[j, direction] += 1
        weight = 1 / counts[j, direction]
        means[j, direction] += weight * (unit_gain - means[j, direction])
        weight = max(weight, _RECENT_WEIGHT)
        recent_means[j, direction] += weight * (unit_gain - recent_means[j, direction])


@jit_function
def get_typical_gain(pseudocosts: Pseudocosts, cutoff_gap: float) -> float:
    """Return the gain to expect of a child, which is the unit of the engine's features."""
    means, counts, _ = pseudocosts
    if min(counts[ALL_COLUMNS, DOWN], counts[ALL_COLUMNS, UP]) == 0:
        return cutoff_gap / _PRIOR_DEPTH
    return np.sqrt(means[ALL_COLUMNS, DOWN] * means[ALL_COLUMNS, UP]) / 2


@jit_function
def get_source(pseudocosts: Pseudocosts, column: int, direction: int) -> int:
    """Return the index that holds the pseudocost of `column`."""
    return column if pseudocosts.counts[column, direction] else ALL_COLUMNS

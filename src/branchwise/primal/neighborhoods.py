"""Which integers a side solve may change. Sizes and choices adapt to how earlier ones went."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from branchwise.linear_problem import LinearProblem

_DIFFUSION_STEP_COUNT = 4
# Multiples of the number of fractional variables.
_START_FREE_FACTORS = 1.3, 2.5, 6
_SIZE_FACTOR = 1.35
_MIN_FREE_COUNT = 4
_MIN_CHANGE_PROBABILITY = 0.005
_REWARD_DECAY = 0.7


def select_start_fixings(
    lp_values: np.ndarray, stability: np.ndarray, past_solutions: np.ndarray
) -> list[np.ndarray]:
    """Return values for the integers, or NaN, to try in turn until one gives a good solution.

    Most fix the stable integers at their LP values. One repairs the nearest past solution.
    """
    rounded = np.rint(lp_values)
    is_fractional = abs(lp_values - rounded) > 1e-6
    order, fixings = np.argsort(np.where(is_fractional, -1, stability), kind="stable"), []
    for factor in _START_FREE_FACTORS:
        fixings.append(rounded.copy())
        fixings[-1][order[: int(factor * max(is_fractional.sum(), _MIN_FREE_COUNT))]] = np.nan
    if len(past_solutions):
        nearest = past_solutions[0]
        fixings.insert(1, np.where(abs(nearest - lp_values) < 1e-6, nearest, np.nan))
    return fixings


class ConstraintGraph:
    """A random walk between variables that share rows, which favours short rows."""

    def __init__(self, problem: LinearProblem) -> None:
        pattern = sparse.csr_array(problem.matrix != 0, dtype=float)
        lengths = np.maximum(pattern.sum(axis=1), 1)
        self._to_rows = sparse.diags_array(1 / lengths) @ pattern
        weighted = self._to_rows.T.tocsr()
        self._to_columns = sparse.diags_array(1 / np.maximum(weighted.sum(axis=1), 1e-9)) @ weighted

    def diffuse(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros(len(values))
        for _ in range(_DIFFUSION_STEP_COUNT):
            values = self._to_columns @ (self._to_rows @ values)
            total += values
        return total


@dataclass
class Neighborhood:
    is_local: bool
    """Whether it frees variables that are near each other in the constraint graph."""
    fixes_zeros: bool
    """Routes and assignments need free zeros, most of which the fixed non-zeros then imply."""
    free_fraction: float
    reward: float = 1.0
    seconds: float = 0.0
    """How long its last solve took."""

    def record(
        self, has_improved: bool, is_exhausted: bool, is_trivial: bool, seconds: float
    ) -> None:
        self.seconds = seconds
        self.reward = _REWARD_DECAY * self.reward + (1 - _REWARD_DECAY) * has_improved
        if is_exhausted:
            self.free_fraction = min(self.free_fraction * _SIZE_FACTOR ** (1 + is_trivial), 0.8)
        elif not has_improved:
            self.free_fraction /= _SIZE_FACTOR


class NeighborhoodSampler:
    def __init__(self, problem: LinearProblem, graph: ConstraintGraph, seed: int) -> None:
        self._graph, self._is_integer = graph, problem.is_integer
        self._rng = np.random.default_rng(seed)
        self._neighborhoods: list[Neighborhood] = []

    def sample(
        self, incumbent: np.ndarray, change_probabilities: np.ndarray
    ) -> tuple[Neighborhood, np.ndarray]:
        """Return a neighbourhood, and for each integer variable whether it is fixed."""
        rng, is_nonzero = self._rng, incumbent != 0
        if not self._neighborhoods:
            fraction = min(0.25, 2 * change_probabilities.mean())
            self._neighborhoods = [
                Neighborhood(is_local, True, fraction) for is_local in (False, True)
            ]
            if is_nonzero.mean() < 0.2:
                self._neighborhoods += [
                    Neighborhood(is_local, False, 0.4) for is_local in (False, True)
                ]
        rewards = np.array([neighborhood.reward + 0.05 for neighborhood in self._neighborhoods])
        seconds = np.array([neighborhood.seconds for neighborhood in self._neighborhoods])
        rewards /= np.where(seconds > 0, seconds, seconds.max() or 1)
        neighborhood = self._neighborhoods[rng.choice(len(rewards), p=rewards / rewards.sum())]
        is_candidate = is_nonzero | neighborhood.fixes_zeros
        weights = change_probabilities + 1e-4
        scores = np.log(weights) + rng.gumbel(size=len(weights))
        if neighborhood.is_local:
            source = np.zeros(len(self._is_integer))
            source[np.flatnonzero(self._is_integer)[np.argsort(-scores)[:2]]] = 1
            scores = 0.5 * scores + np.log(self._graph.diffuse(source)[self._is_integer] + 1e-12)
        free_count = max(
            math.ceil(neighborhood.free_fraction * is_candidate.sum()), _MIN_FREE_COUNT
        )
        is_fixed = is_candidate.copy()
        is_fixed[np.argsort(np.where(is_candidate, -scores, np.inf))[:free_count]] = False
        is_fixed |= ~is_candidate & (change_probabilities < _MIN_CHANGE_PROBABILITY)
        return neighborhood, is_fixed

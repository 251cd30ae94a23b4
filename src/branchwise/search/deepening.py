"""Iterative deepening on the objective: searching below trial cutoffs that rise to the true one.

A search with a poor incumbent spends most of its nodes above the optimum. A search below a trial
cutoff either finds the optimum, or proves the trial cutoff as a dual bound.
"""

import math

_FIRST_FRACTION = 1 / 256
_TREE_GROWTH = 4.0
# Limits on a step, as fractions of the distance from the LP's objective to the last trial cutoff.
_MIN_STEP, _MAX_STEP = 0.05, 1.0
# A smaller tree says little about how trees grow.
_MIN_NODE_COUNT = 30
# The true cutoff is used at once if it is within this many steps.
_LAST_STEP_COUNT = 1.5
_TOLERANCE = 1e-9


class CutoffSchedule:
    """Each trial cutoff is expected to take `_TREE_GROWTH` times the nodes of the previous one."""

    def __init__(self, lp_objective: float, dual_bound: float, cutoff: float) -> None:
        self._origin, self._distance = lp_objective, max(dual_bound - lp_objective, 0)
        scale = min(cutoff - lp_objective, max(abs(lp_objective), 1))
        self._step = _FIRST_FRACTION * scale
        self._node_count = 0

    def get_next(self, cutoff: float) -> float:
        """Return the next trial cutoff, or infinity if the search should use `cutoff` itself."""
        start = self._origin + self._distance
        is_significant = self._step > _TOLERANCE * max(abs(start), 1)
        is_last = start + _LAST_STEP_COUNT * self._step >= cutoff
        return start + self._step if is_significant and not is_last else math.inf

    def record(self, trial_cutoff: float, node_count: int) -> None:
        distance = trial_cutoff - self._origin
        self._step = _MAX_STEP * distance
        if node_count > max(self._node_count, _MIN_NODE_COUNT):
            growth_rate = math.log(node_count / max(self._node_count, 1)) / (
                distance - self._distance
            )
            step = math.log(_TREE_GROWTH) / growth_rate
            self._step = min(max(step, _MIN_STEP * distance), self._step)
        self._distance, self._node_count = distance, node_count

"""What a run costs in a race."""

import math
from collections.abc import Sequence

from branchwise.evaluation.gaps import get_gap_at, get_gap_curve
from branchwise.evaluation.runs import Run

# Keeps sub-second solves from counting as much as those that the user waits for.
_SHIFT_SECONDS = 0.1
_UNFINISHED_COST, _GAP_WEIGHT = 0.3, 0.25
_GAP_SHIFT = 0.002
_DELAY_WEIGHT, _NEAR_FACTOR, _MIN_DELAY = 0.3, 1.1, 0.1


def compute_log_costs(runs: Sequence[Run]) -> list[float]:
    """Return the log of each run's time, or of its gap if none of them finished.

    The gap covers both bounds, so no configuration can win by finding worse solutions. Solutions
    are partly luck and improve in a longer solve, while a weak dual bound tends to stay. So the gap
    to the best solution of all runs counts as much as a run's own.
    """
    bounds = [run.dual_bound if run.objective is None else run.objective for run in runs]
    scale = min((abs(value) for value in bounds if value), default=1.0)
    objectives = [run.objective for run in runs if run.objective is not None]
    min_seconds = max(min(run.seconds for run in runs), 1e-9)
    best_gap = min(get_gap_at(run, math.inf) for run in runs)

    def compute_log_gap(run: Run) -> float:
        """Return a value from 0, for a closed gap, up to that for no solution."""
        gap = dual_gap = get_gap_at(run, math.inf)
        if run.dual_bound is not None and run.objective is not None:
            dual_gap = min(abs(objective - run.dual_bound) for objective in objectives)
        return (_compress_gap(gap / scale) + _compress_gap(dual_gap / scale)) / 2

    def compute_log_delay(run: Run) -> float:
        """Return the log of when the run came near the best gap, relative to the time limit."""
        target = _NEAR_FACTOR * best_gap
        seconds = next((moment for moment, gap in get_gap_curve(run) if gap < target), run.seconds)
        return math.log(_MIN_DELAY + seconds / min_seconds)

    if not any(run.solved for run in runs):
        return [compute_log_gap(run) + _DELAY_WEIGHT * compute_log_delay(run) for run in runs]
    return [
        math.log(run.seconds + _SHIFT_SECONDS)
        + (0 if run.solved else _UNFINISHED_COST + _GAP_WEIGHT * compute_log_gap(run))
        for run in runs
    ]


def _compress_gap(gap: float) -> float:
    return math.log1p((min(gap, 1) + math.log1p(min(gap, 5)) * (gap > 1)) / _GAP_SHIFT)

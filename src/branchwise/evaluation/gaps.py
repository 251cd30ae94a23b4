"""Comparing runs that did not finish, by the absolute gap between their bounds."""

import math
from collections.abc import Sequence
from dataclasses import replace

from branchwise.evaluation.runs import Run

# One run beats another once its gap is this fraction of the other's final gap.
_TARGET_FRACTION = 0.9
_MIN_TIME_FRACTION = 0.1


def get_gap_curve(run: Run) -> list[tuple[float, float]]:
    """Return seconds and gaps. The gap is infinite while a bound is."""
    points = run.bounds or [[run.seconds, run.objective, run.dual_bound]]
    return [
        (seconds or 0.0, math.inf if primal is None or dual is None else abs(primal - dual))
        for seconds, primal, dual in points
    ]


def get_gap_at(run: Run, seconds: float) -> float:
    curve = get_gap_curve(run)
    if seconds >= run.seconds:
        return curve[-1][1]
    return min((gap for moment, gap in curve if moment <= seconds), default=math.inf)


def time_to_common_gap(first: Sequence[Run], second: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Return the paired runs, timed to a common gap where neither finished.

    The better run of such a pair counts until it passed the other's final gap. The other counts at
    the time limit, so their ratio is understated.
    """

    def retime(run: Run, other: Run) -> Run:
        if run.solved or other.solved or run.failure:
            return run
        target = _TARGET_FRACTION * get_gap_at(other, math.inf)
        if run.threads > 1 and not run.bounds and (gap := get_gap_at(run, math.inf)) < target:
            # SCIP's concurrent solving has no trace, so its gap is taken to fall as 1 / time.
            return replace(run, seconds=run.seconds * max(gap / target, _MIN_TIME_FRACTION))
        times = (seconds for seconds, gap in get_gap_curve(run) if gap < target)
        return replace(run, seconds=min(run.seconds, next(times, math.inf)))

    return list(map(retime, first, second, strict=True)), list(
        map(retime, second, first, strict=True)
    )

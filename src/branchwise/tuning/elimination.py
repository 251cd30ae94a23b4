"""Ranking configurations by their paired costs, and dropping those that are clearly behind."""

import math
from collections.abc import Sequence

import numpy as np

from branchwise.evaluation.runs import Run
from branchwise.tuning.history import TrialRecord
from branchwise.tuning.search_space import Configuration

_MIN_COST_STD = 0.1
_CRITICAL_VALUE, _MIN_TRIAL_COUNT = 2.5, 4
# A mean difference this large needs fewer trials.
_LARGE_DIFFERENCE, _MIN_LARGE_TRIAL_COUNT = 0.7, 2


def select_remaining(
    candidates: Sequence[Configuration], trials: Sequence[TrialRecord], time_limit: float
) -> list[Configuration]:
    """Return the best candidate, then those that are not clearly behind it.

    One that misses the user's `time_limit` more often than default SCIP is dropped. Where trials
    are few, the order of `candidates` prevails.
    """
    ranked = [c for c in candidates if _count_extra_timeouts(c, trials, time_limit) <= 0] or [{}]
    best = ranked[0]
    for candidate in ranked[1:]:
        difference, error, _ = _compare_costs(candidate, best, trials)
        best = candidate if difference > error / 2 else best

    def is_beaten(candidate: Configuration) -> bool:
        difference, error, count = _compare_costs(best, candidate, trials)
        if count >= _MIN_LARGE_TRIAL_COUNT and difference > max(_LARGE_DIFFERENCE, error):
            return True
        return count >= _MIN_TRIAL_COUNT and difference > _CRITICAL_VALUE * error

    return [best, *(c for c in ranked if c != best and not is_beaten(c))]


def _compare_costs(
    first: Configuration, second: Configuration, trials: Sequence[TrialRecord]
) -> tuple[float, float, int]:
    """Return how much lower the cost of `first` is, the standard error, and the trial count."""
    differences = np.array([t.costs[j] - t.costs[i] for t, i, j in _pair(first, second, trials)])
    if len(differences) < 2:
        return (
            float(differences.sum()),
            2 * _LARGE_DIFFERENCE if len(differences) else math.inf,
            len(differences),
        )
    error = max(differences.std(ddof=1), _MIN_COST_STD) / math.sqrt(len(differences))
    return float(differences.mean()), float(error), len(differences)


def _count_extra_timeouts(
    candidate: Configuration, trials: Sequence[TrialRecord], time_limit: float
) -> int:
    def count(run: Run) -> int:
        is_timeout = run.status == "timelimit" and run.limit == time_limit
        return is_timeout + (is_timeout and run.objective is None)

    return sum(count(t.runs[i]) - count(t.runs[j]) for t, i, j in _pair(candidate, {}, trials))


def _pair(
    first: Configuration, second: Configuration, trials: Sequence[TrialRecord]
) -> list[tuple[TrialRecord, int, int]]:
    return [
        (trial, trial.configurations.index(first), trial.configurations.index(second))
        for trial in trials
        if first in trial.configurations and second in trial.configurations
    ]

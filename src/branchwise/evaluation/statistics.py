"""Means, ratios and intervals over paired runs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.special

from branchwise.evaluation.runs import Run

SHIFT = 1.0
CONFIDENCE = 0.95
# Stricter than CONFIDENCE suggests: these reach it on simulated log-normal solving times.
_STUDENT_QUANTILES, _BOOTSTRAP_TAIL = (0.98, 0.995, 0.999), 0.0125
_MAX_CRITICAL_VALUE = 4.0
_MAX_PERMUTATION_COUNT = 9
_RESAMPLE_COUNT, _MAX_BOOTSTRAP_MODELS = 1000, 500


@dataclass(frozen=True)
class Ratio:
    """How many times better one solver is than another. One model gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.2f} to {self.high:.2f})"
        return f"{self.value:.2f}x{interval}"


def compute_instance_means(runs: Iterable[Run], metric: str) -> np.ndarray:
    """Return each instance's mean of log(metric + 1), or each seed's for a single instance."""
    run_list = list(runs)
    is_single_instance = len({run.model for run in run_list}) == 1
    groups = defaultdict(list)
    for run in run_list:
        groups[run.model, run.seed * is_single_instance].append(
            math.log(getattr(run, metric) + SHIFT)
        )
    return np.array([np.mean(groups[key]) for key in sorted(groups)])


def compute_shifted_geometric_mean(runs: Sequence[Run], metric: str) -> float | None:
    return float(_remove_shift(compute_instance_means(runs, metric).mean())) if runs else None


def compute_ratio(baseline: Sequence[Run], candidate: Sequence[Run], metric: str) -> Ratio:
    """Return the ratio of shifted geometric means, with a 95% interval over models."""
    logs = np.stack(
        [compute_instance_means(baseline, metric), compute_instance_means(candidate, metric)]
    )
    value, count = float(np.divide(*_remove_shift(logs.mean(axis=1)))), logs.shape[1]
    if count < 2:
        return Ratio(value)
    estimate, error = _compute_jackknife(logs)
    below, above = np.minimum(_estimate_critical_values(logs, estimate) * error, 50)
    return Ratio(value, value / math.exp(below), value * math.exp(above))


def _compute_jackknife(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log ratio and its standard error. The last axis of `logs` runs over models."""
    count = logs.shape[-1]
    leave_one_out = (logs.sum(axis=-1, keepdims=True) - logs) / (count - 1)
    variance = (count - 1) * np.log(np.divide(*_remove_shift(leave_one_out))).var(axis=-1)
    return np.log(np.divide(*_remove_shift(logs.mean(axis=-1)))), np.sqrt(variance)


def _estimate_critical_values(logs: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """Return how many standard errors the interval reaches below and above `estimate`.

    Solving times are skewed, so Student's t covers too little. The bootstrap-t follows the skew
    but is erratic on few models, so it is kept between two quantiles of Student's t.
    """
    count = logs.shape[1]
    lowest, *upper_range = scipy.special.stdtrit(count - 1, _STUDENT_QUANTILES)
    highest = np.clip(_MAX_CRITICAL_VALUE, *upper_range)
    if count > _MAX_BOOTSTRAP_MODELS:
        return np.array([lowest, lowest])
    indices = np.random.default_rng(0).integers(count, size=(_RESAMPLE_COUNT, count))
    estimates, errors = _compute_jackknife(logs[:, indices])
    pivots = (estimates - estimate) / np.maximum(errors, 1e-9)
    lower, upper = np.quantile(pivots, [_BOOTSTRAP_TAIL, 1 - _BOOTSTRAP_TAIL])
    return np.clip([upper, -lower], lowest, highest)


def is_significant(differences: np.ndarray) -> bool:
    """Return whether paired differences are positive by an exact sign-flip permutation test.

    It holds where few instances and one outlier make the interval of the mean very wide. More
    instances give a usable interval, which respects their skew, so they must all be positive.
    """
    count = len(differences)
    if count > _MAX_PERMUTATION_COUNT:
        return bool((differences > 0).all())
    subsets = np.arange(2**count)[:, None] >> np.arange(count) & 1
    return bool((subsets @ differences <= 0).mean() <= (1 - CONFIDENCE) / 2)


def compute_margin_of_error(standard_error: float, count: int) -> float:
    """Return half the width of the interval around a mean of `count` values."""
    return float(scipy.special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * standard_error)


def _remove_shift(mean_log: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(mean_log) - SHIFT, 1e-9)

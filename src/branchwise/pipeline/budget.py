"""Keeping `learn` to its wall-clock budget across interruptions, and dividing that budget."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from branchwise.duration import format_duration
from branchwise.storage.filesystem import write_atomically

READING_FRACTION, CREDIT_FRACTION = 0.06, 0.08
_MIN_VERDICT_FRACTION, _MAX_VERDICT_FRACTION = 0.12, 0.22
_GRACE_FRACTION, _MIN_GRACE_SECONDS = 0.04, 5.0
# The workers must get through this many of the longest runs for a race to mean anything.
_MIN_RUN_COUNT = 40
MAX_RUN_FRACTION = 1 / 15
_SAVE_INTERVAL = 2.0


class Budget:
    """The seconds that earlier runs spent stay spent."""

    def __init__(self, total: float, start_time: float, path: Path) -> None:
        self.total, self._path = total, path
        earlier_seconds = float(path.read_text()) if path.exists() else 0.0
        self._start_time, self._save_time = start_time - earlier_seconds, start_time

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    @property
    def remaining_seconds(self) -> float:
        return max(0.0, self.total - self.elapsed_seconds)

    def save(self) -> None:
        if time.monotonic() - self._save_time > _SAVE_INTERVAL:
            self._save_time = time.monotonic()
            write_atomically(self._path, repr(self.elapsed_seconds))


def compute_run_limit(budget: float, worker_count: int, time_limit: float) -> float:
    """Return the longest that one run of a race may take."""
    return min(time_limit, budget * worker_count / _MIN_RUN_COUNT, budget * MAX_RUN_FRACTION)


def clip_verdict_seconds(budget: float, seconds: float) -> float:
    """The verdict gets its minimum even if earlier stages overran, as on a busy machine."""
    return min(max(seconds, _MIN_VERDICT_FRACTION * budget), _MAX_VERDICT_FRACTION * budget)


def compute_verdict_cap(
    budget: float, seconds: float, round_count: int, max_run_seconds: Sequence[float]
) -> float:
    """Return the largest time cap with which `round_count` trials in a row fit into `seconds`.

    `max_run_seconds` estimates each solver's slowest run. The trials may overrun a little.
    """
    grace_period = max(_GRACE_FRACTION * budget, _MIN_GRACE_SECONDS)
    remaining = (seconds + grace_period) / round_count
    for index, run_seconds in enumerate(sorted(max_run_seconds)):
        cap = remaining / (len(max_run_seconds) - index)
        if run_seconds > cap:
            return cap
        remaining -= run_seconds
    return math.inf


def describe_shortfall(budget: float, worker_count: int, time_limit: float) -> str | None:
    """Return the advice for a race in which most runs do not finish."""
    limit = compute_run_limit(budget, worker_count, time_limit)
    if limit >= time_limit:
        return None
    if time_limit < math.inf:
        required = format_duration(budget * time_limit / limit)
        remedy = f"racing to your time limit takes --budget {required}"
    else:
        remedy = (
            f"for longer runs try --budget {format_duration(4 * budget)}, or give the --gap or "
            "--time-limit that you solve with"
        )
    return (
        f"this budget affords runs of up to {format_duration(limit)}, and most do not finish, so "
        f"they are compared by how fast they close the gap; {remedy}"
    )

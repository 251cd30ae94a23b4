"""Which instance a race solves next, and for how long."""

import itertools
import math
import statistics
from collections.abc import Sequence

from branchwise.instances.discovery import Instance
from branchwise.tuning.history import RaceHistory

_RECENT_TRIAL_COUNT = 100
# Fractions of the longest allowed run.
_FIRST_LIMIT, _MIN_LIMIT = 1 / 3, 1 / 8
_ROOT_FACTOR, _SOLVED_FACTOR = 2.2, 4.0


class InstanceScheduler:
    def __init__(
        self,
        instances: Sequence[Instance],
        history: RaceHistory,
        max_limit: float,
        user_limit: float,
    ) -> None:
        self._instances, self._history = instances, history
        self._max_limit, self._is_user_limit = max_limit, max_limit >= user_limit
        seeds = [trial.runs[0].seed for trial in history.get_trials()]
        self._indices = itertools.count(max(len(seeds), max(seeds, default=0) * len(instances)))

    def get_next(self) -> tuple[Instance, int]:
        """Return the instances in turn, with a new seed on each pass."""
        seed, index = divmod(next(self._indices), len(self._instances))
        return self.drop_ignored_start(self._instances[index]), seed

    def drop_ignored_start(self, instance: Instance) -> Instance:
        """Return `instance` without its warm start, if a trial found that to be its own result."""
        is_ignored = instance.name in self._history.ignored_start_names
        return instance.without_start() if is_ignored else instance

    def estimate_best_seconds(self) -> float:
        """Return the upper quartile of recent trials' best times; infinite if unfinished."""
        trials = [t for t in self._history.get_trials()[-_RECENT_TRIAL_COUNT:] if len(t.runs) > 1]
        times = (min((r.seconds for r in t.runs if r.solved), default=math.inf) for t in trials)
        return sorted(times)[3 * len(trials) // 4] if trials else math.inf

    def get_time_limit(self) -> float:
        """Return a short limit, since gaps rank runs too, but one that gets them past the root."""
        if self._is_user_limit:
            return self._max_limit
        if (seconds := self.estimate_best_seconds()) < math.inf:
            limit = max(_SOLVED_FACTOR * seconds, _MIN_LIMIT * self._max_limit)
            return min(limit, 2 * _FIRST_LIMIT * self._max_limit)
        trials = self._history.get_trials()[-_RECENT_TRIAL_COUNT:]
        root_times = [
            (run := t.get_best_run()).root_seconds or run.seconds for t in trials if len(t.runs) > 1
        ]
        limit = _ROOT_FACTOR * statistics.median(root_times or [0])
        return min(max(limit, _FIRST_LIMIT * self._max_limit), self._max_limit)

"""Dividing a solve's threads between the subtree search and the helpers of a portfolio."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Above the first fraction of the leader's work, the search gets the helpers' threads. Above the
# second it does while they are stalled, which is after this fraction of the time without success.
_HIGH_FRACTION, _LOW_FRACTION = 0.7, 0.2
_STALL_FRACTION = 0.3
# Even a search that does all the work leaves a helper one of this many threads.
_THREADS_PER_HELPER = 8
# Measurements decay over this fraction of the time so far.
_DECAY_FRACTION, _MIN_DECAY_SECONDS = 0.2, 0.05


class ThreadAllocation:
    """The leader always runs. Helpers count from 1, and those up to `helper_count` may run."""

    def __init__(
        self,
        thread_count: int,
        min_helper_count: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.thread_count, self.helper_count = thread_count, min_helper_count
        self._min_helper_count = max(min_helper_count, thread_count // _THREADS_PER_HELPER)
        self._clock = clock
        self._start_time = self._last_time = clock()
        self._search_seconds = self._other_seconds = self._stalled_seconds = 0.0
        self._is_closed = False
        self._search_thread_count = 0
        self._running: set[int] = set()
        self._condition = threading.Condition()

    def update(self) -> None:
        """Set `helper_count` by how much the search has run and the helpers have found lately."""
        with self._condition:
            self._measure()
            seconds = self._last_time - self._start_time
            total = self._search_seconds + self._other_seconds
            if _is_search_better(
                self._search_seconds / (total or 1), self._stalled_seconds / (seconds or 1)
            ):
                self.helper_count = self._min_helper_count
            else:
                self.helper_count = self.thread_count - 1
            self._condition.notify_all()

    def record_improvement(self) -> None:
        with self._condition:
            self._stalled_seconds = 0.0

    @contextmanager
    def reserve_search_threads(self) -> Iterator[int]:
        """Yield the number of threads with which a call of the leader's search may start."""
        try:
            yield self._assign_search_threads()
        finally:
            with self._condition:
                self._measure()
                self._search_thread_count = 0
                self._condition.notify_all()

    def update_search_threads(self) -> int:
        """Return the number of threads that the leader's search may use now, if it is running."""
        return self._assign_search_threads() if self._search_thread_count else 1

    def _assign_search_threads(self) -> int:
        with self._condition:
            self._measure()
            helpers = self._running | set(range(1, self.helper_count + 1))
            self._search_thread_count = self.thread_count - len(helpers)
            self._condition.notify_all()
            return self._search_thread_count

    def acquire(self, index: int) -> None:
        """Block until helper `index` may run or the allocation is closed."""

        def is_available() -> bool:
            busy_count = len(self._running) + max(self._search_thread_count, 1)
            return self._is_closed or (
                index <= self.helper_count and busy_count < self.thread_count
            )

        with self._condition:
            if index not in self._running or index > self.helper_count:
                self.release(index)
                self._condition.wait_for(is_available)
                self._running.add(index)

    def release(self, index: int) -> None:
        with self._condition:
            self._running.discard(index)
            self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _measure(self) -> None:
        now = self._clock()
        seconds, self._last_time = now - self._last_time, now
        decay_seconds = max(_DECAY_FRACTION * (now - self._start_time), _MIN_DECAY_SECONDS)
        decay = math.exp(-seconds / decay_seconds)
        # Thread seconds, so that the fraction does not fall once the search has more threads.
        self._search_seconds = decay * self._search_seconds + self._search_thread_count * seconds
        self._other_seconds = (
            decay * self._other_seconds + (not self._search_thread_count) * seconds
        )
        self._stalled_seconds += seconds * len(self._running) / max(self.thread_count - 1, 1)


def _is_search_better(search_fraction: float, stalled_fraction: float) -> bool:
    is_stalled = stalled_fraction > _STALL_FRACTION
    return search_fraction > (_LOW_FRACTION if is_stalled else _HIGH_FRACTION)

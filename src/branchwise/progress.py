"""Progress of long work: a live bar on a terminal, plain lines anywhere else."""

import math
import sys
import time
from typing import TYPE_CHECKING

from branchwise.duration import format_duration

if TYPE_CHECKING:
    import rich.progress

_LOG_INTERVAL_SECONDS = 20


class Progress:
    """Writes to standard error, or nowhere if `show` is False."""

    def __init__(self, show: bool = True) -> None:
        self.show = show
        self._start_time = self._last_line_time = time.monotonic()
        self._activity_start, self._last_fraction = (self._start_time, 0.0), math.inf
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Progress:
        if self.show and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, TextColumn
            from rich.progress import Progress as Bar

            columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
            console = Console(stderr=True)
            self._bar = Bar(*columns, console=console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("", total=1)
            self._bar.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._bar:
            self._bar.stop()

    def log_message(self, text: str) -> None:
        """Log `text` with the elapsed time, above the bar if there is one."""
        self._last_line_time = time.monotonic()
        line = f"[{format_duration(round(self._last_line_time - self._start_time)):>6}] {text}"
        if self._bar:
            self._bar.console.print(line, markup=False, highlight=False, emoji=False)
        elif self.show:
            print(line, file=sys.stderr, flush=True)

    def update_count(self, count: int, total: int, unit: str) -> None:
        self.update(f"{count} of {total} {unit}", count / total)

    def update(
        self, activity: str, fraction: float, remaining_seconds: float | None = None
    ) -> None:
        """Report the completed `fraction`. By default, `remaining_seconds` is extrapolated."""
        now = time.monotonic()
        if fraction < self._last_fraction:  # another activity has begun
            self._activity_start = now, fraction
        self._last_fraction, (start_time, start_fraction) = fraction, self._activity_start
        if remaining_seconds is None and fraction > start_fraction:
            remaining_seconds = (now - start_time) * (1 - fraction) / (fraction - start_fraction)
        if remaining_seconds is not None:
            activity += f", about {format_duration(max(1, round(remaining_seconds)))} left"
        if self._bar:
            self._bar.update(self._task, description=activity, completed=fraction)
        elif now - self._last_line_time >= _LOG_INTERVAL_SECONDS:
            self.log_message(activity)

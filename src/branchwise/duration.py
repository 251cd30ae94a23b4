"""Parsing and formatting durations."""

import math
import re

from branchwise.errors import InputError, require

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_COMPONENT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(min|[smhd])?\s*")


def parse_duration(duration: float | str) -> float:
    """Parse `90`, `"90s"`, `"10m"` or `"1h30m"` as a positive number of seconds."""
    if isinstance(duration, str):
        text = duration.strip().lower()
        if _COMPONENT.sub("", text):
            raise InputError(f"{duration!r} is not a duration; write one like 90s, 10m or 1h30m")
        total = sum(float(value) * _UNIT_SECONDS[unit] for value, unit in _COMPONENT.findall(text))
    else:
        total = float(duration)
    require(0 < total < math.inf, f"a duration must be above zero and finite, not {duration!r}")
    return total


def format_duration(duration: float) -> str:
    """Return `duration` seconds, rounded, in a form that `parse_duration` accepts."""
    rounded = round(duration)
    if duration < 59.5:
        return f"{duration:.2g}s" if duration < 9.95 else f"{rounded}s"
    if rounded < 3600:
        return f"{rounded // 60}m{rounded % 60:02}s".removesuffix("00s")
    return f"{rounded // 3600}h{rounded % 3600 // 60:02}m".removesuffix("00m")

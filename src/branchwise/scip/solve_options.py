"""What the user asks of every solve, whatever rule branches in it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path

from branchwise import duration
from branchwise.errors import InputError, require
from branchwise.scip.parameters import (
    INFINITY,
    Parameters,
    Value,
    format_settings,
    read_settings,
    validate_parameters,
)
from branchwise.storage.filesystem import PathLike

PROTOCOLS = ("paper", "ml4co")
PAPER_SETTINGS: Parameters = {"separating/maxrounds": 0, "presolving/maxrestarts": 0}
ML4CO_SECONDS = 900.0
Settings = PathLike | Mapping[str, Value] | None
Gap = float | str | None
_NAMED_PARAMETERS = "limits/gap", "limits/time"
_FRACTION = re.compile(r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%|per ?cent|pct)?")


@dataclass(frozen=True)
class SolveOptions:
    """The user's own parameters, gap and time limit included, and a research protocol."""

    parameters: Parameters = field(default_factory=dict)
    protocol: str | None = None
    threads: int = 1

    @staticmethod
    def create(
        gap: Gap = None,
        time_limit: float | str | None = None,
        settings: Settings = None,
        protocol: str | None = None,
        threads: int = 1,
    ) -> SolveOptions:
        require(protocol in (None, *PROTOCOLS), f"the protocol must be {' or '.join(PROTOCOLS)}")
        parameters: Parameters = {"limits/time": ML4CO_SECONDS} if protocol == "ml4co" else {}
        if isinstance(settings, Mapping):
            parameters |= validate_parameters("settings", settings)
        elif settings is not None:
            parameters |= read_settings(Path(settings))
        if gap is not None:
            parameters["limits/gap"] = parse_fraction("gap", gap)
        if time_limit is not None:
            parameters["limits/time"] = min(duration.parse_duration(time_limit), INFINITY)
        return SolveOptions(parameters, protocol, validate_thread_count(threads))

    @property
    def is_dual_task(self) -> bool:
        return self.protocol == "ml4co"

    @property
    def gap(self) -> float:
        return float(self.parameters.get("limits/gap", 0))

    @property
    def time_limit(self) -> float:
        limit = float(self.parameters.get("limits/time", math.inf))
        return limit if limit < INFINITY else math.inf

    def describe(self) -> dict[str, str]:
        """Return the gap, the limits and the user's other parameters as text, by label."""
        limit = self.time_limit
        others = {k: v for k, v in self.parameters.items() if k not in _NAMED_PARAMETERS}
        details = {
            "gap": format_gap(self.gap) if self.gap else "0%, to proven optimality",
            "time limit": duration.format_duration(limit) if limit < math.inf else "none",
            "threads": str(self.threads),
            "protocol": self.protocol,
            "your settings": ", ".join(format_settings(others).splitlines()),
        }
        return {label: text for label, text in details.items() if text}


def parse_fraction(name: str, value: float | str) -> float:
    """Parse the option `name` from `0.01`, `"1e-2"`, `"0,01"`, `"1%"` or `"1 percent"`."""
    message = f"{name}={value!r} must be a percentage such as 1% or a fraction such as 0.01"
    if not isinstance(value, str):
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        require(is_number and 0 <= value < math.inf, message)
        return float(value)
    match = _FRACTION.fullmatch(value.strip().lower())
    if not match or (number := float(match[1].replace(",", "."))) == math.inf:
        raise InputError(message)
    if match[2]:
        return float(f"{number / 100:.15g}")  # rounded, so that 0.7% equals 0.007
    require(number < 1, f"{name}={value!r} is ambiguous; write {number:g}% or {format_gap(number)}")
    return number


def format_gap(gap: float) -> str:
    return f"{100 * gap:.12g}%"


def validate_thread_count(threads: int) -> int:
    require(type(threads) is int and threads >= 1, f"threads={threads!r} must be at least 1")
    return threads

"""A MILP that belongs to no solver."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

INF = math.inf
Row = tuple[float, dict[int, float], float]
"""The lhs, the coefficients by column index, and the rhs."""


@dataclass
class Problem:
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)
    integer: list[bool] = field(default_factory=list)
    cost: list[float] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    handler_rows: list[Row] = field(default_factory=list)
    """Rows that SCIP sees only through a constraint handler."""
    special: list[tuple] = field(default_factory=list)
    """Constraints that HiGHS does not support: a type name, then its arguments."""
    offset: float = 0.0
    maximise: bool = False
    tolerance: float | None = None
    """An absolute objective tolerance, for objectives in exact integers."""

    def add_variable(
        self, lower: Any = 0, upper: Any = 1, integer: bool = True, cost: Any = 0
    ) -> int:
        self.lower.append(float(lower))
        self.upper.append(float(upper))
        self.integer.append(integer)
        self.cost.append(float(cost))
        return len(self.cost) - 1

    def add_row(self, lhs: Any, columns: Iterable, coefficients: Iterable, rhs: Any) -> None:
        terms = {int(j): float(a) for j, a in zip(columns, coefficients, strict=False) if a}
        if terms:
            self.rows.append((float(lhs), terms, float(rhs)))

    @property
    def sign(self) -> int:
        return -1 if self.maximise else 1

    def compute_objective(self, x: Sequence[float]) -> float:
        return math.sumprod(self.cost, x) + self.offset

    def compute_violation(self, x: Sequence[float]) -> float:
        """Return the largest violation, relative as in SCIP."""
        violations = [0.0]
        for j, value in enumerate(x):
            violations += _exceed(self.lower[j], value), _exceed(value, self.upper[j])
            violations.append(abs(value - round(value)) * self.integer[j])
        for lhs, terms, rhs in self.rows + self.handler_rows:
            activity = math.fsum(a * x[j] for j, a in terms.items())
            violations += _exceed(lhs, activity), _exceed(activity, rhs)
        return max(*violations, *(_compute_special_violation(c, x) for c in self.special), 0)


def _exceed(a: float, b: float) -> float:
    return (a - b) / max(1, abs(a), abs(b)) if abs(a) < INF and abs(b) < INF else 0


def _compute_special_violation(constraint: tuple, x: Sequence[float]) -> float:
    match constraint:
        case "indicator", switch, columns, rhs:
            return (x[switch] > 0.5) * _exceed(sum(x[j] for j in columns), rhs)
        case ("sos1" | "sos2" | "cardinality") as name, columns, *_:
            nonzero = [k for k, j in enumerate(columns) if abs(x[j]) > 2e-6]
            width = nonzero[-1] - nonzero[0] + 1 if nonzero and name == "sos2" else len(nonzero)
            return float(width > (1 if name == "sos1" else 2))
        case "quadratic", u, v, a, b, factor, rhs:
            return _exceed(x[u] ** 2 + factor * x[u] * x[v] + 3 * x[a] * x[b], rhs)
        case "semicontinuous", j, lower:
            return min(x[j], _exceed(lower, x[j]))
        case "xor", columns:
            return float(round(sum(x[j] for j in columns)) % 2 != 1)
        case "and", (a, b), result:
            return abs(x[a] * x[b] - x[result])
    raise ValueError(f"unknown constraint {constraint!r}")

"""Construction of a MILP in LP format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Terms = Iterable[tuple[float, str] | str]
"""Pairs of coefficient and variable name. A bare name has coefficient 1."""
_TERMS_PER_LINE = 8


@dataclass
class LpBuilder:
    """Variables and rows in the order in which a generator adds them."""

    sense: Literal["Minimize", "Maximize"]
    objective: list[tuple[float, str]] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    bounds: list[str] = field(default_factory=list)
    binaries: list[str] = field(default_factory=list)
    warm_start: dict[str, float] = field(default_factory=dict)
    """May be partial."""

    def add_binary(self, name: str, cost: float = 0) -> str:
        self.objective.append((cost, name))
        self.binaries.append(name)
        return name

    def add_continuous(self, name: str, upper_bound: float, cost: float = 0) -> str:
        self.objective.append((cost, name))
        self.bounds.append(f" 0 <= {name} <= {upper_bound:.12g}")
        return name

    def add_row(self, name: str, terms: Terms, sense: Literal["<=", ">=", "="], rhs: float) -> None:
        self.rows.append(f" {name}:{_format_terms(terms)} {sense} {rhs:.12g}")

    def format_lp(self) -> str:
        lines = [
            self.sense,
            f" objective:{_format_terms(self.objective)}",
            "Subject To",
            *self.rows,
        ]
        lines += ["Bounds", *self.bounds, "Binaries", *(f" {name}" for name in self.binaries)]
        return "\n".join([*lines, "End", ""])


def _format_terms(terms: Terms) -> str:
    pairs = ((1, term) if isinstance(term, str) else term for term in terms)
    parts = [f" {coefficient:+.12g} {name}" for coefficient, name in pairs]
    starts = range(0, len(parts), _TERMS_PER_LINE)
    return "\n ".join("".join(parts[start : start + _TERMS_PER_LINE]) for start in starts)

"""The rows of an MPS file, which several sections fill in."""

import math
from dataclasses import dataclass, field
from typing import NoReturn

from branchwise.instances.strict.builder import Expression, RowRole
from branchwise.instances.strict.errors import ParseError, quote

_SCIP_EPSILON = 1e-9


@dataclass(slots=True, eq=False)
class Row:
    name: str
    type: str
    role: RowRole
    expression: Expression = field(default_factory=Expression)
    side: float | None = None
    range: float | None = None

    def compute_sides(self) -> tuple[float, float]:
        side = self.side if self.side and abs(self.side) > _SCIP_EPSILON else 0.0
        if self.range is None:
            return -math.inf if self.type == "L" else side, math.inf if self.type == "G" else side
        if self.type == "L" or (self.type == "E" and self.range < 0):
            return side - abs(self.range), side
        return side, side + abs(self.range)


class RowTable(dict[str, Row]):
    def __missing__(self, name: str) -> NoReturn:
        raise ParseError(f"the row {quote(name)} is not in the ROWS section")

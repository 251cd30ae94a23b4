"""The BOUNDS section of an MPS file."""

import math

from branchwise.instances.strict.builder import ModelBuilder, Variable, check_sides
from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.strict.mps_fields import interpret_fields, is_number, parse_number
from branchwise.instances.syntax import BINARY, CONTINUOUS, INTEGER
from branchwise.scip.parameters import INFINITY

_TYPES_WITH_VALUE = ("LO", "UP", "FX", "LI", "UI")
_TYPES_WITHOUT_VALUE = ("FR", "MI", "PL", "BV")
_SEMICONTINUOUS_TYPES = ("SC", "SI")

type _Bound = tuple[str, str, str, float | None]
"""The type, the name of the set, the name of the column, and the value."""


class BoundsSection:
    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._values: dict[Variable, dict[str, float | None]] = {}
        self._semicontinuous_lines: dict[Variable, int] = {}

    def parse_line(self, line: str, fields: list[str], line_number: int) -> str:
        """Apply one bound, and return the name of its set."""
        try:
            bound = interpret_fields(line, fields, self._interpret_known_column)
        except ParseError:
            # Writers list a column that has no entries only here.
            bound = self._interpret(fields)
        bound_type, set_name, column, value = bound
        variable = self._builder.get_variable(column)
        values = self._values.setdefault(variable, {})
        if not values:
            variable.upper = math.inf
        if values.setdefault(bound_type, value) != value:
            raise ParseError(f"the column {quote(column)} has two different {bound_type} bounds")
        if bound_type in _SEMICONTINUOUS_TYPES:
            self._semicontinuous_lines[variable] = line_number
        self._set_type(variable, bound_type, value or 0.0)
        _set_bounds(variable, bound_type, math.inf if value is None else value)
        return set_name

    def finish(self, is_lp_solve: bool) -> None:
        for variable, values in self._values.items():
            if variable.upper < 0 and values.keys().isdisjoint(("LO", "LI", "FX", "BV")):
                variable.lower = -math.inf
        for variable, line in self._semicontinuous_lines.items():
            if is_lp_solve and variable.upper == 0:
                variable.upper = math.inf
            bounds = (bound for bound in (variable.lower, variable.upper) if abs(bound) < INFINITY)
            is_marked = variable.type != CONTINUOUS and "SI" not in self._values[variable]
            if is_marked and not all(map(float.is_integer, bounds)):
                raise ParseError(
                    f"solvers disagree on whether {quote(variable.name)}, with an integer marker "
                    "and a fractional SC range, is an integer; write SI, or drop the marker",
                    line,
                )
            self._builder.make_semicontinuous(variable)

    def _interpret_known_column(self, fields: list[str]) -> _Bound:
        bound = self._interpret(fields)
        if bound[2] not in self._builder.variables:
            raise ParseError(f"unknown column {quote(bound[2])}")
        return bound

    def _interpret(self, fields: list[str]) -> _Bound:
        bound_type, columns = fields[0].upper(), self._builder.variables
        if bound_type not in (*_TYPES_WITH_VALUE, *_TYPES_WITHOUT_VALUE, *_SEMICONTINUOUS_TYPES):
            raise ParseError(f"unknown bound type {quote(fields[0])}")
        needs_value = bound_type in _TYPES_WITH_VALUE
        number: float | None
        match fields[1:]:
            case [set_name, column, value, *comment] if not comment or comment[0][0] == "$":
                number = parse_number(value)
            case [column, value] if is_number(value) and (
                column in columns and (needs_value or value not in columns)
            ):
                set_name, number = "", parse_number(value)
            case [set_name, column] if not needs_value:
                number = None
            case [column] if not needs_value and column in columns:
                set_name, number = "", None
            case _:
                raise ParseError(f"expected a set, a column and a value after {bound_type}")
        return bound_type, set_name, column, None if bound_type in _TYPES_WITHOUT_VALUE else number

    def _set_type(self, variable: Variable, bound_type: str, value: float) -> None:
        """Make the type changes of SCIP's reader, which determine the order of the variables."""
        set_type = self._builder.set_type
        stays_binary = (
            bound_type == "BV"
            or (bound_type in ("UP", "UI") and value <= 1)
            or (bound_type == "FX" and 0 <= value <= 1)
        )
        if variable.type == BINARY and not stays_binary:
            set_type(variable, INTEGER)
        previous_type = variable.type
        set_type(variable, CONTINUOUS)
        if bound_type in ("LI", "UI", "SI"):
            set_type(variable, INTEGER)
        elif bound_type == "BV":
            set_type(variable, BINARY)
        set_type(variable, min(previous_type, variable.type))


def _set_bounds(variable: Variable, bound_type: str, value: float) -> None:
    if bound_type in ("LO", "LI", "FX"):
        variable.lower = value
    elif bound_type in ("MI", "FR"):
        variable.lower = -math.inf
    if bound_type in ("UP", "UI", "FX", "SC", "SI", "PL", "FR"):
        variable.upper = value
    variable.is_declared_binary |= bound_type == "BV"
    check_sides(variable.lower, variable.upper)

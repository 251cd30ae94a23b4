"""Formatting a problem as free MPS, with every number at full precision."""

import dataclasses
import re
import urllib.parse
from collections.abc import Iterator

from branchwise.instances.dialects import PERCENT_ENCODING_COMMENT
from branchwise.instances.extraction import Column, Problem, Row
from branchwise.instances.names import assign_unique_names
from branchwise.scip.parameters import INFINITY

# Spaces end a field, and a leading $, * or quote starts a comment or a marker.
_UNSAFE = r"[\s\x00-\x1f\x7f\u2212]|^[$*']"
_INFINITE_VALUE = "1e+30"


def format_mps(problem: Problem) -> str:
    """Return the text of `problem`, whose column names must be unique."""
    return "".join(f"{line}\n" for line in _MpsFormatter(problem).generate_lines())


class _MpsFormatter:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows = [part for row in problem.rows for part in _split_if_infeasible(row)]
        row_names = assign_unique_names([*(row.name for row in self._rows), "objective"], "row")
        set_names = assign_unique_names((members.name for members in problem.sets), "sos")
        column_names = [column.name for column in problem.columns.values()]
        groups = row_names, set_names, column_names
        self._encodes_names = any(re.search(_UNSAFE, name) for group in groups for name in group)
        if self._encodes_names:
            row_names, set_names, column_names = ([*map(_encode_name, group)] for group in groups)
        *self._row_names, self._objective_name = row_names
        self._set_names = set_names
        self._column_names = dict(zip(problem.columns, column_names, strict=True))

    def generate_lines(self) -> Iterator[str]:
        problem = self._problem
        rows = list(zip(self._row_names, self._rows, strict=True))
        if self._encodes_names:
            yield PERCENT_ENCODING_COMMENT
        yield f"NAME {_encode_name(problem.name[-60:])}"
        yield from ("OBJSENSE", "    MAX" if problem.is_maximization else "    MIN")
        yield from ("ROWS", f" N  {self._objective_name}")
        for section in "ROWS", "LAZYCONS", "USERCUTS":
            lines = [f" {_get_type(row)}  {name}" for name, row in rows if row.section == section]
            yield from lines if section == "ROWS" else _add_header(section, lines)
        yield "COLUMNS"
        yield from self._generate_columns(rows)
        yield "RHS"
        if problem.offset:
            yield _format_entry("RHS", self._objective_name, -problem.offset)
        for name, row in rows:
            if side := row.lhs if _get_type(row) == "G" else row.rhs:
                yield _format_entry("RHS", name, side)
        ranges = [_format_entry("RANGE", n, r.rhs - r.lhs) for n, r in rows if _is_ranged(r)]
        yield from _add_header("RANGES", ranges)
        yield "BOUNDS"
        for variable, column in problem.columns.items():
            for bound_type, value in _list_bounds(column):
                entry = f" {bound_type} BOUND  {self._column_names[variable]}"
                yield entry if value is None else f"{entry}  {_format_number(value)}"
        yield from _add_header("SOS", list(self._generate_sets()))
        for name, row in rows:
            yield from _add_header(f"QCMATRIX {name}", list(self._generate_products(row)))
        indicators = [
            f" IF {name}  {self._column_names[row.condition[0]]}  {row.condition[1]:d}"
            for name, row in rows
            if row.condition
        ]
        yield from _add_header("INDICATORS", indicators)
        yield "ENDATA"

    def _generate_columns(self, rows: list[tuple[str, Row]]) -> Iterator[str]:
        entries: dict[int, list[tuple[str, float]]] = {v: [] for v in self._problem.columns}
        for name, row in rows:
            for variable, value in row.coefficients.items():
                entries[variable].append((name, value))
        is_integer = False
        for variable, column in self._problem.columns.items():
            if column.is_integer != is_integer:
                is_integer = column.is_integer
                yield _format_marker(is_integer)
            name = self._column_names[variable]
            if column.cost or not entries[variable]:
                yield _format_entry(name, self._objective_name, column.cost)
            yield from (_format_entry(name, *entry) for entry in entries[variable])
        if is_integer:
            yield _format_marker(False)

    def _generate_sets(self) -> Iterator[str]:
        for name, members in zip(self._set_names, self._problem.sets, strict=True):
            yield f" S{members.order} {name}"
            for variable, weight in members.weights.items():
                yield f"    {self._column_names[variable]}  {_format_number(weight)}"

    def _generate_products(self, row: Row) -> Iterator[str]:
        for (first, second), value in row.products.items():
            x, y = self._column_names[first], self._column_names[second]
            if first == second:
                yield _format_entry(x, x, value)
            else:
                yield from (_format_entry(x, y, value / 2), _format_entry(y, x, value / 2))


def _split_if_infeasible(row: Row) -> list[Row]:
    """A range can't state `lhs > rhs`."""
    if row.lhs <= row.rhs:
        return [row]
    return [dataclasses.replace(row, lhs=-INFINITY), dataclasses.replace(row, rhs=INFINITY)]


def _is_ranged(row: Row) -> bool:
    return -INFINITY < row.lhs < row.rhs < INFINITY


def _get_type(row: Row) -> str:
    if row.lhs == row.rhs:
        return "E"
    # A range is added to the side of smaller magnitude, which loses the least precision.
    return "G" if abs(row.lhs) < abs(row.rhs) else "L"


def _list_bounds(column: Column) -> list[tuple[str, float | None]]:
    """Return the bounds in a form on which all readers agree, whatever their defaults."""
    lower, upper = column.lower, column.upper
    bounds: list[tuple[str, float | None]] = []
    if not column.is_semicontinuous:
        if column.is_integer and (lower, upper) == (0, 1):
            return [("BV", None)]
        if lower == upper:
            return [("FX", lower)]
    if lower <= -INFINITY:
        bounds.append(("MI", None))
    elif lower or upper < 0 or column.is_integer:
        bounds.append(("LO", lower))
    if column.is_semicontinuous:
        bounds.append(("SI" if column.is_integer else "SC", upper))
    elif upper < INFINITY:
        bounds.append(("UP", upper))
    elif bounds:
        bounds.append(("PL", None))
    return bounds


def _add_header(header: str, lines: list[str]) -> list[str]:
    return [header, *lines] if lines else []


def _format_entry(first: str, second: str, value: float) -> str:
    return f"    {first:<8}  {second:<8}  {_format_number(value)}"


def _format_marker(is_integer: bool) -> str:
    return f"    MARKER    'MARKER'  '{'INTORG' if is_integer else 'INTEND'}'"


def _format_number(value: float) -> str:
    if abs(value) >= INFINITY:
        return _INFINITE_VALUE if value > 0 else f"-{_INFINITE_VALUE}"
    return repr(value + 0.0).removesuffix(".0")


def _encode_name(name: str) -> str:
    return re.sub(f"%|{_UNSAFE}", lambda match: urllib.parse.quote(match[0], safe=""), name)

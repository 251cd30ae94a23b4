"""The canonical subset of the MPS format: one objective, linear rows, ranges and bounds."""

import re
from typing import NamedTuple

from branchwise.instances.canonical.duplicates import CostCheck, MpsBoundCheck, SideCheck
from branchwise.instances.canonical.scanner import (
    FINITE,
    HUGE,
    NON_ASCII,
    Inspector,
    Scanner,
    expect,
)
from branchwise.instances.dialects import MpsDialect, detect_mps_dialect, detect_pulp_version
from branchwise.instances.syntax import has_fixed_mps_gaps

MAX_LINE_BYTES = 1000
"""SCIP splits a longer line."""
_INITIAL = rf"[!-#%&(-~{NON_ASCII}]"
_CHARACTER = rf"[!-~{NON_ASCII}]"
_NAME = f"{_INITIAL}{_CHARACTER}*"
_GAP = " +"
_INDENT = " {1,8}"
_EOL = r" *\r?\n"
_NUMBER = f"[-+]?{FINITE}"
_PAIR = f"{_GAP}{_NAME}{_GAP}{_NUMBER}"
_FIXED_NAME = _INITIAL + f"(?:{'|'.join(f'[!-~]{{{n}}} {{{9 - n}}}' for n in range(8))})"
_FIXED_PAIR = f"{_FIXED_NAME} *{_NUMBER}"
_MARKER = f"{_INDENT}{_NAME}{_GAP}'MARKER'{_GAP}'INT(?:ORG|END)'{_EOL}"
_COMMENTS = rf"(?:\*[^\n\r\0]*\r?\n|{_EOL})*"
_ANY_LINE = "(?s:.)"
_FIRST_VALUE_COLUMNS = slice(24, 36)


class MpsSummary(NamedTuple):
    objective_name: bytes
    bound_set_name: bytes
    pulp_version: int | None
    """Set if the file is a maximization that only PuLP's comment declares."""
    dialect: MpsDialect


def check_mps(scanner: Scanner) -> MpsSummary:
    """Consume a canonical MPS file."""
    header = scanner.require(rf"{_COMMENTS}NAME(?: [^\n\r\0]*)?\r?\n{_COMMENTS}")
    sense = scanner.take(f"OBJSENSE(?:{_EOL})?{_INDENT}(?:MIN|MAX){_EOL}{_COMMENTS}")
    dialect = detect_mps_dialect((header + (sense or b"")).decode("latin-1"))
    expect(not dialect.is_lp_solve)

    scanner.require(_build_header("ROWS"))
    row = f" {{1,2}}[ELG]{_GAP}{_NAME}{_EOL}"
    scanner.skip(row, _ANY_LINE)
    objective_name = scanner.require(f" {{1,2}}N{_GAP}{_NAME}{_EOL}").split()[1]
    scanner.skip(row, _ANY_LINE)

    scanner.require(_build_header("COLUMNS"))
    pulp_version = None
    if dialect.is_pulp_maximization and not sense:
        pulp_version = detect_pulp_version(scanner.buffer[scanner.position :].decode("latin-1"))
        expect(pulp_version)
    entries = _EntryScanner(scanner)
    entries.skip_columns(objective_name)

    scanner.require(_build_header("RHS"))
    entries.skip_sides()
    if scanner.take(_build_header("RANGES")):
        entries.skip_sides()
    bound_set_name = ""
    if scanner.take(_build_header("BOUNDS")) and (name := _peek_set_name(scanner, 1)):
        bound_set_name = name
        _skip_bounds(scanner, name)
    scanner.require(_build_header("ENDATA"))
    scanner.require_end()
    return MpsSummary(objective_name, bound_set_name.encode("latin-1"), pulp_version, dialect)


class _EntryScanner:
    """Scans lines that hold a name and one or two pairs of row and value.

    Until some line breaks the fixed layout, SCIP joins any two tokens that share a fixed field.
    With one pair on the line it then reports an error, but with two it can silently drop one.
    """

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._is_free_format = False

    def skip_columns(self, objective_name: bytes) -> None:
        check = CostCheck(objective_name)
        self._skip(_NAME, _FIXED_NAME, check, f"|{_MARKER}")
        check.finish()

    def skip_sides(self) -> None:
        if name := _peek_set_name(self._scanner, 0):
            check = SideCheck()
            self._skip(_escape(name), _escape(f"{name} ".ljust(10)), check)
            check.finish()

    def _skip(self, name: str, fixed_name: str, inspect: Inspector, markers: str = "") -> None:
        one_pair = f"{_INDENT}{name}{_PAIR}"
        if not self._is_free_format:
            two_pairs = f"    {fixed_name}{_FIXED_PAIR}{_GAP}{_FIXED_PAIR}"
            self._scanner.skip(f"(?:{one_pair}|{two_pairs}){_EOL}", _ANY_LINE, inspect)
            line = self._scanner.peek_line().decode("latin-1")
            if not line.startswith(" "):
                return
            has_value = any(map(str.isdecimal, line[_FIRST_VALUE_COLUMNS]))
            expect(not (has_value and has_fixed_mps_gaps(line)))
            self._is_free_format = True
        self._scanner.skip(f"{one_pair}(?:{_PAIR})?{_EOL}{markers}", _ANY_LINE, inspect)


def _skip_bounds(scanner: Scanner, name: str) -> None:
    """Consume the bounds of the set called `name`."""
    column = f"{_GAP}{_escape(name)}{_GAP}{_NAME}"
    bound = (
        f"(?:LO|LI|UP|UI|FX){column}{_GAP}{_NUMBER}"
        rf"|(?:LO|LI){column}{_GAP}-{HUGE}|(?:UP|UI){column}{_GAP}\+?{HUGE}"
        f"|(?:FR|MI|PL|BV){column}"
        # Some writers give these a value, which SCIP must not join to the column.
        f"|(?:FR|MI|PL|BV) {_escape(f'{name} '.ljust(10))}{_NAME}{_GAP}(?:{_NUMBER}|-?{HUGE})"
    )
    check = MpsBoundCheck()
    scanner.skip(f" {{1,2}}(?:{bound}){_EOL}", _ANY_LINE, check)
    check.finish()


def _peek_set_name(scanner: Scanner, field_index: int) -> str | None:
    """Return the name of the first set in the section. SCIP would ignore any other set."""
    line = scanner.peek_line()
    if not line.startswith(b" "):
        return None
    name = b"".join(line.split()[field_index : field_index + 1]).decode("latin-1")
    expect(re.fullmatch(_NAME, name))
    return name


def _build_header(section: str) -> str:
    return f"{section}{_EOL}{_COMMENTS}"


def _escape(literal: str) -> str:
    return "".join(rf"\x{ord(character):02x}" for character in literal)

"""The strict parser for the MPS format, fixed and free."""

import math
import re
from collections.abc import Callable

from branchwise.instances.strict.builder import (
    ModelBuilder,
    RowRole,
    Variable,
    check_finite,
    check_sides,
)
from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.strict.mps_bounds import BoundsSection
from branchwise.instances.strict.mps_extensions import ExtensionSections
from branchwise.instances.strict.mps_fields import (
    interpret_fields,
    is_number,
    iterate_lines,
    parse_number,
)
from branchwise.instances.strict.mps_objective import Objective
from branchwise.instances.strict.mps_rows import Row, RowTable
from branchwise.instances.syntax import BINARY, CONTINUOUS

_ROW_ROLES = {"ROWS": RowRole.ORDINARY, "LAZYCONS": RowRole.LAZY, "USERCUTS": RowRole.USER_CUT}
_SENSE_SECTIONS = ("OBJSENSE", "OBJSENS", "OBJSEN")
_HEADER_SECTIONS = ("NAME", "OBJNAME", *_SENSE_SECTIONS)
_SECTIONS_WITH_ARGUMENT = (*_HEADER_SECTIONS, "LAZYCONS", "QCMATRIX")
_QUADRATIC_SECTIONS = ("QUADOBJ", "QMATRIX", "QCMATRIX")
_UNSUPPORTED_SECTIONS = ("GENCONS", "PWLOBJ", "PWLNAM", "CSECTION", "QSECTION", "SCENARIOS")
_TRAILING_COMMENT = re.compile(r"\s\$.*")
_MULTIPLE_OBJECTIVE_FIELD_COUNT = 6


def parse_mps(text: str, builder: ModelBuilder) -> None:
    _MpsParser(text, builder).parse()


class _MpsParser:
    def __init__(self, text: str, builder: ModelBuilder) -> None:
        self._line_number = 1
        self._text, self._builder = text, builder
        self._section = ""
        self._objective = Objective(builder)
        self._rows = RowTable()
        self._extensions = extensions = ExtensionSections(builder, self._rows)
        self._column: Variable | None = None
        self._column_type = CONTINUOUS
        self._set_names: dict[str, str] = {}
        self._bounds = BoundsSection(builder)
        self._line_parsers: dict[str, Callable[[str, list[str]], None]] = {
            "NAME": _reject_line,
            **dict.fromkeys(_SENSE_SECTIONS, self._objective.parse_sense),
            "OBJNAME": self._objective.parse_name,
            **dict.fromkeys(_ROW_ROLES, self._parse_row),
            "COLUMNS": self._parse_column,
            **dict.fromkeys(("RHS", "RANGES"), self._parse_sides),
            "BOUNDS": self._parse_bound,
            "SOS": lambda line, fields: extensions.parse_sos(line, fields, self._line_number),
            **dict.fromkeys(_QUADRATIC_SECTIONS, extensions.parse_products),
            "INDICATORS": lambda line, fields: extensions.parse_indicator(
                line, fields, self._line_number
            ),
            # Notes after the end are common.
            "ENDATA": lambda line, fields: None,
        }

    def parse(self) -> None:
        try:
            self._parse_lines()
            self._finish()
        except ParseError as error:
            error.line = error.line or self._line_number
            raise
        finally:
            # These refer to the parser, and the cycle would keep the text in memory.
            self._line_parsers.clear()

    def _parse_lines(self) -> None:
        for line_number, line in enumerate(iterate_lines(self._text), 1):
            self._line_number = line_number
            fields = line.split()
            if not fields or line[0] == "*":
                if fields and not self._rows:
                    self._objective.comments[self._line_number] = line
            elif (len(fields) == 1 or not line[0].isspace()) and self._start_section(line, fields):
                continue
            elif self._section:
                self._line_parsers[self._section](line, fields)
            else:
                raise ParseError(f"no model in the file: expected NAME, not {quote(fields[0])}")
        if self._section != "ENDATA":
            raise ParseError("the file is incomplete: it has no ENDATA")

    def _start_section(self, line: str, fields: list[str]) -> bool:
        """Return whether `line` is a section header, and enter the section if it is."""
        section, is_indented = fields[0].upper().removesuffix("\x1a"), line[0].isspace()
        is_known = section in self._line_parsers
        if self._section == "ENDATA":
            holds_data = is_known and fields[0] == section and section not in ("NAME", "ENDATA")
            if (holds_data or section in _UNSUPPORTED_SECTIONS) and not is_indented:
                raise ParseError(f"the section {section} follows ENDATA")
            return False
        if not is_known:
            is_data = is_indented or len(fields) > 1 or self._section in _HEADER_SECTIONS
            if section in _UNSUPPORTED_SECTIONS or (self._section and not is_data):
                raise ParseError(f"the section {quote(fields[0])} is not supported")
            return False
        if len(fields) > 1 and section not in _SECTIONS_WITH_ARGUMENT:
            return False
        if is_indented and (self._section == "OBJNAME" or fields[0] in self._builder.variables):
            return False
        if section in _HEADER_SECTIONS and section != "NAME" and len(fields) > 1:
            self._line_parsers[section](line, fields[1:])
        elif section == "NAME" and self._rows:
            raise ParseError("a second model starts before ENDATA")
        elif section == "ROWS" and not self._rows:
            self._objective.detect_dialect()
        elif section == "QCMATRIX":
            self._extensions.start_matrix(section, line.strip()[len(section) :].strip())
        elif section in _QUADRATIC_SECTIONS:
            self._extensions.start_matrix(section, self._objective.name or "")
        self._section = section
        return True

    def _parse_row(self, line: str, fields: list[str]) -> None:
        row_type = fields[0].upper()
        if row_type not in ("N", "L", "G", "E") or len(fields) < 2:
            raise ParseError(f"expected N, L, G or E and a name, but got {quote(line.strip())}")
        if len(fields) == _MULTIPLE_OBJECTIVE_FIELD_COUNT and all(map(is_number, fields[2:])):
            raise ParseError("multiple objectives are not supported")
        name = fields[1]
        if len(fields) > 2:
            name = _TRAILING_COMMENT.sub("", line.split(maxsplit=1)[1]).strip()
        if name in self._rows:
            raise ParseError(f"the row {quote(name)} is declared twice")
        if row_type == "N" and self._objective.name is None:
            self._objective.name = name
        self._rows[name] = Row(name, row_type, _ROW_ROLES[self._section])

    def _parse_column(self, line: str, fields: list[str]) -> None:
        if "MARKER" in line and self._parse_marker(fields):
            return
        name, entries = self._split_entries(line, fields)
        column = self._column
        if name and (column is None or name != column.name):
            column = self._column = self._builder.get_variable(name, self._column_type)
            if column.type != self._column_type:
                raise ParseError(f"the column {quote(name)} is both inside and outside a marker")
            column.upper = 1.0 if column.type == BINARY else math.inf
        if column is None:
            raise ParseError("the name of the column is missing")
        for row, value in entries:
            check_finite(value)
            if row.type != "N":
                row.expression.variables.append(column)
                row.expression.coefficients.append(value)
            elif row.name == self._objective.name:
                self._objective.set_cost(column, value)

    def _parse_marker(self, fields: list[str]) -> bool:
        """Return whether `fields` are a marker, and apply it if they are."""
        if len(fields) < 2 or fields[-2].strip("'\"") != "MARKER" or fields[-2] in self._rows:
            return False
        if fields[-2] != "'MARKER'" or not fields[-1].startswith("'"):
            raise ParseError("a marker needs single quotes, as in 'MARKER' 'INTORG'")
        if fields[-1] not in ("'INTORG'", "'INTEND'"):
            raise ParseError(f"the marker {quote(fields[-1].strip(chr(39)))} is not supported")
        self._column_type = BINARY if fields[-1] == "'INTORG'" else CONTINUOUS
        return True

    def _split_entries(self, line: str, fields: list[str]) -> tuple[str, list[tuple[Row, float]]]:
        """Return the name that starts the line, which may be empty, and its rows and values."""
        may_omit_name = self._section != "COLUMNS" or line.startswith(" " * 12)

        def interpret(fields: list[str]) -> tuple[str, list[tuple[Row, float]]]:
            if "$" in line:
                fields = self._strip_comment(fields)
            start = 0 if may_omit_name and len(fields) % 2 == 0 else 1
            entries = [
                (self._rows[fields[index]], parse_number(fields[index + 1]))
                for index in range(start, len(fields) - 1, 2)
            ]
            if not entries or (len(fields) - start) % 2:
                raise ParseError(f"expected pairs of row and value in {quote(' '.join(fields))}")
            return fields[0] if start else "", entries

        return interpret_fields(line, fields, interpret)

    def _strip_comment(self, fields: list[str]) -> list[str]:
        for index, text in enumerate(fields):
            is_comment = index > 1 and text[0] == "$" and text not in self._rows
            # A value after an unknown name means a misspelled row, not a comment.
            if is_comment and not (text != "$" and is_number(fields[-1])):
                return fields[:index]
        return fields

    def _parse_sides(self, line: str, fields: list[str]) -> None:
        set_name, entries = self._split_entries(line, fields)
        self._check_set_name(set_name)
        attribute = "side" if self._section == "RHS" else "range"
        for row, value in entries:
            if getattr(row, attribute) not in (None, value):
                raise ParseError(f"the row {quote(row.name)} has two values in {self._section}")
            setattr(row, attribute, value)
            if row.type != "N":
                check_sides(*row.compute_sides())
            elif row.name == self._objective.name:
                if attribute == "range":
                    raise ParseError("the objective row can't have a range")
                check_finite(value)

    def _parse_bound(self, line: str, fields: list[str]) -> None:
        self._check_set_name(self._bounds.parse_line(line, fields, self._line_number))

    def _check_set_name(self, name: str) -> None:
        if name and (first := self._set_names.setdefault(self._section, name)) != name:
            raise ParseError(
                f"the {self._section} set {quote(name)} follows the set {quote(first)}; solvers "
                "disagree on whether to ignore or merge it, so give all lines one set name"
            )

    def _finish(self) -> None:
        """Add the constraints, in the order in which SCIP's reader does."""
        builder = self._builder
        self._objective.finish(self._rows, self._text)
        constraints = {
            row: builder.add_row(row.name, row.expression, *row.compute_sides(), row.role)
            for row in self._rows.values()
            if row.type != "N" and row not in self._extensions.indicators
        }
        self._bounds.finish(self._objective.dialect.is_lp_solve)
        self._extensions.add_constraints(constraints)
        builder.finish()


def _reject_line(line: str, fields: list[str]) -> None:
    raise ParseError(f"expected a section, but got {quote(line.strip())}")

"""The strict parser for CPLEX's LP format."""

import difflib
import math
import re

from branchwise.instances import dialects
from branchwise.instances.strict.builder import (
    Expression,
    ModelBuilder,
    RowRole,
    Variable,
    check_finite,
    check_sides,
)
from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.strict.lp_cursor import SECTIONS, LpCursor
from branchwise.instances.strict.lp_names import (
    NAME,
    NUMBER,
    protect_name,
    protect_names,
    restore_name,
)
from branchwise.instances.syntax import BINARY, INTEGER

_COMMENT = re.compile(r"\\.*")
_GLPK_CONSTANT = re.compile(rf"\\\* constant term = (-?{NUMBER}) \*\\")
_LP_SOLVE = re.compile(r"\s*+(?:/[*/]|(?:m(?:ax|in)(?:imi[sz]e)?[ \t]*+:)[^;]*+;)", re.I)
_MULTIPLE_OBJECTIVES = re.compile(r"\s*+multi.objectives", re.I)
_LAZY_LEVEL = re.compile(r"[ \t]++[0-9]++[ \t]*+(?=\n)")
_SENSE = re.compile(r"\s*+(?:(<=?+|=<|\u2264)|(>=?+|=>|\u2265)|==?+)")
_SENSE_ON_LINE = re.compile(r"[ \t]*+[<>=\u2264\u2265]")
_ARROW = re.compile(r"\s*+->")
_LINE_END = re.compile(r"[^\S\n]*+(?:\n|\Z)")
_NAME = re.compile(rf"\s*+({NAME})")
_LISTED_NAME = re.compile(rf"\s*+({NAME})(?!\S)")
_FREE = re.compile(r"\s++free(?!\S)", re.I)
_SOS_HEADER = re.compile(r"\s*+(?:(\S+?)[ \t]*+:\s*+)??[sS]([12])[ \t]*+::")
_SOS_MEMBER = re.compile(rf"\s*+(\S+)[ \t]*+:[ \t]*+([-+]?+{NUMBER})(?!\S)")
_ROW_ROLES = {"rows": RowRole.ORDINARY, "lazy rows": RowRole.LAZY, "user cuts": RowRole.USER_CUT}
_REVERSED = {"<": ">", ">": "<", "=": "="}


def parse_lp(text: str, builder: ModelBuilder) -> None:
    parser = _LpParser(text, builder)
    try:
        parser.parse()
    except ParseError as error:
        error.line = error.line or parser.cursor.get_line()
        raise


class _LpParser:
    def __init__(self, text: str, builder: ModelBuilder) -> None:
        self._builder = builder
        self._separates_all_tokens = dialects.separates_all_tokens(text)
        self._omits_infinite_lower_bounds = dialects.omits_infinite_lower_bounds(text)
        if constant := _GLPK_CONSTANT.search(text):
            builder.offset = float(constant[1])
        builder.decode_name = restore_name
        text = _COMMENT.sub("", text).rstrip().removesuffix("\x1a")
        if _LP_SOLVE.match(text):
            cause = "lp_solve's LP format is not supported; convert it with lp_solve -wfmps"
            raise ParseError(cause, text.count("\n", 0, len(text) - len(text.lstrip())) + 1)
        text = protect_names(text, self._separates_all_tokens)
        self.cursor = LpCursor(text, builder, self._separates_all_tokens)
        self._has_lower_bound: set[Variable] = set()
        self._negative_upper_bound_lines: dict[Variable, int] = {}
        self._semicontinuous: dict[Variable, None] = {}
        self._sos_count = 0

    def parse(self) -> None:
        cursor = self.cursor
        section = cursor.take_header()
        if section in ("minimize", "maximize"):
            self._builder.is_maximization = section == "maximize"
            self._parse_objective()
            section = cursor.take_header() or cursor.fail("a sign or Subject To")
        elif section != "rows":
            cursor.position = 0
            word = cursor.peek_word()
            cursor.position = word.end()
            actual = quote(restore_name(word[1]))
            raise ParseError(f"no model in the file: expected Minimize or Maximize, not {actual}")
        while section != "end":
            if section in ("minimize", "maximize"):
                raise ParseError("multiple objectives, or one after the rows, are not supported")
            if section == "lazy rows":
                cursor.take(_LAZY_LEVEL)
            while not (header := cursor.take_header()):
                self._parse_statement(section)
            section = header
        if cursor.peek_word()[1]:
            cursor.fail("nothing after End")
        self._finish()

    def _parse_statement(self, section: str) -> None:
        if section == "bounds":
            self._parse_bound()
        elif section == "sos" or self.cursor.peek(_SOS_HEADER):
            self._parse_sos()
        elif section in _ROW_ROLES:
            self._parse_row(_ROW_ROLES[section])
        else:
            self._parse_declaration(section)

    def _parse_objective(self) -> None:
        if self.cursor.peek(_MULTIPLE_OBJECTIVES):
            raise ParseError("multiple objectives are not supported")
        self.cursor.take_label()
        expression, constant = self.cursor.take_expression()
        self._builder.offset += constant or 0.0
        for variable, cost in zip(expression.variables, expression.coefficients, strict=True):
            variable.cost = check_finite(variable.cost + cost)
        if expression.products:
            self._builder.add_quadratic_objective("quadobjvar", "quadobj", expression)

    def _parse_row(self, role: RowRole) -> None:
        cursor = self.cursor
        name = cursor.take_label() or ""
        expression, lhs, rhs = self._parse_relation()
        if cursor.take(_ARROW):
            if (
                expression.coefficients != [1]
                or expression.products
                or lhs != rhs
                or lhs not in (0, 1)
            ):
                raise ParseError("an indicator's condition must have the form 'x = 0' or 'x = 1'")
            condition, line = (expression.variables[0], bool(lhs)), cursor.get_line()
            expression, lhs, rhs = self._parse_relation()
            self._builder.add_indicator(name, condition, expression, (lhs, rhs), role, line)
        else:
            self._builder.add_row(name, expression, lhs, rhs, role)
        # Without a label or a line end, the next word could be a term of the right side.
        position = cursor.position
        if not (cursor.peek(_LINE_END) or cursor.is_at_header() or cursor.take_label()):
            cursor.fail("the end of the row: a variable on the right side is not supported")
        cursor.position = position

    def _parse_relation(self) -> tuple[Expression, float, float]:
        """Read `expression <= value` or `value <= expression [<= value]`, in either direction."""
        cursor = self.cursor
        sides = [-math.inf, math.inf]
        leading_sense, leading_value = self._take_leading_side()
        expression, constant = cursor.take_expression()
        if constant and self._separates_all_tokens:
            raise ParseError(f"expected a variable after {constant:g}; a name can't be a number")
        if leading_sense:
            _apply_side(sides, leading_sense, leading_value)
        if not leading_sense or cursor.peek(_SENSE_ON_LINE):
            sense = self._take_sense() or cursor.fail("a sign, '<=', '>=' or '='")
            value = cursor.take_value()
            if value is None:
                cursor.fail("a number: a variable on the right side is not supported")
            _check_senses(leading_sense, sense)
            _apply_side(sides, sense, value)
        return expression, sides[0] - (constant or 0.0), sides[1] - (constant or 0.0)

    def _take_leading_side(self) -> tuple[str | None, float]:
        """Read `value <=` if more than a number follows it. The sense is returned reversed."""
        cursor, start = self.cursor, self.cursor.position
        if (value := cursor.take_value()) is not None and (sense := self._take_sense()):
            position = cursor.position
            is_constant_row = cursor.take_value() is not None and cursor.peek(_LINE_END)
            if not is_constant_row:
                cursor.position = position
                return _REVERSED[sense], value
        cursor.position = start
        return None, 0.0

    def _take_sense(self) -> str | None:
        match = self.cursor.take(_SENSE)
        return None if match is None else "<" if match[1] else ">" if match[2] else "="

    def _parse_bound(self) -> None:
        cursor = self.cursor
        leading_sense, leading_value = self._take_leading_side()
        name = cursor.take(_NAME) or cursor.fail("a variable")
        variable = self._builder.get_variable(name[1])
        if leading_sense:
            self._set_bound(variable, leading_sense, leading_value)
        elif cursor.take(_FREE):
            # The upper bound stays: COIN-OR writes `x <= 5` and then `x Free`.
            self._set_bound(variable, ">", -math.inf)
            return
        if sense := self._take_sense():
            _check_senses(leading_sense, sense)
            value = cursor.take_value()
            self._set_bound(variable, sense, cursor.fail("a number") if value is None else value)
        elif not leading_sense:
            cursor.position = name.start(1)
            cursor.fail("a bound such as 'x <= 1' or 'x free'")
        if not cursor.text[cursor.position : cursor.position + 1].isspace():
            cursor.fail("the end of the bound")

    def _set_bound(self, variable: Variable, sense: str, value: float) -> None:
        if sense != "<":
            variable.lower = value
            self._has_lower_bound.add(variable)
        if sense != ">":
            variable.upper = value
        if sense == "<" and self._omits_infinite_lower_bounds:
            variable.lower = variable.lower if variable in self._has_lower_bound else -math.inf
        elif sense == "<" and value < 0:
            self._negative_upper_bound_lines[variable] = self.cursor.get_line()
        check_sides(variable.lower, variable.upper)

    def _parse_declaration(self, section: str) -> None:
        name = (self.cursor.take(_LISTED_NAME) or self.cursor.fail("a variable"))[1]
        if name not in self._builder.variables:
            _check_unused_name(name)
        variable = self._builder.get_variable(name)
        if section == "semicontinuous":
            self._semicontinuous[variable] = None
        else:
            self._builder.set_type(variable, BINARY if section == "binaries" else INTEGER)
            variable.is_declared_binary |= section == "binaries"

    def _parse_sos(self) -> None:
        cursor, builder = self.cursor, self._builder
        header = cursor.take(_SOS_HEADER) or cursor.fail("'S1::', 'S2::' or 'variable:weight'")
        self._sos_count += not header[1]
        members = Expression()
        while not cursor.peek(_SOS_HEADER) and (member := cursor.peek(_SOS_MEMBER)):
            if cursor.section != "sos" and member[1] not in builder.variables:
                break
            cursor.position = member.end()
            protected = protect_name(member[1])
            name = protected if protected in builder.variables else member[1]
            members.variables.append(builder.get_variable(name))
            members.coefficients.append(check_finite(float(member[2])))
        builder.add_sos(header[1] or f"SOS{self._sos_count}", int(header[2]), members)

    def _finish(self) -> None:
        for variable, line in self._negative_upper_bound_lines.items():
            if variable.upper < 0 and variable not in self._has_lower_bound:
                name = restore_name(variable.name)
                raise ParseError(
                    f"{quote(name)} has a negative upper bound and the default lower bound 0; "
                    "state its lower bound, such as -inf",
                    line,
                )
        for variable in self._semicontinuous:
            self._builder.make_semicontinuous(variable)
        self._builder.finish()


def _apply_side(sides: list[float], sense: str, value: float) -> None:
    if sense != "<":
        sides[0] = value
    if sense != ">":
        sides[1] = value


def _check_senses(leading_sense: str | None, sense: str) -> None:
    if leading_sense and leading_sense + sense not in ("<>", "><"):
        raise ParseError("the two senses of a range must both be '<=' or both be '>='")


def _check_unused_name(name: str) -> None:
    """Reject a new name in a list of variables if it looks like a typing error."""
    headers = [word for word in SECTIONS if len(word) > 5 and word[0] == name[0].lower()]
    if headers and len(name) < 20 and difflib.get_close_matches(name.lower(), headers, 1, 0.75):
        raise ParseError(f"{quote(name)} is neither a variable nor a section")
    if re.match(r"[^(\[]*[,;]", name):
        raise ParseError(f"{quote(name)} is not a variable; separate names with spaces")

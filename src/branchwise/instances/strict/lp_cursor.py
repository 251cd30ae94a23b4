"""A cursor in LP text, which reads numbers, labels, expressions and section headers."""

import re
from typing import NoReturn

from branchwise.instances.strict.builder import Expression, ModelBuilder, check_finite
from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.strict.lp_names import NAME, NUMBER, restore_name
from branchwise.instances.syntax import LP_KEYWORDS

SECTIONS = {spelling: section for section, words in LP_KEYWORDS.items() for spelling in words}
_SPELLINGS = sorted(SECTIONS, key=len, reverse=True)
_KEYWORD = re.compile(
    rf"\s*+({'|'.join(re.escape(word).replace(r'\ ', r'\s+') for word in _SPELLINGS)})"
    r"(?![^\s+-])(?![ \t]*:)",
    re.I | re.A,
)
_UNSUPPORTED = re.compile(
    r"\s*+(gen(?:eral)?[ \t]+constraints|gencons|pwlobj|pwl|scenario(?:[ \t]+\S+)?"
    r"|semi[- ]integers?|partial[ \t]+integers?|cones)[ \t]*$",
    re.I | re.M,
)
_INFINITIES = ("inf", "infinity")
_RESERVED = {word.split()[0] for word in SECTIONS} | {*_INFINITIES, "nan"}
_SIGNS = r"\s*+((?:[-+]\s*+)*+)"
_TERM = re.compile(rf"{_SIGNS}(?:({NUMBER})(?:[ \t]*+\*)?+)?+(?:\s*+({NAME})(?![ \t]*+:))?+")
_VALUE = re.compile(rf"{_SIGNS}({NUMBER}|(?i:infinity|inf)(?![^\s<>=]))")
_LABEL = re.compile(rf"\s*+(?:([^\s:]\S*?):(?!\S)|({NAME}|[0-9]\w*+)[ \t]*+:)")
_PRODUCT = re.compile(rf"\s*+(?:\^\s*+2(?![0-9.])|\*\s*+({NAME}))")
_CLOSE_BRACKET = re.compile(r"\s*+\](\s*+/\s*+2(?:\.0*+)?+(?![0-9]))?+")
_OPERATOR_AHEAD = re.compile(r"[ \t]*+([-+<>=*^]|(?i:free)(?!\S))")
_NEXT_WORD = re.compile(r"\s*+(\S*+)")
_END_OF_TEXT = re.compile(r"\s*+\Z")
_LIST_SECTIONS = ("integers", "binaries", "semicontinuous")
_PULP_HEADERS = ("Bounds", "Generals", "Binaries")


class LpCursor:
    def __init__(self, text: str, builder: ModelBuilder, separates_all_tokens: bool) -> None:
        self.text, self.position = text, 0
        self.section = ""
        self._builder = builder
        self._separates_all_tokens = separates_all_tokens
        self._header_indent = 0
        self._indents_statements = False
        self._counted = 0, 1

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def peek_word(self) -> re.Match[str]:
        """Return a match whose group 1 is the next word, which is empty at the end of the text."""
        match = self.peek(_NEXT_WORD)
        assert match
        return match

    def get_line(self) -> int:
        """Return the line number at the cursor."""
        position, line = self._counted if self._counted[0] <= self.position else (0, 1)
        self._counted = self.position, line + self.text.count("\n", position, self.position)
        return self._counted[1]

    def fail(self, expected: str) -> NoReturn:
        """Raise an error about the word at the cursor."""
        word = self.peek_word()
        if not word[1]:
            raise ParseError("the file is incomplete: it does not finish with End")
        self.position = start = word.start(1)
        while start > 0 and not self.text[start - 1].isspace():
            start -= 1
        actual = restore_name(self.text[start : word.end()])
        raise ParseError(f"expected {expected}, but got {quote(actual)}")

    def take_label(self) -> str | None:
        match = self.take(_LABEL)
        return None if match is None else match[1] or match[2]

    def take_value(self) -> float | None:
        """Read a signed number or infinity."""
        match = self.take(_VALUE)
        return None if match is None else _get_sign(match[1]) * float(match[2])

    def take_header(self) -> str | None:
        """Read a section header, and return its key in `LP_KEYWORDS`."""
        if not (match := self._match_header(self.position)):
            return None
        self.position = match.end()
        self._header_indent = self._get_indent(match.start(1)) or 0
        self.section = _get_section(match[1])
        self._indents_statements = self._is_next_word_indented(self.position)
        return self.section

    def is_at_header(self) -> bool:
        return self._match_header(self.position) is not None

    def take_expression(self) -> tuple[Expression, float | None]:
        """Read a sum, which may be empty. Return its terms and its constant."""
        expression, constant = Expression(), None
        text, get_variable = self.text, self._builder.get_variable
        is_first = True
        while term := _TERM.match(text, self.position):
            signs, number, name = term.groups()
            if not (signs or is_first) or (signs and text.startswith(">", term.end(1))):
                break
            is_first = False
            if name and name.lower() in _RESERVED and not self._is_variable(term):
                name = None
            sign = _get_sign(signs)
            if name:
                self.position = term.end()
                variable, coefficient = get_variable(name), sign * float(number or 1)
                if coefficient:
                    expression.variables.append(variable)
                    expression.coefficients.append(check_finite(coefficient))
            elif number:
                self.position = term.start(2)
                if constant is not None:
                    self.fail("a variable after each number but one")
                self.position, constant = term.end(2), check_finite(sign * float(number))
            elif text.startswith("[", term.end(1)):
                self.position = term.end(1) + 1
                self._take_products(expression, sign)
            elif signs:
                self.position = term.end(1)
                self.fail("a term after the sign")
        return expression, constant

    def _take_products(self, expression: Expression, sign: float) -> None:
        products: list = []
        while not (bracket := self.take(_CLOSE_BRACKET)):
            term = self.peek(_TERM)
            if not term or not term[3] or (products and not term[1]):
                self.fail("a quadratic term or ']'")
            self.position = term.end()
            first = self._builder.get_variable(term[3])
            product = self.take(_PRODUCT) or self.fail("'^ 2' or '*' and a variable")
            second = self._builder.get_variable(product[1]) if product[1] else first
            products.append((first, second, check_finite(_get_sign(term[1]) * float(term[2] or 1))))
        scale = sign / 2 if bracket[1] else sign
        expression.products += [(x, y, scale * value) for x, y, value in products if value]

    def _is_variable(self, term: re.Match[str]) -> bool:
        """Return whether the reserved word in `term` is a variable and not a header."""
        start = term.start(3)
        if term[3].lower() in (*_INFINITIES, "nan"):
            self.position = start
            self.fail("a finite coefficient or a variable")
        keyword = _KEYWORD.match(self.text, start)
        if keyword is None:
            return True
        if keyword.end() > term.end():
            return False
        indent = self._get_indent(start)
        if indent is None or (term[1] and not term[2]):
            return True
        is_in_objective = self.section in ("minimize", "maximize")
        section = _get_section(keyword[1])
        if is_in_objective and not term[2]:
            # The word is either the whole first term, or a header after an empty objective.
            following = _KEYWORD.match(self.text, keyword.end())
            if following and _get_section(following[1]) == "rows":
                return True
            if indent > self._header_indent and (section != "rows" or self._separates_all_tokens):
                return True
            return section not in ("rows", "bounds", "end")
        return self._match_header(start) is None

    def _match_header(self, position: int) -> re.Match[str] | None:
        keyword = _KEYWORD.match(self.text, position)
        unsupported = _UNSUPPORTED.match(self.text, position)
        if unsupported and unsupported[1].split()[0] not in self._builder.variables:
            self.position = unsupported.end()
            raise ParseError(f"the section {quote(unsupported[1])} is not supported")
        if keyword is None or not self.section:
            return keyword
        word, section = keyword[1], _get_section(keyword[1])
        operator = _OPERATOR_AHEAD.match(self.text, keyword.end())
        if word not in self._builder.variables:
            # `st -x + y >= 0` and `bounds -1 <= x` are headers, but `gen + x >= 0` is a row.
            is_signed = operator and operator[1] in "+-" and section in ("rows", "bounds")
            return keyword if not operator or is_signed else None
        if section == "end":
            return keyword if _END_OF_TEXT.match(self.text, keyword.end()) else None
        if operator or section in ("minimize", "maximize"):
            return None
        return None if self.section in _LIST_SECTIONS and self._is_listed(keyword) else keyword

    def _is_listed(self, keyword: re.Match[str]) -> bool:
        """Return whether a variable that is named like a header continues the current list."""
        indent = self._get_indent(keyword.start(1))
        if indent is None or indent > self._header_indent:
            return True
        if self._indents_statements or self._is_next_word_indented(keyword.end()):
            return False
        if self._separates_all_tokens and keyword[1] not in _PULP_HEADERS:
            return True
        self.position = keyword.end()
        raise ParseError(f"{quote(keyword[1])} may be the variable or a section; rename it")

    def _is_next_word_indented(self, position: int) -> bool:
        word = _NEXT_WORD.match(self.text, position)
        return bool(word and (self._get_indent(word.start(1)) or 0) > self._header_indent)

    def _get_indent(self, position: int) -> int | None:
        """Return the indentation of the word at `position`, or None if it is not first."""
        start = position
        while start > 0 and self.text[start - 1] in " \t":
            start -= 1
        return position - start if start == 0 or self.text[start - 1] == "\n" else None


def _get_section(keyword: str) -> str:
    return SECTIONS[" ".join(keyword.lower().split())]


def _get_sign(signs: str) -> float:
    return -1.0 if signs.count("-") % 2 else 1.0

"""Splitting MPS lines into fields, and reading their numbers."""

import io
import re
from collections.abc import Callable, Iterator

from branchwise.instances.strict.errors import ParseError, quote
from branchwise.instances.syntax import has_fixed_mps_gaps

_FIXED_FIELDS = [slice(*f) for f in ((0, 4), (4, 12), (14, 22), (24, 36), (39, 47), (49, None))]
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_FORTRAN_EXPONENT = re.compile(r"(?<=[0-9.])[dD](?=[-+]?[0-9])")
_SLICE_LENGTH = 1 << 20


def iterate_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text` without holding a list of them all."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _SLICE_LENGTH) + 1 or len(text)
        yield from io.StringIO(text[start:stop])
        start = stop


def interpret_fields[T](line: str, fields: list[str], interpret: Callable[[list[str]], T]) -> T:
    """Return `interpret(fields)`, or failing that its result for fields whose names have spaces.

    Those are the fields of the fixed format, and then the ones between runs of two spaces.
    `interpret` must have no side effects if it raises `ParseError`.
    """
    try:
        return interpret(fields)
    except ParseError as error:
        alternatives = [_WIDE_GAP.split(line.strip())]
        if has_fixed_mps_gaps(line):
            alternatives.insert(0, list(filter(None, (line[f].strip() for f in _FIXED_FIELDS))))
        for alternative in alternatives:
            try:
                return interpret(alternative)
            except ParseError:
                continue
        raise error from None


def parse_number(token: str) -> float:
    value = _convert_number(token)
    if value is None:
        raise ParseError(f"expected a number such as -1.5 or 1.5E3, but got {quote(token)}")
    return value


def is_number(token: str) -> bool:
    return _convert_number(token) is not None


def _convert_number(token: str) -> float | None:
    try:
        value = float(token)
    except ValueError:
        try:
            value = float(_FORTRAN_EXPONENT.sub("e", token))
        except ValueError:
            return None
    # Python also accepts nan, 1_000, and digits of other scripts.
    return value if value == value and "_" not in token and token.isascii() else None

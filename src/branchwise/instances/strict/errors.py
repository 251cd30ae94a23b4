"""The error that the parsers raise."""

from collections.abc import Iterator
from contextlib import contextmanager

_MAX_QUOTED_LENGTH = 60


class ParseError(Exception):
    """The text is malformed, ambiguous or unsupported.

    Code that does not know the line leaves `line` as None, and the parser fills it in.
    """

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def locate_errors(line: int) -> Iterator[None]:
    """Give `line` to a `ParseError` that has none."""
    try:
        yield
    except ParseError as error:
        error.line = error.line or line
        raise


def quote(token: str) -> str:
    """Return `token` for an error message: shortened, printable, and in quotes."""
    suffix = "..." if len(token) > _MAX_QUOTED_LENGTH else ""
    return repr(token[:_MAX_QUOTED_LENGTH] + suffix)

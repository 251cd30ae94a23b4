"""Matching a file against regular expressions, chunk by chunk, in linear time."""

import codecs
import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import re2

from branchwise.storage.text import check_size

CHUNK_BYTES = 1 << 18
_MAX_STATEMENT_BYTES = 1 << 25
# SCIP truncates a longer MPS name, and overruns its buffer on a far longer LP token.
_MAX_TOKEN_BYTES = 254
_DFA_MEMORY_BYTES = 1 << 25

_MANTISSA = r"(?:\d{1,19}(?:\.\d*)?|\.\d+)"
FINITE = rf"(?:{_MANTISSA}(?:[eE]-\d{{1,3}})?|\d(?:\.\d*)?[eE]\+?0?0?1?\d)"
"""An unsigned number below 1e20."""
HUGE = r"\d{1,2}(?:\.\d*)?[eE]\+?(?:[2-9]\d|[1-3]\d\d)"
"""An unsigned number that usually stands for infinity."""
# Lead bytes of UTF-8 spaces, dashes and relations are omitted: the strict parsers interpret them.
NON_ASCII = r"\x80-\xc1\xc3-\xe0\xe4-\xff"

type Inspector = Callable[[memoryview], None]


class NotCanonicalError(Exception):
    """The file is outside the subset that SCIP's reader reads correctly."""


def expect(condition: object) -> None:
    if not condition:
        raise NotCanonicalError


class Scanner:
    """A cursor in a file. Its buffer always ends at the end of a line."""

    def __init__(self, file: io.BufferedIOBase, path: Path, max_line_bytes: int | None) -> None:
        self._file, self._path, self._max_line_bytes = file, path, max_line_bytes
        self.buffer, self.position = b"", 0
        self.has_brackets = False
        self._is_exhausted = False
        self._read_chunk()
        self.has_byte_order_mark = self.buffer.startswith(codecs.BOM_UTF8)
        self.position = len(codecs.BOM_UTF8) * self.has_byte_order_mark

    def take(self, pattern: str) -> bytes | None:
        """Consume and return the longest match of `pattern` at the cursor, if there is one."""
        if len(self.buffer) - self.position < CHUNK_BYTES // 16:
            self._read_chunk()
        match = _compile(pattern).match(self.buffer, self.position)
        if match is None:
            return None
        start, self.position = match.span()
        return self.buffer[start : self.position]

    def require(self, pattern: str) -> bytes:
        if (text := self.take(pattern)) is None:
            raise NotCanonicalError
        return text

    def skip(self, statement: str, until: str, inspect: Inspector | None = None) -> None:
        """Consume repetitions of `statement` up to a match of `until`, which is not consumed.

        `inspect` is called with the consumed text, in pieces that hold whole statements.
        """
        statements, terminator = _compile(f"(?:{statement})*"), _compile(until)
        while True:
            start, self.position = statements.match(self.buffer, self.position).span()
            if inspect is not None and start < self.position:
                inspect(memoryview(self.buffer)[start : self.position])
            if terminator.match(self.buffer, self.position):
                return
            expect(self._read_chunk())

    def peek_line(self) -> bytes:
        if self.position == len(self.buffer):
            self._read_chunk()
        return self.buffer[self.position : self.buffer.find(b"\n", self.position) + 1]

    def require_end(self) -> None:
        expect(self.position == len(self.buffer) and not self._read_chunk())

    def _read_chunk(self) -> bool:
        if self._is_exhausted:
            return False
        pending = self.buffer[self.position :]
        expect(len(pending) < _MAX_STATEMENT_BYTES)
        # Doubling keeps the time linear when one statement spans many chunks.
        chunk = self._file.read(max(CHUNK_BYTES, len(pending)))
        line_end = self._file.readline(_MAX_STATEMENT_BYTES)
        check_size(self._path, self._file.tell())
        if not line_end.endswith(b"\n"):
            expect(len(line_end) < _MAX_STATEMENT_BYTES)
            self._is_exhausted = True
            line_end += b"\n"
        self.buffer, self.position = b"".join((pending, chunk, line_end)), 0
        self.has_brackets = self.has_brackets or b"[" in self.buffer
        self._check_lengths()
        return True

    def _check_lengths(self) -> None:
        """Repetition counts in the patterns would do the same, but take far longer to compile."""
        data = np.frombuffer(self.buffer, np.uint8)
        is_line_end = data == ord("\n")
        if not _has_short_gaps(is_line_end, _MAX_TOKEN_BYTES):
            expect(_has_short_gaps(data <= ord(" "), _MAX_TOKEN_BYTES))
            expect(not self._max_line_bytes or _has_short_gaps(is_line_end, self._max_line_bytes))


def _has_short_gaps(is_separator: np.ndarray, max_length: int) -> bool:
    """Return whether each block of `max_length / 2` bytes has a separator, so no gap is longer."""
    word_count = max_length // 2 // 8
    size = len(is_separator) // (8 * word_count) * 8 * word_count
    words = is_separator[:size].view(np.uint64)
    return not size or bool(
        np.bitwise_or.reduceat(words, np.arange(0, len(words), word_count)).all()
    )


@functools.lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    """RE2 runs a DFA. Python's backtracking `re` would take most of the time of SCIP's reader."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = options.longest_match = True
    options.max_mem = _DFA_MEMORY_BYTES
    return re2.compile(pattern.encode("latin-1"), options)

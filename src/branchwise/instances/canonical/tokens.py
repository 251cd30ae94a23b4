"""Splitting lines into tokens with NumPy. A Python object for each would be too slow."""

import numpy as np

_WORD_BYTES = 8
_MASKS = np.array([(1 << 8 * count) - 1 for count in range(_WORD_BYTES + 1)], np.uint64)
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Tokens:
    """The tokens of `first_line` and `text`, by line. Lines without a token are omitted."""

    def __init__(
        self, text: memoryview, first_line: bytes = b"", splits_at_senses: bool = False
    ) -> None:
        self.text = b"".join((b"\n", first_line, b"\n", text, b" " * _WORD_BYTES))
        self._bytes = data = np.frombuffer(self.text, np.uint8)
        is_token = data > ord(" ")
        if splits_at_senses:
            is_token &= (data < ord("<")) | (data > ord(">"))
        edges = np.flatnonzero(is_token[1:] != is_token[:-1])
        self.starts, self.ends = edges[0::2] + 1, edges[1::2] + 1
        boundaries = np.searchsorted(self.starts, np.flatnonzero(data == ord("\n")))
        counts = np.diff(boundaries)
        self.line_starts = boundaries[:-1][counts > 0]
        """The index of the first token of each line."""
        self.line_lengths = counts[counts > 0]
        """The number of tokens on each line."""

    def get_bytes(self, indices: np.ndarray, offset: int = 0) -> np.ndarray:
        """Return the byte at `offset` in each token."""
        return self._bytes[self.starts[indices] + offset]

    def get_line(self, line_index: int) -> bytes:
        start = self.starts[self.line_starts[line_index]]
        return self.text[start : self.text.index(b"\n", start)]

    def compute_hashes(self, indices: np.ndarray) -> np.ndarray:
        """Return a 64-bit hash of each token."""
        starts = self.starts[indices]
        lengths = self.ends[indices] - starts
        word_count = len(self.text) - _WORD_BYTES + 1
        words = np.ndarray(word_count, "<u8", self.text, strides=(1,))
        hashes = words[starts] & _MASKS[np.minimum(lengths, _WORD_BYTES)]
        longer, offset = np.flatnonzero(lengths > _WORD_BYTES), _WORD_BYTES
        while len(longer):
            remaining = lengths[longer] - offset
            word = words[starts[longer] + offset] & _MASKS[np.minimum(remaining, _WORD_BYTES)]
            mixed = hashes[longer] * HASH_MULTIPLIER
            hashes[longer] = (mixed ^ (mixed >> np.uint64(32))) * HASH_MULTIPLIER + word
            longer, offset = longer[remaining > _WORD_BYTES], offset + _WORD_BYTES
        return hashes

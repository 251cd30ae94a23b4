"""Checks for repeated entries, which a regular grammar can't see and SCIP silently overwrites.

Each check is called with consecutive pieces of one section, which already match the grammar.
Names are compared by their hashes. A collision only sends the file to the strict parser.
"""

import numpy as np

from branchwise.instances.canonical.scanner import expect
from branchwise.instances.canonical.tokens import HASH_MULTIPLIER, Tokens


class UniquenessCheck:
    """Collects the hashes of names that may occur only once. Call `finish` after the section."""

    def __init__(self) -> None:
        self._hashes = [np.empty(0, np.uint64)]

    def finish(self) -> None:
        hashes = np.concatenate(self._hashes)
        hashes.sort()
        expect((hashes[1:] != hashes[:-1]).all())


class CostCheck(UniquenessCheck):
    """Each column of an MPS file has at most one entry in the objective row."""

    def __init__(self, objective_name: bytes) -> None:
        super().__init__()
        self._token = b" " + objective_name + b" "

    def __call__(self, text: memoryview) -> None:
        # COLUMNS is most of a file, so only the lines with a cost are split.
        data = np.frombuffer(text, np.uint8)
        is_match = data[1:-1] == self._token[1]
        is_match &= data[2:] == self._token[2]
        offsets = np.flatnonzero(is_match)
        for index, byte in enumerate(self._token):
            offsets = offsets[data.take(offsets + index, mode="clip") == byte]
        if not len(offsets):
            return
        line_ends = np.append(-1, np.flatnonzero(data == ord("\n")))
        cursors = line_ends[np.searchsorted(line_ends, offsets) - 1] + 1
        while (is_blank := data.take(cursors) == ord(" ")).any():
            cursors += is_blank
        hashes = np.zeros(len(cursors), np.uint64)
        while (is_name := (characters := data.take(cursors)) != ord(" ")).any():
            hashes = np.where(is_name, hashes * HASH_MULTIPLIER + characters, hashes)
            cursors += is_name
        self._hashes.append(hashes)


class SideCheck(UniquenessCheck):
    """Each row has at most one value in an RHS or RANGES section."""

    def __call__(self, text: memoryview) -> None:
        tokens = Tokens(text)
        rows = np.append(tokens.line_starts + 1, tokens.line_starts[tokens.line_lengths > 3] + 3)
        self._hashes.append(tokens.compute_hashes(rows))


class _BoundCheck(UniquenessCheck):
    """Each variable has one line of bounds, or two adjacent lines that complement each other."""

    def __init__(self) -> None:
        super().__init__()
        self._last_line = b""

    def _tokenize(self, text: memoryview, splits_at_senses: bool) -> Tokens:
        """Return the tokens of `text`, after the last line of the previous piece."""
        return Tokens(text, self._last_line, splits_at_senses)

    def _find_pairs(self, tokens: Tokens, names: np.ndarray) -> np.ndarray:
        """Record `names`, one for each line. Return whether each is that of the line before."""
        hashes = tokens.compute_hashes(names)
        is_second = np.append(False, hashes[1:] == hashes[:-1])[: len(hashes)]
        expect(not (is_second[1:] & is_second[:-1]).any())
        self._hashes.append(hashes[~is_second][bool(self._last_line) :])
        if len(hashes):
            # After a pair, a third line for the variable counts as a repeat.
            self._last_line = b"" if is_second[-1] else tokens.get_line(-1)
        return is_second


class MpsBoundCheck(_BoundCheck):
    def __call__(self, text: memoryview) -> None:
        tokens = self._tokenize(text, splits_at_senses=False)
        starts = tokens.line_starts
        is_second = self._find_pairs(tokens, starts + 2)
        initials = tokens.get_bytes(starts)
        is_lower = (initials == ord("L")) | (initials == ord("M"))
        is_upper = (initials == ord("U")) | (initials == ord("P"))
        follows_lower = is_second & is_upper & np.roll(is_lower, 1)
        # Without a lower bound, a negative upper bound implies -inf, where SCIP would keep 0.
        is_alone = (initials == ord("U")) & ~follows_lower
        expect((tokens.get_bytes(starts[is_alone] + 3) != ord("-")).all())
        for index in np.flatnonzero(is_second & ~follows_lower).tolist():
            first, second = tokens.get_line(index - 1).split(), tokens.get_line(index).split()
            if first[0] == b"BV":
                expect(second[0] == b"FX" and float(second[3]) in (0, 1))
            else:
                # A later lower bound makes SCIP forget that an integer has the upper bound 1.
                expect(first[0] in (b"UP", b"UI") and float(first[3]) >= 2 and is_lower[index])


class LpBoundCheck(_BoundCheck):
    def __call__(self, text: memoryview) -> None:
        tokens = self._tokenize(text, splits_at_senses=True)
        starts_with_value = tokens.get_bytes(tokens.line_starts) <= ord("9")
        is_second = self._find_pairs(tokens, tokens.line_starts + starts_with_value)
        for index in np.flatnonzero(is_second).tolist():
            sides = {_get_lp_side(tokens.get_line(line)) for line in (index - 1, index)}
            expect(sides == {"lower", "upper"})


def _get_lp_side(line: bytes) -> str:
    if line.count(b"<") == 1:
        return "lower" if line[0] <= ord("9") else "upper"
    return "lower" if b">" in line else "both"

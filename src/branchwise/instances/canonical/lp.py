"""The canonical subset of the LP format: linear rows, bounds, and lists of integers."""

import re
import string
from collections.abc import Collection

from branchwise.instances.canonical.duplicates import LpBoundCheck
from branchwise.instances.canonical.scanner import FINITE, HUGE, NON_ASCII, Scanner
from branchwise.instances.dialects import omits_infinite_lower_bounds
from branchwise.instances.syntax import LP_KEYWORDS

# SCIP takes these for a section header or a number wherever they stand.
_RESERVED = {
    *(re.split("[ -]", word)[0] for words in LP_KEYWORDS.values() for word in words),
    *("inf", "infinity", "nan", "free", "pwlobj", "scenario"),
}
_LETTER = "[a-z.]"
_SYMBOLS = rf"_~{NON_ASCII}"
_NON_LETTERS = f"{_SYMBOLS}0-9#@!$%&?'{{}}|"
_CHARACTER = f"A-Za-z.{_NON_LETTERS}"
_PARENTHESES = rf"\([{_CHARACTER},]*\)"
_BRACKETS = rf"\[[{_CHARACTER},()]*\]"
_REST = f"(?:[{_CHARACTER}]|{_PARENTHESES}|{_BRACKETS})*"


def _build_word_pattern(excluded: Collection[str], is_suffix: bool = False) -> str:
    """Return a pattern for the words of letters and dots that are not in `excluded`.

    It spells out the complement of their trie, since RE2 has no negative lookahead.
    """
    initials = sorted({word[0] for word in excluded if word})
    others = [c for c in string.ascii_lowercase + "." * is_suffix if c not in initials]
    branches = [f"[{''.join(others)}]{_LETTER}*"]
    for initial in initials:
        suffixes = [word[1:] for word in excluded if word.startswith(initial)]
        branches.append(f"[{initial}]{_build_word_pattern(suffixes, is_suffix=True)}")
    return f"(?i:{'|'.join(branches)}){'?' if is_suffix and '' not in excluded else ''}"


# C reads nan(1) as a number.
_NAME = (
    f"(?:(?:[{_SYMBOLS}]|[A-Za-z][A-Za-z.]*(?:[{_NON_LETTERS}]|{_BRACKETS})"
    f"|{_build_word_pattern(['nan'])}{_PARENTHESES}){_REST}|{_build_word_pattern(_RESERVED)})"
)
_LABEL = f"[A-Za-z{_SYMBOLS}]{_REST}:"
_BLANK = r"[ \t]"
_EOL = r"[ \t]*\r?\n"
_SPACE = r"(?:[ \t]|\r?\n)"
_COMMENTS = rf"(?:{_BLANK}*(?:\\[^\n\r\0]*)?\r?\n)*"
_SIGNED = rf"(?:[-+]{_BLANK}*)?"
_MONOMIAL = rf"(?:{FINITE}{_BLANK}+)?{_NAME}{_SPACE}+"
_TERM = rf"[-+]{_SPACE}*{_MONOMIAL}"
_SIDE = rf"{_BLANK}*{_SIGNED}{FINITE}{_EOL}{_SPACE}*"
_SUM = f"{_SIGNED}{_MONOMIAL}(?:{_TERM})*"
_ROW = f"(?:(?:{_LABEL}{_SPACE}+)?{_SUM}|{_LABEL}{_SPACE}+)(?:<=?|>=?|=[<>]?){_SIDE}"
_UNBOUNDED = f"(?:(?i:inf|infinity)|{HUGE})"
_LOWER = rf"(?:[-+]?{FINITE}|-{_UNBOUNDED})"
_UPPER = rf"(?:[-+]?{FINITE}|\+?{_UNBOUNDED})"
_AT_MOST = f"{_BLANK}*<={_BLANK}*"
_TWO_SIDES = f"{_LOWER}{_AT_MOST}{_NAME}(?:{_AT_MOST}{_UPPER})?"
_ONE_SIDE = f"{_BLANK}*(?:>={_BLANK}*{_LOWER}|={_BLANK}*{_SIGNED}{FINITE})|{_BLANK}+(?i:free)"
_ONLY_UPPER = rf"{_AT_MOST}\+?(?:{FINITE}|{_UNBOUNDED})"


def _build_header(*sections: str) -> str:
    """Return a pattern for the header of any of `sections`, on a line of its own."""
    # SCIP does not know the British spellings.
    words = [w for section in sections for w in LP_KEYWORDS[section] if not w.endswith("ise")]
    spellings = "|".join(word.replace(".", r"\.") for word in words)
    return f"(?i:{spellings}){_EOL}{_COMMENTS}{_BLANK}*"


def check_lp(scanner: Scanner) -> None:
    """Consume a canonical LP file."""
    comments = scanner.require(f"{_COMMENTS}{_BLANK}*").decode("latin-1")
    header = _build_header(*LP_KEYWORDS)
    scanner.require(_build_header("minimize", "maximize") + f"(?:{_LABEL}{_SPACE}+)?")
    scanner.take(_MONOMIAL)
    constant = f"(?:[-+]{_BLANK}*{FINITE}{_EOL}{_SPACE}*)?"
    scanner.skip(f"{_TERM}|{_SPACE}", constant + header)
    scanner.require(constant + _build_header("rows"))
    scanner.skip(f"{_ROW}|{_SPACE}", header)
    if scanner.take(_build_header("bounds")):
        side = _ONE_SIDE if omits_infinite_lower_bounds(comments) else f"{_ONE_SIDE}|{_ONLY_UPPER}"
        check = LpBoundCheck()
        scanner.skip(f"(?:{_TWO_SIDES}|{_NAME}(?:{side})){_EOL}|{_SPACE}", header, check)
        check.finish()
    while scanner.take(_build_header("integers", "binaries")):
        scanner.skip(f"{_NAME}?{_SPACE}", header)
    # HiGHS writes this section even if it is empty.
    scanner.take(_build_header("semicontinuous"))
    scanner.require(_build_header("end"))
    scanner.require_end()

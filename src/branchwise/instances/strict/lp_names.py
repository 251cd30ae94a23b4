"""Telling names that contain operators, such as `x-in`, `1_x` or `s_08:00`, from expressions.

Several tools write such names although the LP format forbids them. `protect_names` escapes the
ones that the rest of the file shows to be names, so the parser needs no context to read them.
"""

import re
import string
from collections.abc import Iterator

from branchwise.instances.strict.errors import ParseError, quote

_CHARACTER = r"[^\s\x00-\x1f+\-*^<>=:\[\]()/\\,;\u2264\u2265]"
_IN_BRACKETS = r"[^\[\]\n]"
_BRACKETS = rf"\[(?:{_IN_BRACKETS}|\[(?:{_IN_BRACKETS}|\[{_IN_BRACKETS}*+\])*+\])*+\]"
_IN_PARENTHESES = r"[^()\s+*^<>=]"
_PARENTHESES = rf"\((?:{_IN_PARENTHESES}|\({_IN_PARENTHESES}*+\))*+\)"
NAME = (
    rf"(?![0-9\u2000-\u206f\ufeff\"]|\.(?![^\W0-9])){_CHARACTER}++"
    rf"(?:{_BRACKETS}|{_PARENTHESES}|(?:[,;]|/(?![0-9]))?+{_CHARACTER}++)*+"
)
NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"

_NUMBER_OR_NAME = re.compile(f"{NUMBER}|({NAME})")
_UNAMBIGUOUS = re.compile(f"{NUMBER}|{NAME}")
_POSSIBLE_NAME = re.compile(r"[^-+*^/:<>=\[\]()][^<>=]*(?<![:;,])(?<!\^2)")
_NUMBER_AND_UNDERSCORE = re.compile(r"[0-9][0-9.]*_")
_MALFORMED_NUMBER = re.compile(r"[0-9.,/]+")
_DECLARATIONS = re.compile(
    r"^[ \t]*(?:bounds?|gen|generals?|integers?|bin|binary|binaries)[ \t]*$", re.I | re.M
)
_SOS_ENTRY = re.compile(r"S[12][ \t]*::")
_WORD = re.compile(r"\S+")
_SLICE_LENGTH = 1 << 20

# Decoding never gives these surrogates, so they can stand for ASCII characters.
_ESCAPE = {ord(c): 0xD800 + ord(c) for c in string.punctuation + string.digits}
_UNESCAPE = {escaped: plain for plain, escaped in _ESCAPE.items()}


def protect_names(text: str, separates_all_tokens: bool) -> str:
    """Return `text` with the operators and digits in such names escaped.

    `separates_all_tokens` says that the program that wrote the text puts spaces around each name.
    """
    sos = _SOS_ENTRY.search(text)
    end = text.rfind("\n", 0, sos.start()) + 1 if sos else len(text)
    words = _collect_words(text, 0, end)
    candidates = {word for word in words if _is_ambiguous(word)}
    if not candidates:
        return text
    declarations = _DECLARATIONS.search(text, 0, end)
    declared = _collect_words(text, declarations.end(), end) if declarations else set()
    if not separates_all_tokens:
        candidates -= {word for word in candidates - declared if word[-1] in "+-*^/"}
    standalone = {n for word in words - candidates if word[-1] != ":" for n in _find_names(word)}
    omits_spaces = any("+" in word or word[0].isdigit() for word in candidates - declared)

    replacements, errors = {}, {}
    for word in candidates:
        parts = list(_find_names(word))
        is_expression = bool(parts) and standalone.issuperset(parts)
        if word in declared or separates_all_tokens or _NUMBER_AND_UNDERSCORE.match(word):
            replacements[word] = protect_name(word)
            is_uncertain = is_expression
        else:
            is_uncertain = "-" in word and not (is_expression or omits_spaces)
        if is_uncertain:
            errors[word] = (
                f"{quote(word)} may be one name or an expression; "
                "put spaces around its operators, or rename the variable"
            )

    def replace_word(match: re.Match[str]) -> str:
        if match[0] in errors:
            raise ParseError(errors[match[0]], text.count("\n", 0, match.start()) + 1)
        return replacements.get(match[0], match[0])

    if not (replacements or errors):
        return text
    return _WORD.sub(replace_word, text[:end]) + text[end:]


def protect_name(word: str) -> str:
    return word.translate(_ESCAPE)


def restore_name(name: str) -> str:
    return name if name.isascii() else name.translate(_UNESCAPE)


def _is_ambiguous(word: str) -> bool:
    return bool(
        not _UNAMBIGUOUS.fullmatch(word)
        and _POSSIBLE_NAME.fullmatch(word)
        and not _MALFORMED_NUMBER.fullmatch(word)
        and word.count("[") == word.count("]")
        and word.lower() != "semi-continuous"
    )


def _find_names(word: str) -> Iterator[str]:
    return filter(None, _NUMBER_OR_NAME.findall(word))


def _collect_words(text: str, start: int, end: int) -> set[str]:
    """Return the distinct words of `text[start:end]`, without holding a list of them all."""
    words: set[str] = set()
    while start < end:
        stop = text.find("\n", start + _SLICE_LENGTH, end) + 1 or end
        words.update(text[start:stop].split())
        start = stop
    return words

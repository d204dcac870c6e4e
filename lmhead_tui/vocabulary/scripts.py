"""The Unicode script of a character."""

import regex

NO_SCRIPT = "Common"
"""Unicode's name for digits, punctuation and all else that belongs to no one script."""

# A token of several scripts takes the latest here: Han with kana is Japanese, and a few Latin
# letters do not make a Thai phrase Latin.
SCRIPTS = (
    NO_SCRIPT,
    *"""Latin Other Greek Cyrillic Armenian Georgian Hebrew Arabic Syriac Thaana Ethiopic Devanagari
    Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala Thai Lao Tibetan Myanmar
    Khmer Mongolian Han Katakana Hiragana Hangul""".split(),  # noqa: SIM905
)

_NAMED = [script for script in SCRIPTS if script not in (NO_SCRIPT, "Other")]
_SCRIPT = regex.compile(
    "|".join(
        [*(rf"(?P<{name}>\p{{{name}}})" for name in _NAMED), r"(?P<Other>(?!\p{Common})\p{L})"]
    )
)


def script_of(char: str) -> str:
    """Return the character's script: one of `SCRIPTS`."""
    match = _SCRIPT.match(char)
    return (match and match.lastgroup) or NO_SCRIPT


def long_from(script: str) -> int:
    """Return the length from which a token is longer than a usual word of the script."""
    return 4 if script in ("Han", "Hiragana", "Katakana", "Hangul") else 8

"""Turn untrusted text into characters that a terminal or page shows and never obeys."""

import regex

BLUR = "▒▒▒▒▒▒"  # It always has the same length, so that it gives nothing away.

_WHITESPACE = {" ": "·", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
# Controls, format characters, separators, invisibles, and marks that would attach to whatever
# is drawn before the text.
_UNSAFE = r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]|(?<=^|[\p{C}\p{Z}])\p{M}+"
_UNSAFE_IN_TOKEN = regex.compile(f"·|{_UNSAFE}")
_UNSAFE_IN_PROSE = regex.compile(f"(?! )(?:{_UNSAFE})")


def literal_token(text: str) -> str:
    """A token's text on one line, with each space shown as a middle dot."""
    return _UNSAFE_IN_TOKEN.sub(_stand_in, text)


def short_token(text: str, most: int) -> str:
    """As `literal_token`, with an ellipsis in place of whatever follows `most` characters."""
    return literal_token(text[:most]) + "…" * (len(text) > most)


def token_or_blur(text: str | None) -> str:
    """Return a token's escaped text, or the blur if the text is None, which means hidden."""
    return BLUR if text is None else literal_token(text)


def literal(text: str) -> str:
    """A note, name or message on one line, with its spaces left as they are."""
    return _UNSAFE_IN_PROSE.sub(_stand_in, text)


def _stand_in(match: regex.Match[str]) -> str:
    return "".join(_WHITESPACE.get(char) or escape(ord(char)) for char in match.group())


def escape(code_point: int) -> str:
    """Write a character as a backslash escape of its code point."""
    # \xNN stays below 80, so that it is never mistaken for a byte that is not UTF-8.
    if code_point < 0x80:
        return f"\\x{code_point:02x}"
    return f"\\u{code_point:04x}" if code_point <= 0xFFFF else f"\\U{code_point:08x}"

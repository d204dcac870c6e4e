"""How a file names a token or a vocabulary without spelling it. Stored files hold these."""

import hashlib
import json

from lmhead_tui.vocabulary.table import Vocabulary

# The prefix also keeps a spreadsheet from reading the digits as a number.
_PREFIX = "sha256:"
_DIGITS = 16
HASH_PATTERN = rf"{_PREFIX}[0-9a-f]{{{_DIGITS}}}"


def token_hash(token: bytes) -> str:
    """Return the short hash by which a file names a token."""
    return _PREFIX + hashlib.sha256(token).hexdigest()[:_DIGITS]


def vocabulary_hash(vocabulary: Vocabulary) -> str:
    """Return the short hash by which a file names a vocabulary."""
    return _PREFIX + vocabulary.fingerprint[:_DIGITS]


def content_hash(content: object) -> str:
    """The whole SHA-256 of anything that JSON can hold."""
    return _PREFIX + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

"""What tokens look like, whatever they mean: script, digits, case, punctuation, code."""

import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.vocabulary.scripts import NO_SCRIPT, SCRIPTS, script_of
from lmhead_tui.vocabulary.table import Vocabulary

FORMS = (
    "digits",
    "punctuation",
    "whitespace",
    "capitals",
    "capitalised",
    "word pieces",
    "code",
    "bytes",
    "reserved",
)
_LABEL_SHARE = 0.7
_LABEL_LIFT = 2

_LOWER, _UPPER, _CASELESS, _DIGIT, _SYMBOL, _SPACE, _CODE = (1 << bit for bit in range(7))
_LETTER = _LOWER | _UPPER | _CASELESS
_CLASS_OF_CATEGORY = {"L": _CASELESS, "N": _DIGIT, "P": _SYMBOL, "S": _SYMBOL}


@dataclass(frozen=True)
class ScriptShare:
    script: str
    count: int
    longest: list[int]
    """The ids of the longest tokens, longest first. Web spam collects among them."""


@dataclass(frozen=True, eq=False)
class Forms:
    """For each token: an index into SCRIPTS, a bit for each of FORMS, and its characters' count."""

    script_codes: NDArray[np.uint8]
    form_bits: NDArray[np.uint16]
    lengths: NDArray[np.int32]

    def script_of(self, token_id: int) -> str:
        """Return the name of the token's script."""
        return SCRIPTS[self.script_codes[token_id]]

    def has(self, *forms: str) -> NDArray[np.bool_]:
        """Give a mask of the tokens that have any of these `FORMS`."""
        return self.form_bits & sum(1 << FORMS.index(form) for form in forms) != 0

    def make_up(self, longest: int) -> list[ScriptShare]:
        """The vocabulary by script, largest first. Reserved rows are no text and are left out."""
        real = ~self.has("reserved")
        shares = []
        for code in np.unique(self.script_codes[real]):
            ids = np.flatnonzero(real & (self.script_codes == code))
            order = np.argsort(-self.lengths[ids], kind="stable")[:longest]
            shares.append(ScriptShare(SCRIPTS[code], len(ids), ids[order].tolist()))
        return sorted(shares, key=lambda share: -share.count)

    def cluster_labels(self, clusters: NDArray[np.int32]) -> NDArray[np.str_]:
        """Label clusters (..., k) by the rarest form that 70% share, at twice the usual rate."""
        labels = np.full(clusters.shape[:-1], "", dtype="U16")
        masks = {form: self.has(form) for form in FORMS}
        masks |= {SCRIPTS[code]: self.script_codes == code for code in np.unique(self.script_codes)}
        masks.pop(NO_SCRIPT, None)
        for name, mask in sorted(masks.items(), key=lambda item: -item[1].mean()):
            shares = mask[clusters].mean(-1)
            labels[shares >= max(_LABEL_SHARE, _LABEL_LIFT * mask.mean())] = name
        return labels


def classify_forms(vocabulary: Vocabulary) -> Forms:
    """Find the script, the forms and the length of every token."""
    # A closing NUL, of no class, gives even an empty token a stretch to reduce over.
    texts = [token.decode("utf-8", "ignore") + "\0" for token in vocabulary.tokens]
    lengths = np.fromiter(map(len, texts), np.int32, len(texts))
    starts = np.cumsum(lengths) - lengths
    points = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    class_table, script_table = np.zeros((2, points.max() + 1), np.uint8)
    for point in np.flatnonzero(np.bincount(points)).tolist():
        class_table[point] = _class_of(chr(point))
        script_table[point] = SCRIPTS.index(script_of(chr(point)))
    classes = class_table[points]

    reserved = vocabulary.is_kind("special", "padding")
    held = np.where(reserved, 0, np.bitwise_or.reduceat(classes, starts))
    first = classes[starts + (classes[starts] == _SPACE)]
    camel = np.logical_or.reduceat((classes == _LOWER) & (np.roll(classes, -1) == _UPPER), starts)
    letters = held & _LETTER
    masks = {
        "digits": (held & _DIGIT > 0) & (letters == 0),
        "punctuation": (held & _SYMBOL > 0) & (held & (_LETTER | _DIGIT) == 0),
        "whitespace": held == _SPACE,
        "capitals": letters == _UPPER,
        "capitalised": (first == _UPPER) & (letters & _LOWER > 0) & ~camel,
        "word pieces": held == _LOWER,
        "code": (letters & (_LOWER | _UPPER) > 0) & (camel | (held & _CODE > 0)),
        "bytes": vocabulary.is_kind("byte"),
        "reserved": reserved,
    }
    bits = np.sum([masks[form].astype(np.uint16) << bit for bit, form in enumerate(FORMS)], axis=0)
    scripts = np.where(reserved, 0, np.maximum.reduceat(script_table[points], starts))
    return Forms(scripts.astype(np.uint8), bits.astype(np.uint16), lengths - 1)


def _class_of(char: str) -> int:
    if char.isspace():
        return _SPACE
    if char.islower() or char.isupper():
        return _LOWER if char.islower() else _UPPER
    if char in "_.(){}[]<>=;:$#@/\\":
        return _SYMBOL | _CODE
    return _CLASS_OF_CATEGORY.get(unicodedata.category(char)[0], 0)

"""Sort topics into themes: by the form of their tokens where that decides, and else by meaning."""

import re

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.topics.result import LEADING, Members
from lmhead_tui.features.topics.themes import THEME_NAMES, THEMES
from lmhead_tui.features.topics.whitening import Whitening
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, SCRIPTS

_UNDECIDED = -1
_CODE_SIGN = re.compile(r"[][{}<>=_$\\|&^]|\([^a-z]|\);")
_RIDGE = 1.0
# Every topic leans a little toward some subject. These broad themes win unless it leans clearly.
_BROAD = ("abstract nouns", "verbs", "adjectives", "word pieces")
_BROAD_LEAD, _LEAST_FIT = 0.08, 0.18
# A fit above this outranks the tokens' form: "NFL, NBA" is sport, though it is all in capitals.
_CLEAR_FIT = 0.6
_FORMAL = [code for code, theme in enumerate(THEMES) if theme.group == "word forms"]
_SMALL = THEME_NAMES.index("small words")
_LEADERS = 3


def theme_codes(
    model: AuditState, members: Members, axes: NDArray[np.float32], whitening: Whitening
) -> NDArray[np.uint8]:
    """Give each topic's index into `THEMES`."""
    certain, likely = _by_form(model, members)
    ids, codes = _theme_words(model)
    rows = (rows_at(model, ids.tolist()) - whitening.mean_row) @ whitening.matrix.T
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    # A topic that is led by a theme's word is no word piece, however short: "he, his, him".
    is_worded = members.count(model.mask_of(ids[~np.isin(codes, _FORMAL)]), _LEADERS) > 0
    formal = certain | ((likely != _UNDECIDED) & ~is_worded)
    # The topics that are known by their form show the regression what has no subject.
    fits = axes @ _ridge_weights(np.r_[rows, axes[formal]], np.r_[codes, likely[formal]])
    is_clear = fits.max(1) >= _CLEAR_FIT
    # Small words are few, so a topic is of them only if it is led by one that the theme lists.
    listed = set(THEMES[_SMALL].words)
    small = np.array([text.strip() in listed for text in model.vocabulary.folded_texts])
    fits[:, _SMALL] += np.where(members.count(small, _LEADERS) > 0, _BROAD_LEAD, -np.inf)
    is_broad = np.isin(THEME_NAMES, _BROAD)
    fits = np.where(is_broad, fits + _BROAD_LEAD, np.where(fits < _LEAST_FIT, -np.inf, fits))
    by_meaning = np.where(formal & ~is_clear, likely, fits.argmax(1))
    return np.where(certain, likely, by_meaning).astype(np.uint8)


def _theme_words(model: AuditState) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Give the ids of the themes' words that are in the vocabulary, and the theme of each."""
    ids_of = model.vocabulary.ids_by_bytes
    themes = {
        ids_of[token][0]: code
        for code, theme in enumerate(THEMES)
        for word in theme.words
        if (token := f" {word}".encode()) in ids_of
    }
    return np.array(list(themes), np.int64), np.array(list(themes.values()), np.int64)


def _ridge_weights(points: NDArray[np.float32], codes: NDArray[np.int64]) -> NDArray[np.float64]:
    """Give the (w, themes) map that best takes each of the (n, w) points to 1 for its own theme."""
    normal = points.T @ points + _RIDGE * np.eye(points.shape[1])
    return np.asarray(np.linalg.solve(normal, points.T @ np.eye(len(THEMES))[codes]), np.float64)


def _by_form(model: AuditState, members: Members) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Give whether each topic's form is decisive, and the theme of the first rule that it meets."""
    forms, texts, share = model.analysis.forms, model.vocabulary.texts, members.share
    known = set(texts)
    accented, piece, short, unprintable, code_sign = np.zeros((5, len(texts)), bool)
    for token_id in np.unique(members.ids[members.ranks < LEADING]).tolist():
        text, word = texts[token_id], texts[token_id].strip()
        accented[token_id] = not word.isascii()
        piece[token_id] = text == word and f" {word}" not in known
        short[token_id] = len(word) <= 2
        unprintable[token_id] = not word.isprintable()
        code_sign[token_id] = bool(_CODE_SIGN.search(word))
    scripts = [code for code in np.unique(forms.script_codes) if SCRIPTS[code] != NO_SCRIPT]
    latin = forms.script_codes == SCRIPTS.index("Latin")
    lettered = share(np.isin(forms.script_codes, scripts))
    # A multilingual model's subjects mix scripts, so a language needs one script to itself.
    one_script = [share(forms.script_codes == code) >= 0.8 * lettered for code in scripts]
    foreign = np.any(one_script, 0) & (share(accented & ~forms.has("punctuation", "bytes")) >= 0.3)
    blank, signs = (
        unprintable | forms.has("whitespace", "bytes", "reserved"),
        forms.has("punctuation"),
    )
    wordless, lower_case = share(blank | signs) >= 0.5, latin & forms.has("word pieces")
    decisive = [
        ("numbers", share(forms.has("digits")) >= 0.5),
        ("spaces and bytes", wordless & (share(blank) > share(signs))),
        ("brackets and operators", wordless & (share(code_sign & ~blank) >= 0.5)),
        ("punctuation and signs", wordless),
        ("other languages", foreign & (share(latin) >= 0.5 * lettered)),
        ("other scripts", foreign),
        ("programming", share(forms.has("code") & code_sign) >= 0.4),
    ]
    capitals = share(latin & forms.has("capitals"))
    rules = [
        *decisive,
        ("letters and abbreviations", (capitals >= 0.5) & (share(lower_case) < 0.3)),
        ("word pieces", share(latin & piece & ~forms.has("code")) >= 0.5),
        ("word pieces", share(lower_case | (latin & (piece | short) & ~forms.has("code"))) >= 0.7),
    ]
    codes = [THEME_NAMES.index(name) for name, _ in rules]
    first_met = np.select([met for _, met in rules], codes, _UNDECIDED)
    return np.any([met for _, met in decisive], 0), first_met

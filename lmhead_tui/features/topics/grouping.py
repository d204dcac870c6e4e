"""Sort topics into groups by the forms of their leading tokens."""

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.features.topics.result import GROUPS, LEADING, Group, Members
from lmhead_tui.vocabulary.forms import FORMS, Forms
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, SCRIPTS
from lmhead_tui.vocabulary.table import Vocabulary


def group_codes(members: Members, vocabulary: Vocabulary, forms: Forms) -> NDArray[np.uint8]:
    """(n,) indices into `GROUPS`. The first rule that a topic meets decides."""

    def form(*names: str) -> NDArray[np.bool_]:
        return forms.form_bits & sum(1 << FORMS.index(name) for name in names) > 0

    known = set(vocabulary.texts)
    accented, proper, piece, control = np.zeros((4, len(vocabulary)), bool)
    for token_id in np.unique(members.ids[members.ranks < LEADING]).tolist():
        text = vocabulary.texts[token_id]
        word = text.strip()
        accented[token_id] = not word.isascii()
        control[token_id] = not word.isprintable()
        # "Apple" is a common word in a capital, and "Ottawa" is a name.
        proper[token_id] = f" {word.lower()}" not in known
        piece[token_id] = text == word and f" {word}" not in known
    scripts = [code for code in np.unique(forms.script_codes) if SCRIPTS[code] != NO_SCRIPT]
    latin = forms.script_codes == SCRIPTS.index("Latin")
    lettered = members.share(np.isin(forms.script_codes, scripts))
    one_script = [members.share(forms.script_codes == code) >= 0.8 * lettered for code in scripts]
    accented_share = members.share(accented & ~form("punctuation", "bytes"))
    share = members.share
    rules: list[tuple[Group, NDArray[np.bool_]]] = [
        ("numbers", share(form("digits")) >= 0.5),
        ("symbols", share(control | form("punctuation", "whitespace", "bytes", "reserved")) >= 0.5),
        ("code", share(form("code")) >= 0.3),
        ("languages", np.any(one_script, axis=0) & (accented_share >= 0.3)),
        ("names and places", share(form("capitalised") & proper & ~piece) >= 0.45),
        ("word forms", share(latin & (piece | (forms.lengths <= 3) | form("capitals"))) >= 0.5),
        ("word forms", share(latin & form("word pieces")) >= 0.6),
    ]
    codes = [GROUPS.index(group) for group, _ in rules]
    return np.select([met for _, met in rules], codes, GROUPS.index("subjects")).astype(np.uint8)

"""Count a model's adverts by script, category and training."""

from collections import Counter

import numpy as np

from lmhead_tui.audit.state import AuditState
from lmhead_tui.detect.lexicon.entries import TIERS
from lmhead_tui.features.adverts.result import Adverts, ScriptAdverts
from lmhead_tui.vocabulary.scripts import SCRIPTS, long_from


def find_adverts(model: AuditState) -> Adverts:
    """Count the adverts, following the user's word lists and blurs as `--filter advert` does."""
    hits = model.sensitivity.hits
    ids = sorted(token_id for token_id, hit in hits.items() if hit.tier == "advert")
    tiers = Counter(hit.tier for hit in hits.values())
    scripts = Counter(map(model.analysis.forms.script_of, ids))
    return Adverts(
        ids=tuple(ids),
        scripts=tuple(_in_script(model, script, ids) for script, _ in scripts.most_common()),
        categories=dict(Counter(hits[token_id].category for token_id in ids).most_common()),
        untrained=int((model.likely | model.verified)[ids].sum()) if model.has_weights else None,
        tiers={tier: tiers[tier] for tier in TIERS},
    )


def _in_script(model: AuditState, script: str, adverts: list[int]) -> ScriptAdverts:
    forms, vocabulary = model.analysis.forms, model.vocabulary
    least = long_from(script)
    first_bytes = np.frombuffer(vocabulary.blob + b"\0", np.uint8)[vocabulary.offsets[:-1]]
    lengths = forms.lengths - (first_bytes == ord(" "))
    in_script = forms.script_codes == SCRIPTS.index(script)
    long = in_script & (lengths >= least)
    return ScriptAdverts(
        script, int(in_script[adverts].sum()), least, int(long[adverts].sum()), int(long.sum())
    )

"""Plan which tokens are retired, and which rows are silenced."""

from collections.abc import Collection

import numpy as np

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import untied
from lmhead_tui.features.repair.glitches import protected, spared
from lmhead_tui.features.repair.plan import DefaultChange, Plan
from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.script import script_tokens
from lmhead_tui.features.repair.tokenizer.rewrite import rewrite_tokenizer
from lmhead_tui.features.repair.tying import untied_head_name
from lmhead_tui.features.trial.flags import advised_flags
from lmhead_tui.progress import Progress
from lmhead_tui.wording import counted

GLITCHES = "glitches"
"""The source of the default change that takes glitches out of use."""
_SPELLED = "Their text will be spelled in smaller pieces."
_STILL_READ = (Stay.MERGED_FROM, Stay.TOKENIZER, Stay.IGNORED)


def plan_retirement(
    plan: Plan, flagged: set[int], apart: set[int], merges_only: bool, progress: Progress
) -> None:
    """Retire and silence the dead glitches that are not `apart`, and the `flagged` tokens."""
    subject, is_padding = plan.subject, plan.subject.vocabulary.is_kind("padding")
    flagged = {i for i in flagged - subject.silenced if not is_padding[i]}
    advised = advised_flags(subject.model, flagged) if subject.model else set()
    named = flagged - advised
    suspects = (subject.unhealthy - apart - plan.rows.non_finite - named) | advised
    stayed = spared(subject, suspects) | protected(subject, named)
    plan.glitches = plan.allowed(GLITCHES, suspects - stayed.keys())
    wanted = plan.glitches | (named - stayed.keys())
    plan.tokenizer = rewrite_tokenizer(subject, wanted, plan.special, merges_only, progress)
    plan.notes += plan.tokenizer.notes
    stayed |= plan.tokenizer.retirement.stayed
    retired = set(plan.tokenizer.retirement.retired)
    reason = f"Their rows look untrained, and the model cannot repeat them. {_SPELLED}"
    plan.step("retire", reason, retired - named)
    plan.step("retire", f"These were flagged in review. {_SPELLED}", retired & named)
    for token_id in retired:
        plan.rows.fresh.pop(token_id, None)
    plan.rows.silence |= retired
    plan.step("silence", "A retired token must not be sampled.", retired)

    # A flag asks that the model should not write a token, which holds even if it must read it.
    still_read = {i for i in wanted if stayed.get(i) in _STILL_READ}
    _silence_output(plan, still_read & named, "These are flagged")
    if not plan.rows.tied:  # A glitch is not worth a second matrix.
        _silence_output(plan, still_read - named, "These are glitches")
    plan.named, silenced = named & plan.rows.silence, plan.glitches & plan.rows.silence
    if silenced:
        plan.defaults.append(DefaultChange(GLITCHES, silenced, silenced))
    for why in Stay:
        ids = {token_id for token_id, reason in stayed.items() if reason is why}
        plan.leave(why.value, ids - flagged)
        plan.leave(f"Flagged, but kept in the tokenizer. {why}", ids & flagged)


def plan_scripts(plan: Plan) -> None:
    """Silence the tokens that write the plan's scripts."""
    subject, names = plan.subject, " and ".join(plan.scripts)
    special = np.flatnonzero(subject.vocabulary.is_kind("special")).tolist()
    needed = {*subject.markers, *subject.named, *special}
    found = script_tokens(subject.vocabulary, plan.scripts, needed)
    ids = set(found.ids) - plan.rows.silence - subject.silenced
    plan.leave(f"These hold {names} characters, but are special tokens or markers.", ids & needed)
    if not found.ids:
        plan.notes.append(
            f"No token of this model writes {names} alone, so none is silenced for it."
        )
    if not _silence_output(
        plan, ids - needed, f"These write {names}, whole or by its leading bytes"
    ):
        return
    if found.still_spelled:
        plan.leave(
            f"Of the {found.characters:,} {names} characters, {found.still_spelled:,} can still be "
            "spelled byte by byte, since other scripts need the same bytes."
        )
    if found.others_lost:
        plan.notes.append(
            f"The model can no longer write {counted(found.others_lost, 'other sign')} whose "
            f"leading bytes are those of {names}. None is a letter of another script."
        )
    if "Han" in plan.scripts:
        plan.notes.append("Japanese is written partly in Han, so the model loses its kanji too.")


def _silence_output(plan: Plan, ids: Collection[int], reason: str) -> bool:
    """Silence tokens that the model must still read, which takes an untied head. Say if it can."""
    rows = plan.rows
    if ids and rows.tied:
        head = untied_head_name(plan.subject) if plan.subject.weights else rows.head
        if head is None:
            plan.leave(
                f"{reason}, but they cannot be silenced: the head is the embedding, and "
                "transformers cannot untie this architecture. Ban them with `lmhead export`.",
                ids,
            )
            return False
        rows.tied, rows.head = False, head
        plan.settings[CONFIG] = untied(plan.current(CONFIG))
        added = rows.rows * plan.subject.head.rows.shape[1]
        plan.step(
            "untie",
            "The head gets rows of its own, so that the model still reads what it may not write. "
            f"That adds {added:,} parameters.",
        )
        if "gemma" in (family := plan.subject.chat.config.model_type) or "cohere" in family:
            plan.notes.append(
                f"Engines other than transformers may always tie the head of a {family} model, and "
                "so refuse or ignore the untied one. Try yours before you rely on it."
            )
    rows.silence.update(ids)
    for token_id in ids:
        rows.fresh.pop(token_id, None)
    plan.step("silence", f"{reason}. The model can still read them.", ids)
    return True

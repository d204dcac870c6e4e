"""Plan which tokens are retired, and which rows are silenced."""

from collections.abc import Collection

import numpy as np

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import untied
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.script import script_tokens
from lmhead_tui.features.repair.subject import Subject, ordinary_paragraphs
from lmhead_tui.features.repair.tokenizer.rewrite import rewrite_tokenizer
from lmhead_tui.features.repair.tying import untied_head_name
from lmhead_tui.progress import Progress
from lmhead_tui.wording import counted

_SPELLED = "Their text will be spelled in smaller pieces."


def plan_retirement(
    plan: Plan, flagged: set[int], apart: set[int], merges_only: bool, progress: Progress
) -> None:
    subject, is_padding = plan.subject, plan.subject.vocabulary.is_kind("padding")
    flagged = {i for i in flagged - subject.silenced if not is_padding[i]}
    glitches = subject.unhealthy - apart - plan.rows.non_finite
    stayed = _spared(subject, glitches - flagged) | _protected(subject, glitches | flagged)
    wanted = (glitches | flagged) - stayed.keys()
    plan.tokenizer = rewrite_tokenizer(subject, wanted, plan.special, merges_only, progress)
    retirement = plan.tokenizer.retirement
    stayed |= retirement.stayed
    retired = set(retirement.retired)
    plan.glitches = glitches & wanted
    plan.notes += plan.tokenizer.notes

    verified = np.flatnonzero(subject.model.verified).tolist() if subject.model else []
    proven = (retired - flagged).intersection(verified)
    plan.step("retire", f"The model cannot repeat these glitch tokens. {_SPELLED}", proven)
    likely = retired - flagged - proven
    plan.step("retire", f"These likely glitches were not proven fine. {_SPELLED}", likely)
    plan.step("retire", f"These were flagged in review. {_SPELLED}", retired & flagged)
    for token_id in retired:
        plan.rows.fresh.pop(token_id, None)
    plan.rows.silence |= retired
    plan.step("silence", "A retired token must not be sampled.", retired)

    # A flag asks that the model should not write a token, which holds even if it must read it.
    read_on = (Stay.MERGED_FROM, Stay.TOKENIZER, Stay.IGNORED)
    _silence_output(plan, {i for i in flagged if stayed.get(i) in read_on}, "These are flagged")
    for why in Stay:
        ids = {token_id for token_id, reason in stayed.items() if reason is why}
        plan.leave(why.value, ids - flagged)
        plan.leave(f"Flagged, but kept in the tokenizer. {why}", ids & flagged)


def plan_padding(plan: Plan) -> None:
    subject = plan.subject
    padding = set(np.flatnonzero(subject.vocabulary.is_kind("padding")).tolist()) - subject.silenced
    kept = padding & (subject.markers | subject.named)
    plan.rows.silence |= padding - kept
    plan.step("silence", "A row with no token must not be sampled.", padding - kept)
    plan.leave("Rows with no token, which a config names.", kept)


def plan_scripts(plan: Plan) -> None:
    subject, names = plan.subject, " and ".join(plan.scripts)
    special = np.flatnonzero(subject.vocabulary.is_kind("special")).tolist()
    spared = {*subject.markers, *subject.named, *special}
    found = script_tokens(subject.vocabulary, plan.scripts, spared)
    ids = set(found.ids) - plan.rows.silence - subject.silenced
    plan.leave(f"These hold {names} characters, but are special tokens or markers.", ids & spared)
    if not found.ids:
        plan.notes.append(
            f"No token of this model writes {names} alone, so none is silenced for it."
        )
    if not _silence_output(
        plan, ids - spared, f"These write {names}, whole or by its leading bytes"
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
    """For tokens that the model must still read, which takes a head of its own."""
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


def _protected(subject: Subject, ids: set[int]) -> dict[int, Stay]:
    named = dict.fromkeys(ids & subject.named, Stay.NAMED)
    return named | dict.fromkeys(ids & subject.markers, Stay.MARKER)


def _spared(subject: Subject, glitches: set[int]) -> dict[int, Stay]:
    """The glitches that go only if they are flagged too, or proven."""
    model, encoder = subject.model, subject.origin.tokenizer().encoder
    if not (glitches and model):
        return {}
    unproven = glitches - set(np.flatnonzero(model.verified).tolist())
    stayed = dict.fromkeys(unproven.intersection(model.with_verdict("dismissed")), Stay.DISMISSED)
    added = set(np.flatnonzero(subject.vocabulary.is_kind("special")).tolist())
    if encoder:
        encodings = encoder.encode_batch_fast(ordinary_paragraphs(), add_special_tokens=False)
        used = {token_id for encoding in encodings for token_id in encoding.ids}
        stayed |= dict.fromkeys(unproven & used, Stay.ORDINARY)
        # Some tokenizers add runs of spaces, which are plain text and await no training.
        listed = encoder.get_added_tokens_decoder().items()
        added |= {token_id for token_id, token in listed if token.content.strip(" \t\n▁")}
    return stayed | dict.fromkeys(glitches & added, Stay.ADDED)

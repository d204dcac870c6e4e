"""The base's chat template is gone, or the same chat is written in another way."""

from collections.abc import Iterator

from lmhead_tui.analysis.markers import Chat
from lmhead_tui.checkpoint.chat.faults import readable
from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.chat.turns import Turns
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.distances import is_untrained_copy
from lmhead_tui.features.diagnose.evidence import NotApplicableError
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.restoring import base_template_fix
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.inference.runner import shared_prefix

NAME = "template-changed"
_BEFORE, _AFTER = 20, 80
"""Characters to show around the first difference."""


def check(case: Case) -> Iterator[Problem]:
    if not (base := case.base):
        raise NotApplicableError("No base was given.")
    base.need_settings()
    settings = case.need_settings()
    assert isinstance(base.chat, Chat)
    assert isinstance(case.chat, Chat)
    ollama = case.origin.location.ollama  # Its own template is compared by template-broken.
    if not (before := base.chat.default) or (ollama and ollama.template and not settings.templates):
        return
    if not (now := case.chat.default):
        state = "one that cannot write a chat" if settings.templates else "none"
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The base has a chat template, and this model has {state}. Engines will refuse a "
            "chat, or guess its format.",
            "Copy the template from the training run, or from the base.",
            fix=base_template_fix(case),
            cause="A conversion or an upload left chat_template.jinja behind, or damaged it.",
        )
    elif difference := _difference(before, now):
        # A trained model may follow a new format, which its run shows. An untrained one cannot.
        dropped = {one for one in base.markers if one.id is not None} - set(case.markers)
        is_unlearned = bool(dropped) and is_untrained_copy(case)
        yield Problem(
            NAME,
            Severity.ERROR if is_unlearned else Severity.WARNING,
            "The same chat is written differently than by the base's template."
            + " The weights are still the base's, so the model never learned this." * is_unlearned,
            "Unless the model was trained with the new template, copy the base's.",
            fix=base_template_fix(case) if is_unlearned else None,
            evidence=difference,
            cause="The template, or a token that it uses, was replaced or edited.",
        )


def _difference(*templates: tuple[ChatTemplate, Turns]) -> tuple[str, ...]:
    """Compare the fullest chat of the base's, and one exchange without a system message."""
    (old, turns), (new, _) = templates
    if (old.source, old.named_tokens) == (new.source, new.named_tokens):
        return ()
    with Sandbox() as sandbox:
        for messages in (turns.messages, turns.messages[-2:-1]):
            texts = []
            for template in (old, new):
                try:
                    is_prompt = len(messages) == 1
                    text = template.render(sandbox, messages, add_generation_prompt=is_prompt)
                except TemplateError as error:
                    text = f"an error: {error.fault}"
                texts.append(readable(text))
            if texts[0] != texts[1]:
                at = len(shared_prefix(texts))
                shown = [quote_text(text[max(0, at - _BEFORE) : at + _AFTER]) for text in texts]
                return f"The base: {shown[0]}", f"This model: {shown[1]}"
    return ()


RULE = Rule(NAME, check)

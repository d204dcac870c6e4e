"""The config ties the head, but the stored head differs from the embedding."""

from collections.abc import Iterator

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import untied
from lmhead_tui.checkpoint.roles import head_names
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted

NAME = "tie-mismatch"
# Families that transformers ties when the config does not say.
_TIED_BY_DEFAULT = """bart bert bloom cohere cohere2 distilbert falcon gemma gemma2 gemma3_text gpt2
gpt_bigcode gpt_neo mamba mpt opt roberta smollm3 starcoder2 whisper xlm-roberta"""


def check(case: Case) -> Iterator[Problem]:
    facts, config = case.need_head().facts, case.need_settings().config
    by_default = config.ties_head is None and config.model_type in _TIED_BY_DEFAULT.split()
    # The language model's own section has the last word in a multimodal config.
    stated = config.ties_head and config.get("tie_word_embeddings") is not False
    if not (stated or by_default) or not head_names([facts.tensor]):
        return
    differing = case.matrices.unlike_embedding()
    if differing is None:
        case.need_embedding()
    elif len(differing):
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The config ties the head to the embedding{' by default' * by_default}, but the "
            f"stored head differs from it in {counted(len(differing), 'row')}. Loaders that "
            "obey the config discard the stored head, with whatever it learned.",
            "Set tie_word_embeddings to false in config.json.",
            fix=Fix("unties it."),
        )


def fix(changes: Changes, problem: Problem) -> None:
    changes.settings[CONFIG] = untied(changes.current(CONFIG))
    changes.step(
        "untie", "The config no longer ties the head, so every loader reads the stored one."
    )


RULE = Rule(NAME, check, fix)

"""The config ties the head, but the stored head differs from the embedding."""

from collections.abc import Iterator

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import untied
from lmhead_tui.checkpoint.roles import head_names
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.fit import BadConfigError, transformers_config
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted

NAME = "tie-mismatch"


def check(case: Case) -> Iterator[Problem]:
    facts, config = case.need_head().facts, case.need_settings().config
    by_default = config.ties_head is None and bool(config.model_type)
    if not (config.ties_head or by_default) or not head_names([facts.tensor]):
        return
    differing = case.matrices.unlike_embedding()
    if differing is None:
        case.need_embedding()
    elif len(differing) and (not by_default or _ties_by_default(case)):
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The config ties the head to the embedding{' by default' * by_default}, but the "
            f"stored head differs from it in {counted(len(differing), 'row')}. transformers 4, "
            "SGLang and MLX then discard the stored head, with whatever it learned, while recent "
            "versions of transformers and vLLM keep it.",
            "Set tie_word_embeddings to false in config.json.",
            fix=Fix("unties it."),
            cause="The head or the embedding was trained or merged apart from the other.",
        )


def _ties_by_default(case: Case) -> bool:
    case.need_thorough()
    try:
        return bool(getattr(transformers_config(case), "tie_word_embeddings", False))
    except BadConfigError as error:
        raise CannotCheckError("The config cannot be read.") from error


def fix(changes: Changes, problem: Problem) -> None:
    changes.settings[CONFIG] = untied(changes.current(CONFIG))
    changes.step(
        "untie", "The config no longer ties the head, so every loader reads the stored one."
    )


RULE = Rule(NAME, check, fix)

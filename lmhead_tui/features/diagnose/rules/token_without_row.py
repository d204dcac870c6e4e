"""The tokenizer can produce an id past the embedding."""

from collections.abc import Iterator

from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "token-without-row"
# BART's summariser and the text-only Gemma 3 dropped these rows, since their task never needs them.
_FOR_OTHER_TASKS = {"<mask>", "[MASK]", "<image_soft_token>"}


def check(case: Case) -> Iterator[Problem]:
    if not (ids := case.ids_without_row):
        return
    spare = _FOR_OTHER_TASKS - {one.text for one in case.markers}
    is_spare = all(case.piece(one) in spare for one in ids)
    yield Problem(
        NAME,
        Severity.WARNING if is_spare else Severity.ERROR,
        f"The embedding has {case.input_rows:,} rows, and none for {case.names(ids)}. Any text "
        f"that holds {'this token' if len(ids) == 1 else 'one of these'} crashes the model.",
        "Call resize_token_embeddings and save the model again. If this is not the model's own "
        "tokenizer, use that one.",
        tuple(ids),
        Fix("adds the rows.", tuple(ids)),
    )


def fix(changes: Changes, problem: Problem) -> None:
    from lmhead_tui.features.prune.configs import resized  # It imports tokenizers, which is slow.

    rows, old = changes.rows, changes.rows.rows
    rows.rows = max(old, max(problem.ids) + 1)
    rows.fresh |= dict.fromkeys(problem.ids)
    rows.silence |= set(range(old, rows.rows)) - {*problem.ids}
    config = resized(changes.current(CONFIG), old, rows.rows)
    if Config(config).vocab_size != rows.rows:
        (config.get("text_config") or config)["vocab_size"] = rows.rows
    changes.settings[CONFIG] = config
    reason = f"The embedding and the head grow to {rows.rows:,} rows, one for each token."
    changes.step("add-rows", reason, problem.ids)


RULE = Rule(NAME, check, fix)

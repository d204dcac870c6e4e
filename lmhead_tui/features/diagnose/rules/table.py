"""Every rule, gravest first."""

from collections.abc import Iterable

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.rules import (
    chat_unreadable,
    dead_script,
    double_bos,
    duplicate_token,
    empty_mask,
    generation_broken,
    gibberish,
    ids_moved,
    ids_past_rows,
    marker_not_special,
    missing_head,
    never_stops,
    no_stop_token,
    non_finite,
    pad_is_eos,
    padding_rows,
    random_head,
    rows_without_tokens,
    size_mismatch,
    stop_not_in_data,
    stop_token_mismatch,
    template_broken,
    template_changed,
    tie_mismatch,
    token_not_written,
    token_without_row,
    tokenizer_broken,
    tokenizer_changed,
    untrained_added,
    untrained_in_data,
    untrained_marker,
    weights_changed,
    weights_incomplete,
    weights_mismatch,
)

DATA_RULES = tuple(
    module.RULE
    for module in (
        stop_not_in_data,
        empty_mask,
        ids_past_rows,
        double_bos,
        untrained_in_data,
        token_not_written,
    )
)
"""These rules apply only where training data is given."""
RULES: dict[str, Rule] = {
    module.RULE.name: module.RULE
    for module in (
        weights_incomplete,
        weights_mismatch,
        missing_head,
        non_finite,
        random_head,
        size_mismatch,
        tie_mismatch,
        tokenizer_broken,
        token_without_row,
        rows_without_tokens,
        duplicate_token,
        ids_moved,
        tokenizer_changed,
        template_broken,
        template_changed,
        weights_changed,
        gibberish,
        never_stops,
        generation_broken,
        stop_token_mismatch,
        marker_not_special,
        untrained_marker,
        untrained_added,
        chat_unreadable,
        no_stop_token,
        padding_rows,
        dead_script,
        pad_is_eos,
    )
}
RULE_NAMES = tuple(RULES)
"""The rules that apply without data."""
RULES |= {rule.name: rule for rule in DATA_RULES}


def checked_rules(typed: Iterable[str]) -> tuple[str, ...]:
    """Rule names as a user gave them, perhaps with commas. An unknown one is refused."""
    names = (name for text in typed for name in text.replace(",", " ").split())
    return tuple(dict.fromkeys(map(checked_rule, names)))


def checked_rule(typed: str) -> str:
    if (name := typed.strip().lower().replace("_", "-")) not in RULES:
        raise LmheadError(f"There is no rule {typed}. The rules are: {', '.join(sorted(RULES))}.")
    return name

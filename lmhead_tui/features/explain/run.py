"""From a prompt to its explanation. torch and scipy are loaded only once there is work to do."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.explain.result import (
    DEFAULT_PARTS,
    DEFAULT_TOKENS,
    SPLITS,
    Explanation,
    SplitBy,
)
from lmhead_tui.features.logits.contexts import Prompter, check_prompt
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.topics.result import NO_TOPICS
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.features.explain.explainer import Explainer
    from lmhead_tui.features.explain.splits import ByTopic, ByVector

MOST_TOKENS = 1000
_TRAILING_SPACE = (
    "The prompt ends in a space. Most tokens begin with theirs, so the model may expect a number "
    "or part of a word."
)


def explain_prompt(
    model: AuditState,
    prompt: str,
    ids: Sequence[int] = (),
    *,
    n: int = DEFAULT_TOKENS,
    limit: int = DEFAULT_PARTS,
    by: SplitBy = "topic",
    reveal: bool = False,
    progress: Progress = silent,
) -> Explanation:
    """Explain the tokens `ids`, or else the `n` likeliest, as the next token after the prompt.

    Each has its `limit` largest parts, and 0 is all.
    """
    check_request(prompt, n, limit, by)
    if len(ids := model.checked_ids(ids)) > MOST_TOKENS:
        raise LmheadError(f"At most {MOST_TOKENS:,} tokens are explained at once. Name fewer.")
    explainer = read_prompt(Prompter(model), prompt, None, progress)
    splitter = load_splitter(model, by, progress)
    notes = [_TRAILING_SPACE] * prompt.endswith(" ")
    if by == "topic" and not len(find_topics(model)):
        notes.append(f"{NO_TOPICS} Split by vector instead.")
    is_hidden = partial(model.is_hidden, reveal=reveal)
    chosen, tokens = ids or explainer.likeliest(-1, n), []
    for done, token_id in enumerate(chosen):
        progress("Splitting the logits", done, len(chosen))
        tokens.append(explainer.explain(-1, token_id, splitter, limit, is_hidden))
    return Explanation(model.name, by, notes, tokens)


def check_request(prompt: str, n: int, limit: int, by: str) -> None:
    """Refuse a bad request. This is quick, so call it before the model is opened."""
    check_prompt(prompt)
    if not 1 <= n <= MOST_TOKENS:
        raise LmheadError(f"The number of next tokens is {n:,}. Give 1 to {MOST_TOKENS:,}.")
    if limit < 0:
        raise LmheadError("The number of parts cannot be negative. Give 0 for all.")
    if by not in SPLITS:
        raise LmheadError(f"A logit is split by one of: {', '.join(SPLITS)}.")


def read_prompt(
    prompter: Prompter, prompt: str, protocol: SamplingPlan | None, progress: Progress
) -> "Explainer":
    """Run the model on a prompt. With no `protocol`, only its last position can be explained."""
    model, reader = prompter.model, prompter.reader(progress)
    from lmhead_tui.features.explain.capture import capture_states
    from lmhead_tui.features.explain.explainer import Explainer

    window = reader.last_tokens(prompt, protocol) if protocol else reader.whole(prompt)
    head = model.origin.head(progress)
    progress("Running the model", 0, 0)
    return Explainer(model, capture_states(reader.runner, window, head))


def load_splitter(model: AuditState, by: SplitBy, progress: Progress) -> "ByTopic | ByVector":
    """Return the splitter for `by`, and first find the topics if they are not cached."""
    from lmhead_tui.features.explain.splits import ByTopic, ByVector

    return ByTopic(model, find_topics(model, progress)) if by == "topic" else ByVector(model)

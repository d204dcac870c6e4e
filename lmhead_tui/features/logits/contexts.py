"""The single contexts of a text or a prompt, with their tokens."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.measures import NO_TOKEN, ContextFit, Measures
from lmhead_tui.features.logits.sampling_plan import Cutoffs, SamplingPlan
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.features.logits.prompt_reader import PromptReader


@dataclass(frozen=True)
class PredictedToken(Token):
    probability: float


@dataclass(frozen=True)
class TrueNextToken(PredictedToken):
    """The token that really came next."""

    nll: float
    rank: int
    """The likeliest token has rank 1."""


@dataclass(frozen=True)
class LogitContext:
    """The prediction at one position. Each field is a key of the command line's JSON."""

    index: int
    file: str
    offset: int
    """Where the next token starts, in characters."""
    token: Token
    """This is the last token that the model read."""
    next: TrueNextToken | None
    """This is the token that really came next, or None at a prompt's end."""
    entropy: float
    fits: list[ContextFit]
    top: list[PredictedToken]


@dataclass(frozen=True, eq=False)
class Contexts:
    """All the contexts of a run. They are read from the cache a page at a time."""

    model: AuditState
    count: int
    cutoffs: Cutoffs
    files: Sequence[str]
    locate: Callable[[int], tuple[Measures, int]]
    """A context's page, and its row there."""

    def at(self, index: int, reveal: bool = False) -> LogitContext:
        """Describe the context with this index."""
        if not 0 <= index < self.count:
            raise LmheadError(f"There is no context {index}. Give 0 to {self.count - 1}.")
        page, row = self.locate(index)

        def fields(token_id: int) -> dict[str, Any]:
            return vars(self.model.token(token_id, reveal))

        last, following = page.ids[row, -2:].tolist()
        nll, rank, outcome = float(page.nll[row]), int(page.ranks[row]), None
        if following != NO_TOKEN:
            outcome = TrueNextToken(
                **fields(following), probability=math.exp(-nll), nll=nll, rank=rank
            )
        fits = zip(self.cutoffs.ks, page.fits[row].tolist(), strict=True)
        top = zip(page.top_ids[row].tolist(), page.top_probabilities[row].tolist(), strict=True)
        return LogitContext(
            index=index,
            file=self.files[page.texts[row]],
            offset=int(page.offsets[row]),
            token=self.model.token(last, reveal),
            next=outcome,
            entropy=float(page.entropy[row]),
            fits=[ContextFit(k, *figures) for k, figures in fits],
            top=[PredictedToken(**fields(token_id), probability=p) for token_id, p in top],
        )

    def every(self, reveal: bool = False) -> Iterator[LogitContext]:
        """Yield each context in order."""
        return (self.at(index, reveal) for index in range(self.count))

    def pages(self) -> Iterator[Measures]:
        """Yield the contexts' measures, a page at a time."""
        start = 0
        while start < self.count:
            yield (page := self.locate(start)[0])
            start += len(page)


class Prompter:
    """Reads prompts. The model is loaded for the first, and kept for the rest."""

    def __init__(self, model: AuditState, random_init: bool = False) -> None:
        self.model, self.random_init = model, random_init
        self._reader: PromptReader | None = None

    def read(self, prompt: str, protocol: SamplingPlan, progress: Progress = silent) -> Contexts:
        """Give a context for each of the prompt's last tokens, up to the context length."""
        check_prompt(prompt)
        cutoffs, reader = protocol.cutoffs(self.model.rows), self.reader(progress)
        progress("Running the model", 0, 0)
        page = reader.measure(prompt, protocol)
        return Contexts(self.model, len(page), cutoffs, ["prompt"], lambda row: (page, row))

    def reader(self, progress: Progress) -> "PromptReader":
        """Return the reader, and load the model for it on the first call."""
        if self._reader is None:
            model = self.model
            model.origin.require_weights()
            progress("Loading torch", 0, 0)
            from lmhead_tui.features.logits.prompt_reader import PromptReader

            self._reader = PromptReader(
                model.origin, model.rows, model.device, self.random_init, progress
            )
        return self._reader


def check_prompt(prompt: str) -> None:
    if not prompt:
        raise LmheadError("The prompt is empty. Type some text.")
    try:
        prompt.encode()
    except UnicodeEncodeError:
        raise LmheadError("The prompt is not valid UTF-8. Give it in that encoding.") from None

"""Have a loaded model read typed prompts."""

import numpy as np

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.logits.batch_statistics import measure
from lmhead_tui.features.logits.forward import check_head, text_encoder, token_limit, window_logits
from lmhead_tui.features.logits.measures import NO_TOKEN, Measures
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.windows import Tokens, Window
from lmhead_tui.inference.local import within_memory
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.progress import Progress

MOST_PROMPT_TOKENS = 8192


class PromptReader:
    """Keeps the model loaded from one prompt to the next."""

    def __init__(
        self, origin: Origin, vocab_size: int, device: str, random_init: bool, progress: Progress
    ) -> None:
        self.runner = open_local_runner(origin, device, untrained=random_init, progress=progress)
        check_head(self.runner, vocab_size)
        self._encoder, self._limit = text_encoder(origin, progress), token_limit(self.runner)

    @within_memory()
    def measure(self, prompt: str, protocol: SamplingPlan) -> Measures:
        """Run the model on the prompt, and measure the logits at each position."""
        ((batch, logits),) = window_logits(self.runner, [self.last_tokens(prompt, protocol)])
        cutoffs = protocol.cutoffs(self.runner.logit_count)
        return measure(logits, batch, cutoffs, protocol.temperature)[0]

    def last_tokens(self, prompt: str, protocol: SamplingPlan) -> Window:
        """Return a window on the prompt's last tokens that measures every position."""
        length, _ = protocol.window(self._limit)
        tokens = self._encode(prompt)[-length - 1 :]
        return Window(0, tokens, len(tokens) - 1)

    def whole(self, prompt: str) -> Window:
        """Return a window on the whole prompt that measures only its last position."""
        tokens = self._encode(prompt)
        if len(tokens) - 1 > (most := min(self._limit, MOST_PROMPT_TOKENS)):
            raise LmheadError(
                f"The prompt has {len(tokens) - 1:,} tokens, and at most {most:,} can be read. "
                "Give a shorter one."
            )
        return Window(0, tokens, 1)

    def _encode(self, prompt: str) -> Tokens:
        encoding = self._encoder.encode(prompt, add_special_tokens=False)
        if not encoding.ids:
            raise LmheadError("The prompt has no tokens. Type some text.")
        starts = [start for start, _ in encoding.offsets]
        return np.c_[[*encoding.ids, NO_TOKEN], [*starts, len(prompt)]]

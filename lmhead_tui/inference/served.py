"""Run a model that a server holds.

vLLM echoes the probability of every token of a prompt. llama.cpp does not, but lists the likeliest
next tokens by id.
"""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from lmhead_tui.cache.slots import cache_key
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.runner import RUNNING, Ids, LogProbs, Reply, Runner
from lmhead_tui.inference.server import Server
from lmhead_tui.progress import Progress, silent

_AT_ONCE = 16
_LISTED = 128  # Over 100, so that a token which is not listed has a probability under 0.01.

Question = Callable[[Ids, Ids], tuple[list[float], dict[int, str]]]
"""From a prompt and a continuation: its log-probabilities, and how the server spelled some ids."""
Result = TypeVar("Result")


class ServedRunner(Runner):
    def __init__(
        self, server: Server, card: Mapping[str, Any], framing: Framing, stop_ids: Ids
    ) -> None:
        super().__init__(framing)
        self._server, self.stop_ids = server, tuple(stop_ids)
        self._model, details = card["id"], card.get("meta") or {}
        self.name = cache_key(server.address, self._model, card.get("root"), details.get("size"))
        self.rows = details.get("n_vocab") or sys.maxsize
        self.context = (card.get("max_model_len") or details.get("n_ctx") or sys.maxsize) - 2
        self._question: Question | None = None

    def log_probs(
        self, prompts: Sequence[Ids], continuations: Sequence[Ids], progress: Progress = silent
    ) -> list[LogProbs]:
        """Give the log-probability of each token of each continuation, after its prompt.

        From llama.cpp, a token outside the 128 likeliest gets the last of those, an upper bound.
        """
        if not prompts:
            return []
        self.check_ids([*prompts, *continuations])
        try:
            self._question = self._question or self._choose_question(prompts[0], continuations[0])
            answers = _each(self._question, zip(prompts, continuations, strict=True), progress)
            return [np.array(logs, np.float32) for logs, _ in answers]
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise self._server.unfit("gives no probabilities for a prompt of token ids") from error

    def generate(
        self,
        prompts: Sequence[Ids],
        most: int,
        suppress: Collection[int] = (),
        *,
        own_settings: bool = False,
        progress: Progress = silent,
    ) -> list[Reply]:
        """Continue each prompt greedily. The server always applies its own stops."""
        ends, most = self._with_room(prompts, most)
        banned = {"logit_bias": dict.fromkeys(suppress, -100)} if suppress else {}

        def reply(prompt: Ids) -> Reply:
            choice = self._complete(prompt, max_tokens=most, **banned)
            return Reply(self.encode(choice["text"]), choice["finish_reason"] == "stop")

        try:
            return _each(reply, zip(ends), progress)
        except (LookupError, TypeError) as error:
            raise self._server.unfit("does not continue a prompt of token ids") from error

    def _choose_question(self, prompt: Ids, continuation: Ids) -> Question:
        question: Question = self._listed
        with suppress(LmheadError, LookupError, TypeError):
            self._echoed(prompt, continuation[:1])
            question = self._echoed
        self._check_spellings(question(prompt, continuation[:1])[1])
        return question

    def _echoed(self, prompt: Ids, continuation: Ids) -> tuple[list[float], dict[int, str]]:
        logs = self._complete([*prompt, *continuation], echo=True, logprobs=1)["logprobs"]
        own = [float(logs["token_logprobs"][len(prompt) + at]) for at in range(len(continuation))]
        return own, dict(zip(prompt, logs["tokens"], strict=False))

    def _listed(self, prompt: Ids, continuation: Ids) -> tuple[list[float], dict[int, str]]:
        # llama.cpp fails, or gives no probabilities, when the token that it picks is part of a
        # character. So it is made to pick a letter. What it reports comes before the bias.
        # vLLM needs no bias, and refuses one under speculative decoding.
        bias, own, listed = dict.fromkeys(self.encode("a")[-1:], 100), [], []
        for at, token in enumerate(continuation):
            choice = self._complete(
                [*prompt, *continuation[:at]], logprobs=_LISTED, logit_bias=bias
            )
            listed = choice["logprobs"]["content"][0]["top_logprobs"]
            logs = {one["id"]: float(one["logprob"]) for one in listed}
            bound = min(logs.values())
            if token not in logs and len(logs) < _LISTED and bound > -math.log(_LISTED):
                raise self._server.unfit(f"lists {len(listed)} likely tokens, too few to judge by")
            own.append(logs.get(token, bound))
        return own, {one["id"]: one["token"] for one in listed}

    def _complete(self, prompt: Ids, **options: object) -> Any:
        body = {"model": self._model, "prompt": list(prompt), "max_tokens": 1, "temperature": 0}
        return self._server.request("completions", body | options)["choices"][0]

    def _check_spellings(self, spellings: dict[int, str]) -> None:
        """Raise if the server spells ids otherwise than this model's tokenizer does.

        Any model repeats a run of ids, so verifying would not reveal that it is the wrong one.
        """
        agreed = [
            str(spelled).endswith(word)
            for token_id, spelled in spellings.items()
            if (word := self.decode([token_id]).strip()).isalnum()
            and spelled != f"token_id:{token_id}"
        ]
        if 2 * sum(agreed) < len(agreed):
            raise LmheadError(
                f"{self._server.address} serves {self._model}, whose tokens are not this model's. "
                "Give the model that the server runs."
            )


def _each(
    request: Callable[..., Result], arguments: Iterable[tuple[Ids, ...]], progress: Progress
) -> list[Result]:
    """Send a few requests at a time, so that a failure or Esc ends the work soon."""
    waiting, results = list(arguments), list[Result]()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for start in range(0, len(waiting), _AT_ONCE):
            progress(RUNNING, start, len(waiting))
            results += pool.map(lambda one: request(*one), waiting[start : start + _AT_ONCE])
    return results

"""Answer prompts with a model that a server runs.

vLLM echoes the probability of every token of a prompt. llama.cpp does not, but lists the likeliest
next tokens by id.
"""

import math
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from lmhead_tui.analysis.repeats import GLITCH_BELOW, Probabilities
from lmhead_tui.cache.slots import cache_key
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.prompts import Ids, Prompt
from lmhead_tui.features.verify.server import Server
from lmhead_tui.vocabulary.table import Vocabulary

_AT_ONCE = 16
_LISTED = 128  # Over 1 / GLITCH_BELOW, so a token that is not listed is under the cut.

Question = Callable[[list[int], int], tuple[float, dict[int, str]]]
"""From a prompt and a token: its probability, and how the server spelled some ids."""


class ServedRunner:
    def __init__(self, server: Server, model: str, vocabulary: Vocabulary) -> None:
        self._server, self._vocabulary = server, vocabulary
        card = server.model_card(model)
        self._model, details = card["id"], card.get("meta") or {}
        self.name = cache_key(server.address, self._model, card.get("root"), details.get("size"))
        """Tells this server's stored answers from any other's."""
        self.readable: int = details.get("n_vocab") or sys.maxsize
        self.context: int = (card.get("max_model_len") or details.get("n_ctx") or sys.maxsize) - 2
        self._question: Question | None = None

    def ask(self, prompt: Prompt, ids: Ids) -> Probabilities:
        tokens = ids[:_AT_ONCE].tolist()
        prompts = [[*prompt.prefix, *suffix] for suffix in prompt.suffixes(ids[:_AT_ONCE]).tolist()]
        try:
            self._question = self._question or self._choose_question(prompts[0], tokens[0])
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                answers = list(pool.map(self._question, prompts, tokens))
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise self._server.unfit("gives no probabilities for a prompt of token ids") from error
        return np.array([probability for probability, _ in answers], np.float32)

    def _choose_question(self, prompt: list[int], token: int) -> Question:
        question: Question = self._listed
        with suppress(LmheadError, LookupError, TypeError):
            self._echoed(prompt, token)
            question = self._echoed
        self._check_spellings(question(prompt, token)[1])
        return question

    def _echoed(self, prompt: list[int], token: int) -> tuple[float, dict[int, str]]:
        logs = self._complete([*prompt, token], echo=True, logprobs=1)
        spellings = dict(zip(prompt, logs["tokens"], strict=False))
        return math.exp(logs["token_logprobs"][len(prompt)]), spellings

    def _listed(self, prompt: list[int], token: int) -> tuple[float, dict[int, str]]:
        """A token that is not listed gets the last listed probability, as an upper bound."""
        # llama.cpp fails, or gives no probabilities, when the token that it picks is part of a
        # character. So it is made to pick a letter. What it reports comes before the bias.
        # vLLM needs no bias, and refuses one under speculative decoding.
        bias = dict.fromkeys(self._vocabulary.ids_by_bytes.get(b"a", [])[-1:], 100)
        logs = self._complete(prompt, logprobs=_LISTED, logit_bias=bias)
        listed = logs["content"][0]["top_logprobs"]
        probabilities = {one["id"]: math.exp(one["logprob"]) for one in listed}
        bound = min(probabilities.values())
        if token not in probabilities and bound >= GLITCH_BELOW:
            raise self._server.unfit(f"lists {len(listed)} likely tokens, too few to judge by")
        return probabilities.get(token, bound), {one["id"]: one["token"] for one in listed}

    def _complete(self, prompt: list[int], **options: object) -> Any:
        body = {"model": self._model, "prompt": prompt, "max_tokens": 1, "temperature": 0}
        return self._server.request("completions", body | options)["choices"][0]["logprobs"]

    def _check_spellings(self, spellings: dict[int, str]) -> None:
        """Any model repeats a run of ids, so ordinary tokens would not show a wrong one up."""
        agreed = [
            str(spelled).endswith(word.decode())
            for token_id, spelled in spellings.items()
            if token_id in range(len(self._vocabulary))
            and (word := self._vocabulary.bytes_of(token_id).strip()).isalnum()
            and spelled != f"token_id:{token_id}"
        ]
        if 2 * sum(agreed) < len(agreed):
            raise LmheadError(
                f"{self._server.address} serves {self._model}, whose tokens are not this model's. "
                "Give the model that the server runs."
            )


@contextmanager
def connect(endpoint: str, model: str, vocabulary: Vocabulary) -> Iterator[ServedRunner]:
    with closing(Server(endpoint)) as server:
        yield ServedRunner(server, model, vocabulary)

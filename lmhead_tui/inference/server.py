"""Requests to an OpenAI-style server, and what to tell the user when one fails."""

import os
import time
from pathlib import PurePosixPath
from typing import Any
from weakref import finalize

import httpx2

from lmhead_tui.errors import LmheadError

_KEY_VARIABLE = "LMHEAD_API_KEY"  # Not OPENAI_API_KEY, which would then reach any server named.
_TIMEOUT = httpx2.Timeout(300, connect=10)
_BUSY = (429, 502, 503, 504)
_PAUSES = (0.5, 2, 5)
_EXAMPLE = "such as http://localhost:8000/v1"


class Server:
    def __init__(self, endpoint: str) -> None:
        typed = endpoint.strip()
        try:
            url = httpx2.URL(typed if "://" in typed else f"http://{typed}")
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise LmheadError(f"--endpoint takes the URL of a server, {_EXAMPLE}.")
        path = url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat") or "/v1"
        base = url.copy_with(path=path, query=None, fragment=None)
        self.address = str(base.copy_with(username="", password=""))
        self._named: str | None = url.params.get("model")
        key = os.environ.get(_KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise LmheadError(f"{_KEY_VARIABLE} holds a character that no key has. Set it again.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx2.Client(base_url=base, headers=headers, timeout=_TIMEOUT)
        finalize(self, self._client.close)

    def model_card(self, name: str, is_adapter: bool) -> dict[str, Any]:
        """Find the served model that the URL names, or the one called `name`, or the only one.

        An adapter must be found by name, since a server's only model may be the adapter's base.
        """
        try:
            cards = {str(card["id"]): card for card in self.request("models")["data"]}
        except (KeyError, TypeError) as error:
            raise self.unfit("lists no models") from error
        own = PurePosixPath(name).name.casefold()
        alike = [key for key in cards if PurePosixPath(key).name.casefold() == own]
        options = [self._named] if self._named else alike or ([] if is_adapter else list(cards))
        if len(options) != 1 or options[0] not in cards:
            raise LmheadError(
                f"{self.address} serves: {', '.join(cards) or 'no model'}. "
                f"Name one, as in --endpoint '{self.address}?model=NAME'."
            )
        return dict(cards[options[0]])

    def request(self, path: str, body: object = None) -> Any:
        """POST the body, or GET without one, and return the JSON. A busy server is tried again."""
        response = self._send(path, body)
        for pause in _PAUSES:
            if response.status_code in _BUSY:
                time.sleep(pause)
                response = self._send(path, body)
        if not response.is_success:
            raise self._explain(response, path)
        try:
            return response.json()
        except ValueError as error:
            raise self.unfit("does not answer in JSON") from error

    def unfit(self, fault: str) -> LmheadError:
        """Make the error for a server that cannot be used. `fault` follows its address."""
        return LmheadError(
            f"{self.address} {fault}. Give the URL of a vLLM or llama.cpp server, {_EXAMPLE}."
        )

    def _send(self, path: str, body: object) -> httpx2.Response:
        try:
            return self._client.request("POST" if body else "GET", path, json=body)
        except httpx2.HTTPError as error:
            raise LmheadError(
                f"Cannot reach {self.address} ({error or type(error).__name__}). Check that the "
                "server is running, and run this again: the answers so far are stored."
            ) from error

    def _explain(self, response: httpx2.Response, path: str) -> LmheadError:
        status = response.status_code
        if status in (401, 403):
            return LmheadError(f"{self.address} needs a valid API key. Set it in {_KEY_VARIABLE}.")
        if status in (400, 422):
            return LmheadError(
                f"{self.address} refused a request ({response.text[:200].strip()}). Check that it "
                "serves this model, and takes prompts of token ids."
            )
        if status in _BUSY or status >= 500:  # Its message may quote a token.
            return LmheadError(
                f"{self.address} is busy or has failed (status {status}). See its log, and run "
                "this again: the answers so far are stored."
            )
        return self.unfit(f"answers status {status} for /{path}")

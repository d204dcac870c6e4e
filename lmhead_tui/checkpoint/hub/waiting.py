"""Wait as long as the Hub asks when it limits requests."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.progress import Progress

MAX_WAIT_SECONDS = 900
"""The longest total wait for one request. The Hub counts requests in five-minute windows."""

Result = TypeVar("Result")


class RateLimitedError(UnreachableError):
    def __init__(self, repo: str, seconds: int) -> None:
        super().__init__(
            f"The Hub is limiting requests for {repo} (status 429), and asks for a wait of "
            f"{seconds:,} s. Try again then, or log in with `hf auth login` for a higher limit."
        )
        self.seconds = seconds


def asked_wait(headers: Mapping[str, str]) -> int | None:
    """The seconds in a Retry-After or RateLimit header, and at least one."""
    told = headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        return max(1, math.ceil(float(told)))
    with suppress(ValueError):
        return max(1, math.ceil(parsedate_to_datetime(told).timestamp() - time.time()))
    limit = parse_ratelimit_headers(headers)
    return max(1, limit.reset_in_seconds) if limit else None


def within_rate_limit(request: Callable[[], Result], progress: Progress) -> Result:
    """Repeat `request` after each wait that it is told of."""
    waited = 0
    while True:
        try:
            return request()
        except RateLimitedError as error:
            if (waited := waited + error.seconds) > MAX_WAIT_SECONDS:
                raise
            for second in range(error.seconds):  # Each report is also a chance to cancel.
                progress(
                    f"Waiting {error.seconds} s for the Hub's rate limit", second, error.seconds
                )
                time.sleep(1)

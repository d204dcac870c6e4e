"""Requests to the Hub, and what to tell the user when one fails."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    HfApi,
    constants,
    errors,
    get_hf_file_metadata,
    get_token,
    hf_hub_download,
    hf_hub_url,
)
from huggingface_hub.utils.tqdm import tqdm

from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.hub.waiting import RateLimitedError, asked_wait, within_rate_limit
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress


@dataclass(frozen=True)
class Commit:
    repo: str
    """The id under which the Hub keeps the repo: `gpt2` is `openai-community/gpt2`."""
    sha: str
    files: list[str]


def ask_commit(repo: str, revision: str, progress: Progress) -> Commit:
    """Ask the Hub which commit a revision stands for, and which files it has."""
    return within_rate_limit(lambda: _ask_commit(repo, revision), progress)


def _ask_commit(repo: str, revision: str) -> Commit:
    with explaining(repo, revision):
        info = HfApi().model_info(
            repo, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
        )
    if not info.sha or not info.sha.isalnum():
        raise LmheadError(f"{constants.ENDPOINT} named no commit for {repo}. Check HF_ENDPOINT.")
    return Commit(info.id or repo, info.sha, [file.rfilename for file in info.siblings or ()])


def download_file(repo: str, commit: str, name: str, progress: Progress) -> Path:
    """A whole file, put in Hugging Face's cache, where transformers finds it too."""

    class Reporter(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **{**kwargs, "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(f"Downloading {name}", int(self.n), int(self.total or 0))

    def download() -> Path:
        progress(f"Downloading {name}", 0, 0)
        _raise_if_rate_limited(repo, commit, name)
        with explaining(repo, commit):
            return Path(hf_hub_download(repo, name, revision=commit, tqdm_class=Reporter))

    return within_rate_limit(download, progress)


def _raise_if_rate_limited(repo: str, commit: str, name: str) -> None:
    """Raise on a rate limit, which the library would wait out unseen and with no way to cancel."""
    try:
        with explaining(repo, commit):
            get_hf_file_metadata(hf_hub_url(repo, name, revision=commit))
    except RateLimitedError:
        raise
    except LmheadError:
        return  # The download retries, and reports, any other fault.


@contextmanager
def explaining(repo: str, revision: str) -> Iterator[None]:
    """Turn the client's errors into ones that name the cause and the remedy."""
    try:
        httpx2.URL(constants.ENDPOINT)  # Refuses an HF_ENDPOINT that is no URL.
        yield
    except errors.LocalEntryNotFoundError as error:  # It wraps whatever stopped the request.
        raise _explain(error.__cause__ or error, repo, revision) from error
    except (errors.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:  # type: ignore[attr-defined]
        raise _explain(error, repo, revision) from error


def _explain(error: BaseException, repo: str, revision: str) -> LmheadError:
    log_in = "run `hf auth login` or set HF_TOKEN"
    match error:
        case errors.GatedRepoError():  # A kind of RepositoryNotFoundError, so it comes first.
            return LmheadError(
                f"{repo} is gated. Accept its terms at {constants.ENDPOINT}/{repo}, then {log_in}."
            )
        case errors.RevisionNotFoundError():
            return LmheadError(
                f"{repo} has no revision {revision}. Give a branch, tag or commit after the @."
            )
        case errors.RepositoryNotFoundError() if get_token():
            return LmheadError(
                f"{repo} was not found on the Hub, or on this disk. Check the spelling; if it "
                "is private, use a token of an account that may read it."
            )
        case errors.RepositoryNotFoundError():  # The Hub tells strangers no more than this.
            return LmheadError(
                f"{repo} was not found on the Hub, or on this disk. Check the spelling; if it "
                f"is private, {log_in}."
            )
        case errors.HfHubHTTPError():
            if error.response.status_code == 429 and (wait := asked_wait(error.response.headers)):
                return RateLimitedError(repo, wait)
            return _explain_status(error.response.status_code, repo, log_in)
        case errors.OfflineModeIsEnabled():
            return UnreachableError(
                f"What is needed of {repo} is not cached, and offline mode is on. "
                "Unset HF_HUB_OFFLINE, or give a local folder."
            )
        case errors.HFValidationError():
            return LmheadError(f"{repo} is not a file, a folder or a Hub id such as owner/name.")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EACCES | errno.EROFS):
            return LmheadError(
                f"Cannot write to {constants.HF_HUB_CACHE}: {error.strerror}. Free some space, "
                "or set HF_HOME to a folder that you can write to."
            )
    return UnreachableError(
        f"Cannot reach {constants.ENDPOINT} for {repo} ({error or type(error).__name__}). "
        "Check the network and run it again, or give a local folder."
    )


def _explain_status(status: int, repo: str, log_in: str) -> LmheadError:
    if status == 401:
        return LmheadError(f"The Hub rejected your token for {repo}. To renew it, {log_in}.")
    if status == 403:
        return LmheadError(
            f"The Hub refused access to {repo} (403). Check the spelling; if it is private, "
            f"{log_in}, with a token that may read it."
        )
    if status in (408, 429) or status >= 500:
        return UnreachableError(f"The Hub is busy or down (status {status}). Try {repo} later.")
    return LmheadError(
        f"The Hub answered status {status} for {repo}. Check the name, or try --refresh."
    )

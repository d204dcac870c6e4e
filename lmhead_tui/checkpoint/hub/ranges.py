"""Download a range of a Hub file's bytes, once, resuming wherever a transfer broke."""

import os
import re
import shutil
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from lmhead_tui.cache.slots import locked
from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.hub.client import explaining
from lmhead_tui.checkpoint.hub.waiting import RateLimitedError, within_rate_limit
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

RETRY_WAITS = (0.5, 1.0, 2.0, 4.0)
"""Seconds before each further try. Any byte received starts the count again."""

_REMEDY = "Free some space, or set LMHEAD_CACHE_DIR to a folder that you can write to."


class RangesIgnoredError(Exception):
    """The server sends whole files only."""


@dataclass(frozen=True)
class RemoteFile:
    repo: str
    commit: str
    name: str


def remote_size(file: RemoteFile, progress: Progress) -> int:
    """Ask the Hub for a file's size, and try again a few times if it cannot be reached."""

    def ask() -> int:
        with _requesting(file, 0, 8) as (_, size):
            return size

    waits = iter(RETRY_WAITS)
    while True:
        try:
            return within_rate_limit(ask, progress)
        except UnreachableError as error:
            _wait_or_raise(next(waits, None), error, progress)


def fetch_range(file: RemoteFile, start: int, stop: int, target: Path, progress: Progress) -> None:
    """Make `target` hold the file's bytes from start to stop."""
    if _is_complete(target, stop - start):
        return
    with locked(target, progress):
        if _is_complete(target, stop - start):
            return
        partial = target.with_suffix(".partial")
        try:
            with partial.open("ab") as output:
                if output.tell() > stop - start:
                    output.truncate(0)
                    output.seek(0)
                _check_room(target.parent, stop - start - output.tell())
                _append_rest(file, start, stop, output, progress)
                output.flush()
                os.fsync(output.fileno())
            partial.replace(target)
        except OSError as error:
            raise LmheadError(f"Cannot write {partial}: {error.strerror}. {_REMEDY}") from error


def _is_complete(target: Path, size: int) -> bool:
    return target.is_file() and target.stat().st_size == size


def _check_room(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise LmheadError(
            f"The download needs {needed / 1e6:,.0f} MB, and the disk that holds {folder} has "
            f"{free / 1e6:,.0f} MB free. {_REMEDY}"
        )


def _append_rest(
    file: RemoteFile, start: int, stop: int, output: BinaryIO, progress: Progress
) -> None:
    waits = iter(RETRY_WAITS)

    def transfer() -> None:
        nonlocal waits
        with closing(_chunks(file, start + output.tell(), stop)) as chunks:
            for chunk in chunks:
                output.write(chunk)
                waits = iter(RETRY_WAITS)
                progress(f"Downloading from {file.name}", output.tell(), stop - start)

    while start + output.tell() < stop:
        try:
            within_rate_limit(transfer, progress)
        except UnreachableError as error:
            _wait_or_raise(next(waits, None), error, progress)


def _wait_or_raise(seconds: float | None, error: UnreachableError, progress: Progress) -> None:
    if seconds is None or constants.is_offline_mode() or isinstance(error, RateLimitedError):
        raise error
    progress("Waiting to try the Hub again", 0, 0)
    time.sleep(seconds)


def _chunks(file: RemoteFile, start: int, stop: int) -> Generator[bytes, None, None]:
    # A generator, so that an error in writing a chunk is not taken for one of the Hub's.
    with _requesting(file, start, stop) as (chunks, _):
        for chunk in chunks:
            if start + len(chunk) > stop:
                raise _wrong_bytes(file)
            start += len(chunk)
            yield chunk
        if start < stop:
            raise ConnectionError("the transfer ended early")


@contextmanager
def _requesting(file: RemoteFile, start: int, stop: int) -> Iterator[tuple[Iterator[bytes], int]]:
    """Yield the bytes of just this range, and the size of the whole file."""
    # The client's own retries cannot be cancelled, log over the screen, and miss a broken stream.
    with (
        explaining(file.repo, file.commit),
        get_session().stream(
            "GET",
            hf_hub_url(file.repo, file.name, revision=file.commit),
            headers={
                **build_hf_headers(),
                "Range": f"bytes={start}-{stop - 1}",
                "Accept-Encoding": "identity",
            },
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        ) as response,
    ):
        hf_raise_for_status(response)
        if response.status_code != 206:
            raise RangesIgnoredError
        sent = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
        if not sent or int(sent[1]) != start or int(sent[2]) >= stop:
            raise _wrong_bytes(file)
        yield response.iter_bytes(), int(sent[3])


def _wrong_bytes(file: RemoteFile) -> LmheadError:
    return LmheadError(
        f"{constants.ENDPOINT} sent other bytes of {file.name} than were asked for. Check "
        f"HF_ENDPOINT and any proxy, or download the model with `hf download {file.repo}`."
    )

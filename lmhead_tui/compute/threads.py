"""Share torch's threads out among workers, and leave the host program's count as it was."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from lmhead_tui.process_wide import shared_setting

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4
_setting_count = threading.Lock()
_this_thread = threading.local()


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Like `map`, in order, with a few items in progress at a time.

    Clone the results that you keep, or the worker's allocator cannot release the block.
    """
    threads = own_thread_count()
    workers = min(threads, MOST_WORKERS)
    share = threads // workers
    # These modes belong to a thread. Only in inference mode may a worker write to a tensor that
    # was made in it.
    inference = torch.is_inference_mode_enabled()

    def work(item: Item) -> Result:
        with torch.inference_mode(inference), torch.no_grad():
            return function(item)

    running: deque[Future[Result]] = deque()
    with (
        at_most_threads(share),
        _one_openblas_thread(),
        ThreadPoolExecutor(workers, initializer=_start_worker, initargs=(share,)) as pool,
    ):
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_single_thread_worker() -> bool:
    """Tell whether the caller is a worker of `thread_map` that has one thread to use."""
    return getattr(_this_thread, "share", 0) == 1


def own_thread_count() -> int:
    """Give the number of threads that torch uses for the calling thread's operations."""
    with _setting_count:
        return torch.get_num_threads()


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Limit the calling thread's operations, unless they are limited already.

    Two streams that are read in step do not end in the order that they began, so only the
    outermost limit may change the count.
    """
    before = own_thread_count()
    if count >= before or getattr(_this_thread, "limited", False):
        yield
        return
    try:
        _this_thread.limited = True
        _set_own_count(count)
        yield
    finally:
        _this_thread.limited = False
        _set_own_count(before)


def _start_worker(share: int) -> None:
    _this_thread.share = share
    _set_own_count(share)


@shared_setting
def _one_openblas_thread() -> Iterator[None]:
    """OpenBLAS has one pool of threads for the whole process, and workers would queue for it."""
    with _openblas().limit(limits=1):
        yield


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def _set_own_count(count: int) -> None:
    """Set this thread's count, and restore the default that `torch.set_num_threads` also sets."""
    with _setting_count:
        if torch.get_num_threads() != count:
            with ThreadPoolExecutor(1) as new_thread:
                default = new_thread.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                new_thread.submit(torch.set_num_threads, default).result()

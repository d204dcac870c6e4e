"""Change a setting of the whole process for a while, safely when jobs overlap.

If each job saved and restored such a setting for itself, the second would save the first one's
value, and leave the host program with it.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from logging import CRITICAL
from threading import Lock

_SHORT_SWITCH_SECONDS = 1e-4


def shared_setting(
    change: Callable[[], Iterator[None]],
) -> Callable[[], AbstractContextManager[None]]:
    """Like `contextmanager`, but the first user makes the change and the last one undoes it."""
    lock, undo, users = Lock(), ExitStack(), 0

    @contextmanager
    @wraps(change)
    def use() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(contextmanager(change)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return use


@shared_setting
def short_switch_interval() -> Iterator[None]:
    """Hand the GIL over sooner, so that a thread of pure Python does not stall the products."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SHORT_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before + 5e-7)  # Python rounds it down to whole microseconds.


@shared_setting
def no_warnings() -> Iterator[None]:
    """Ignore Python's warnings for the length of the block."""
    with warnings.catch_warnings(action="ignore"):
        yield


@shared_setting
def quiet_transformers() -> Iterator[None]:
    """Hide transformers' logs, warnings and progress bars, which would draw over the explorer."""
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    with no_warnings():
        logging.set_verbosity(CRITICAL)
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()

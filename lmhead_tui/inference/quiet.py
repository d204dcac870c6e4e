"""The settings under which transformers is used."""

from collections.abc import Iterator
from contextlib import contextmanager

from lmhead_tui.compute.precision import full_precision
from lmhead_tui.process_wide import quiet_transformers


@contextmanager
def quietly() -> Iterator[None]:
    """Keep transformers from printing, and torch from lowering its precision."""
    with quiet_transformers(), full_precision():
        yield

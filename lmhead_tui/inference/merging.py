"""An adapter and its base as one plain model, for the commands that write a changed copy."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

from lmhead_tui.analysis.inventory import forget_model
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.atomic import unfinished
from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.model_source import ModelSource
from lmhead_tui.checkpoint.names import (
    ADAPTER_CONFIG,
    TEMPLATES_FOLDER,
    is_settings,
    is_vocabulary,
)
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent


@contextmanager
def merged(
    origin: Origin, progress: Progress = silent, within: Path | None = None
) -> Iterator[Origin]:
    """An adapter merged into its base in a temporary folder, or any other model as it is.

    The folder is made `within` another if that is given, since /tmp may be too small for a model.
    """
    if not origin.location.base:
        yield origin
        return
    parent = within if within and os.access(within, os.W_OK) else Path(gettempdir())
    with unfinished(folder := parent / f".lmhead-merged-{uuid4().hex}"):
        _write(origin, folder, progress)
        plain = Origin(locate(str(folder)), replace(origin.options, base=None))
        try:
            yield plain
        finally:
            forget_model(plain.location)


def _write(origin: Origin, folder: Path, progress: Progress) -> None:
    progress("Loading torch", 0, 0)
    from lmhead_tui.inference.loading import load_for_saving
    from lmhead_tui.process_wide import quiet_transformers

    model = load_for_saving(origin, progress)
    progress("Merging the adapter", 0, 0)
    try:
        folder.mkdir(mode=0o700)
        with quiet_transformers():
            model.save_pretrained(folder)
        (folder / GENERATION_CONFIG).unlink(missing_ok=True)
        _copy_companions(origin.source, folder, progress)
    except Exception as error:  # safetensors has an error type of its own for a full disk.
        raise LmheadError(f"Cannot write the merged model to {folder}: {error}") from error


def _copy_companions(source: ModelSource, folder: Path, progress: Progress) -> None:
    """Copy the base's generation config and processors, and the adapter's tokenizer."""
    base, tokenizer = source.files, source.tokenizer_files
    of_base = [name for name in base.names if name == GENERATION_CONFIG or "processor_" in name]
    of_tokenizer = [
        name
        for name in tokenizer.names
        if (is_vocabulary(name) or is_settings(name) or name.endswith(".py"))
        and name not in (CONFIG, GENERATION_CONFIG, ADAPTER_CONFIG)
    ]
    of_tokenizer += [one for one in tokenizer.names_below() if one.startswith(TEMPLATES_FOLDER)]
    for files, names in ((base, of_base), (tokenizer, of_tokenizer)):
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(files.whole(name, progress), folder / name)

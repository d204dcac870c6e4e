"""The one interface through which rules and features read a model, wherever it is kept."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from lmhead_tui.checkpoint.adapter.settings import adapted_config
from lmhead_tui.checkpoint.chat.settings import ChatSettings, read_chat_settings
from lmhead_tui.checkpoint.facts import FINGERPRINT_PREFIX, Location, ReadOptions, UnreachableError
from lmhead_tui.checkpoint.locate import locate_tokenizer
from lmhead_tui.checkpoint.names import ADAPTER_CONFIG
from lmhead_tui.checkpoint.source import Source, open_source, open_tokenizer_source, reading
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from lmhead_tui.checkpoint.adapter.applying import Adapted
    from lmhead_tui.checkpoint.head import Head
    from lmhead_tui.checkpoint.stored import StoredTensor
    from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource


class ModelSource:
    """A model in files: a folder, a Hub repo or a GGUF. Subclasses read the other kinds.

    Making one is free. Only the methods that return tensors load torch.
    """

    is_whole = True
    """False if only a head was given, so that there is no config and nothing to run."""
    loaded: "PreTrainedModel | None" = None
    """The model itself, if the caller already holds it in memory."""

    def __init__(self, location: Location, options: ReadOptions) -> None:
        self.location, self.options = location, options

    @cached_property
    def files(self) -> Source:
        """The folder of the model's config and generation config. An adapter uses its base's."""
        return open_source(self.location.base or self.location)

    @cached_property
    def tokenizer_files(self) -> Source:
        """The folder of the tokenizer and the chat template."""
        other = self.options.tokenizer
        return open_tokenizer_source(locate_tokenizer(other) if other else self.location)

    @property
    def locations(self) -> tuple[Location, ...]:
        """Each place that weights are read from, with a base before its adapter."""
        return self.location.parts

    @property
    def weight_folders(self) -> tuple[Source, ...]:
        """The files at each of the `locations`."""
        return tuple(map(open_source, self.locations))

    def head(self, progress: Progress = silent) -> "Head":
        """The head's rows, through which the input embedding's can also be opened."""
        from lmhead_tui.checkpoint.head import open_head

        return open_head(self.location, self.options, progress)

    def tokenizer(self, progress: Progress = silent) -> "TokenizerSource":
        """The tokenizer's tokens and its encoder."""
        from lmhead_tui.checkpoint.tokenizer.loading import load_tokenizer

        return load_tokenizer(self.location, self.options, progress)

    def settings(self, progress: Progress = silent) -> ChatSettings:
        """The config, the chat templates, and the stop and padding settings."""
        return read_chat_settings(self.location, self.options, progress)

    def tensors(self, progress: Progress = silent) -> dict[str, "StoredTensor"]:
        """Every tensor as it is stored, by name. An adapter's come after its base's."""
        from lmhead_tui.checkpoint.formats.opened import open_any

        return {
            name: tensor
            for folder in self.weight_folders
            for name, tensor in open_any(folder, progress).weights.tensors(progress).items()
        }

    def notes(self, progress: Progress = silent) -> tuple[str, ...]:
        """What a user should know about how the model was put together. None is a problem."""
        return ()

    def adapted(self, progress: Progress = silent) -> "Adapted | None":
        """What an adapter makes of the base's head and embedding, or None without an adapter."""
        return None

    def adapter_hash(self, progress: Progress = silent) -> str | None:
        """A hash of the adapter's weights and settings, or None without an adapter."""
        return None


class AdapterSource(ModelSource):
    """A PEFT adapter on its base, which together make the model that PEFT would load."""

    _adapted: "Adapted | None" = None

    @cached_property
    def _folder(self) -> Source:
        return open_source(self.location)

    def head(self, progress: Progress = silent) -> "Head":
        """The base's head with the adapter's changes."""
        from lmhead_tui.checkpoint.head import read_head
        from lmhead_tui.checkpoint.stored import fingerprint

        adapted = self.adapted(progress)
        head = read_head(self.files, adapted.checkpoint, self.options, progress)
        note = f"This is an adapter, read together with its base model {self.files.label}."
        facts = replace(head.facts, notes=(note, *self.notes(progress), *head.facts.notes))
        if not (start := adapted.head_start):
            return replace(head, facts=facts)

        def hash_of_parts() -> str:
            # The last bits of a product differ between processors, and a head's hash must not.
            parts = f"{fingerprint(start.open(silent))}{self.adapter_hash()}"
            return FINGERPRINT_PREFIX + hashlib.sha256(parts.encode()).hexdigest()

        return replace(head, facts=facts, fingerprint=hash_of_parts)

    def settings(self, progress: Progress = silent) -> ChatSettings:
        """The adapter's templates, and the base's configs as the merged model would have them."""
        settings = super().settings(progress)
        try:
            adapted = self.adapted(progress)
        except UnreachableError:
            raise
        except LmheadError:  # The fault is in the weights, and reading the head reports it.
            return settings
        untied = adapted.checkpoint.config.ties_head is False
        config = adapted_config(settings.config, adapted.rows - adapted.base_rows, untied)
        return replace(settings, config=config)

    def notes(self, progress: Progress = silent) -> tuple[str, ...]:
        """What must be done before PEFT loads the adapter, and which of its files PEFT ignores."""
        adapted, notes = self.adapted(progress), []
        if adapted.rows != adapted.base_rows:
            notes.append(
                f"The adapter has {adapted.rows:,} rows and its base has {adapted.base_rows:,}. "
                f"Resize the base with model.resize_token_embeddings({adapted.rows}) before "
                "PeftModel.from_pretrained."
            )
        if self._folder.folder == self.files.folder:
            notes.append(
                "The folder holds a whole model and an adapter. transformers applies the adapter, "
                "and so does lmhead. If it is merged already, remove the adapter's files."
            )
        elif "generation_config.json" in self._folder.names:
            notes.append("PEFT ignores the adapter's generation_config.json, and uses the base's.")
        return tuple(notes)

    def adapted(self, progress: Progress = silent) -> "Adapted":
        """The base with the adapter applied. It raises if the two do not fit."""
        from lmhead_tui.checkpoint.adapter.applying import apply_adapter

        self._adapted = self._adapted or apply_adapter(self.files, self._folder, progress)
        return self._adapted

    def adapter_hash(self, progress: Progress = silent) -> str:
        """A hash of the adapter's weights and settings, which stays the same if its base moves."""
        settings = self._folder.json(ADAPTER_CONFIG, progress) | {"base_model_name_or_path": None}
        path = self._folder.whole(str(self._folder.chosen), progress)
        with reading(path), path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(json.dumps(settings, sort_keys=True).encode())
        return digest.hexdigest()


def source_at(location: Location, options: ReadOptions) -> ModelSource:
    """The source of the model that is kept at a location."""
    return (AdapterSource if location.base else ModelSource)(location, options)

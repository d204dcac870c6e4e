"""The sources of what a caller holds in memory: a whole model, or a head and a tokenizer."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from lmhead_tui.checkpoint.adapter.settings import adapted_config
from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG, ChatSettings
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import HeadFacts, Location, ReadOptions
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.model_source import ModelSource
from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix, check_shape, fingerprint
from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource, from_memory
from lmhead_tui.errors import LmheadError
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.progress import Progress, silent

_ONLY_A_HEAD = (
    "This needs the whole model, and only its head was given. "
    "Save the model to a folder, and open that."
)
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_COLUMNS_AT_ONCE = 256


class HeadSource(ModelSource):
    """A head and a tokenizer, with no config and no other weights."""

    is_whole = False

    def __init__(self, head: object, tokenizer: object) -> None:
        super().__init__(Location("memory", None, "memory"), ReadOptions())
        try:
            matrix = torch.as_tensor(head)
        except (TypeError, ValueError, RuntimeError) as error:
            raise LmheadError(f"The head must be a tensor, not a {type(head).__name__}.") from error
        if matrix.ndim != 2 or not matrix.is_floating_point() or matrix.is_meta:
            raise LmheadError(
                "The head must be a floating-point matrix with a row for each token, not "
                f"{matrix.dtype} of shape {list(matrix.shape)} on {matrix.device}."
            )
        self._head = _head_of(matrix, None, "It was given as a tensor.", tied=False)
        self._tokenizer, self._given_tokenizer = from_memory(tokenizer), tokenizer

    @property
    def files(self) -> Source:
        """A head alone has no files, so this raises."""
        raise LmheadError(_ONLY_A_HEAD)

    tokenizer_files = files

    @property
    def locations(self) -> tuple[Location, ...]:
        """No weights are read from files."""
        return ()

    def head(self, progress: Progress = silent) -> Head:
        """The matrix that was given."""
        return self._head

    def tokenizer(self, progress: Progress = silent) -> TokenizerSource:
        """A copy of the tokenizer that was given."""
        return self._tokenizer

    def settings(self, progress: Progress = silent) -> ChatSettings:
        """The eos token and the templates, which only transformers' tokenizers know."""
        eos = getattr(self._given_tokenizer, "eos_token", None)
        held = getattr(self._given_tokenizer, "chat_template", None)
        named = {"eos_token": str(eos)} if eos else {}
        sources = held.values() if isinstance(held, dict) else [held]
        templates = [
            ChatTemplate(one, "the tokenizer", named) for one in sources if isinstance(one, str)
        ]
        return ChatSettings(tuple(templates), named)


class MemorySource(ModelSource):
    """A transformers or PEFT model and its tokenizer, neither of which is changed.

    The configs and the tokenizer are saved to a temporary folder, so that they are judged as
    they will be once the model is saved. The weights stay where they are.
    """

    loaded: Any

    def __init__(self, model: object, tokenizer: Any, options: ReadOptions) -> None:
        self.loaded = _language_model(model)
        self._tokenizer = None if options.tokenizer else _copy_of(tokenizer)
        with undisturbed(self.loaded):
            self._head, untied_by_adapter = _held_head(self.loaded)
        folder = Path(tempfile.mkdtemp(prefix="lmhead-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        config = Config(json.loads(self.loaded.config.to_json_string()))
        config = adapted_config(config, 0, untied_by_adapter)
        (folder / CONFIG).write_text(json.dumps(config.settings))
        if generation := getattr(self.loaded, "generation_config", None):
            (folder / GENERATION_CONFIG).write_text(generation.to_json_string())
        if self._tokenizer:
            with quiet_transformers():
                tokenizer.save_pretrained(folder)
        super().__init__(locate(str(folder)), options)
        self.files.label = self.loaded.name_or_path or type(self.loaded).__name__
        if self._tokenizer:
            self.tokenizer_files = self.files

    @property
    def locations(self) -> tuple[Location, ...]:
        """No weights are read from files."""
        return ()

    def head(self, progress: Progress = silent) -> Head:
        """The head as the model applies it now, with any active adapter's changes."""
        return self._head

    def tokenizer(self, progress: Progress = silent) -> TokenizerSource:
        """A copy of the tokenizer that was given, or the one that was named."""
        return self._tokenizer or super().tokenizer(progress)

    def tensors(self, progress: Progress = silent) -> dict[str, StoredTensor]:
        """Every parameter that the model holds, by name."""
        return {name: _as_stored(name, one) for name, one in self.loaded.named_parameters()}


@contextmanager
def undisturbed(network: torch.nn.Module) -> Iterator[None]:
    """Put a model in eval mode, and afterwards restore its modes and torch's random state."""
    modes = {module: module.training for module in network.modules()}
    cards = {weight.device for weight in network.parameters() if weight.is_cuda}
    try:
        with torch.random.fork_rng(cards), torch.no_grad():
            for module in modes:
                module.training = False
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def _language_model(model: object) -> Any:
    """The transformers model inside any wrappers, such as PEFT's or torch.compile's."""
    from transformers import PreTrainedModel

    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    network = next((one for one in modules if isinstance(one, PreTrainedModel)), None)
    if network is None:
        raise LmheadError(
            f"A {type(model).__name__} is not a model that lmhead reads. Give a transformers or "
            "PEFT model, or the path or Hub id of a saved one."
        )
    if any(getattr(one, "prompt_encoder", None) is not None for one in modules):
        raise LmheadError(
            "The model has a prompt-tuning adapter, which is not supported. That kind leaves its "
            "base's weights as they are, so audit the base instead."
        )
    if network.get_output_embeddings() is None:
        raise LmheadError(
            f"A {type(network).__name__} writes no text, so it has no head to audit. Give a "
            "model that was loaded with AutoModelForCausalLM."
        )
    return network


def _copy_of(tokenizer: Any) -> TokenizerSource:
    if not hasattr(tokenizer, "save_pretrained"):
        raise LmheadError(
            "A model in memory needs its transformers tokenizer, as in "
            "diagnose(model, tokenizer=tokenizer)."
        )
    return from_memory(getattr(tokenizer, "tokenizer", tokenizer))  # A processor holds one.


def _held_head(network: Any) -> tuple[Head, bool]:
    """The model's head, and whether an adapter has made it differ from a tied embedding."""
    output, lookup = network.get_output_embeddings(), network.get_input_embeddings()
    for weight in (*output.parameters(), *lookup.parameters()):
        if weight.is_meta or not weight.numel() or hasattr(weight, "device_mesh"):
            raise LmheadError(
                "The model's head or embedding is sharded or offloaded, so this process does not "
                "hold it. Save the model, and open that folder."
            )
    reason = "It is the head of the model in memory."
    if type(output) is torch.nn.Linear and isinstance(lookup, torch.nn.Embedding):
        tied = output.weight.data_ptr() == lookup.weight.data_ptr()
        return _head_of(output.weight, lookup.weight, reason, tied), False
    # What an adapter or a quantised layer computes is read off its answers to unit inputs.
    weight = lookup.weight
    embedding = lookup.forward(torch.arange(len(weight), device=weight.device))
    scales = [one.embed_scale for one in lookup.modules() if hasattr(one, "embed_scale")]
    embedding = (embedding / (scales[0] if scales else 1)).cpu()
    units = torch.eye(weight.shape[1], dtype=weight.dtype, device=next(output.parameters()).device)
    bias = output.forward(0 * units[:1])
    columns = [(output.forward(some) - bias).T.cpu() for some in units.split(_COLUMNS_AT_ONCE)]
    head = torch.cat(columns, dim=1)
    tied = head.shape == embedding.shape and torch.allclose(head, embedding.to(head), 1e-2, 1e-6)
    return _head_of(head, embedding, reason, tied), not tied


def _head_of(matrix: torch.Tensor, embedding: torch.Tensor | None, reason: str, tied: bool) -> Head:
    check_shape(*matrix.shape)
    rows = TensorRows(matrix)
    facts = HeadFacts("head", "memory", reason, tied, str(matrix.dtype).removeprefix("torch."))
    hashed = cache(partial(fingerprint, rows))
    if tied or embedding is None:
        return Head(rows, facts, hashed, lambda progress: None)
    inputs = TensorRows(embedding[: len(matrix)]) if len(embedding) >= len(matrix) else None
    shape = TensorRows(embedding).shape
    return Head(rows, facts, hashed, lambda progress: inputs, lambda progress: shape)


def _as_stored(name: str, tensor: torch.Tensor) -> StoredTensor:
    shape, dtype = tuple(tensor.shape), _DTYPE_NAMES.get(tensor.dtype, str(tensor.dtype))
    return StoredTensor(
        name,
        "memory",
        dtype,
        shape,
        lambda _: TensorRows(tensor.detach().reshape(as_matrix(shape))),
    )

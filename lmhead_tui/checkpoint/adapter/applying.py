"""The head and the embedding that PEFT's model has, once an adapter is loaded onto its base."""

from dataclasses import dataclass, field, replace
from functools import partial

import torch

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.adapter import rows as changes
from lmhead_tui.checkpoint.adapter.fit import (
    MisfitError,
    check_factors,
    layer_misfit,
    shape_misfit,
)
from lmhead_tui.checkpoint.adapter.modules import Module, modules_of
from lmhead_tui.checkpoint.adapter.settings import MERGE_IT, AdapterSettings, adapted_config
from lmhead_tui.checkpoint.choice import choose_head
from lmhead_tui.checkpoint.formats.opened import Checkpoint, open_any
from lmhead_tui.checkpoint.rows import Rows
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.checkpoint.stored import StoredTensor, as_matrix
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress


@dataclass(frozen=True)
class Adapted:
    """A base model with an adapter's head, embedding and saved modules in place of its own."""

    checkpoint: Checkpoint
    rows: int
    """The number of rows that the base must be given before PEFT can load the adapter."""
    base_rows: int
    tied: bool
    """Whether the head and the embedding are still one matrix."""
    head_start: StoredTensor | None
    """The matrix that the head is computed from, if a LoRA's term is added to it."""


@dataclass(frozen=True)
class _Matrix:
    """A head or an embedding, as the stored matrix that it starts from and the changes to it."""

    in_base: StoredTensor = field(compare=False)
    saved: StoredTensor | None
    """The adapter's own copy, which takes the place of the base's."""
    lora: Module | None = None
    trained: Module | None = None

    @property
    def start(self) -> StoredTensor:
        """The matrix before any change: the adapter's copy, or else the base's."""
        return self.saved or self.in_base

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape that each of the adapter's tensors implies for the whole matrix."""
        shapes = {self.saved.name: self.saved.shape} if self.saved else {}
        if self.lora and (factors := self.lora.factors):
            shape = factors[1].shape[0], factors[0].shape[1]
            shapes[self.lora.name] = shape[::-1] if _is_embedding(self.lora) else shape
        return shapes


def apply_adapter(base_folder: Source, folder: Source, progress: Progress) -> Adapted:
    """Read an adapter onto its base. Only headers are read until a matrix is opened."""
    settings, base = AdapterSettings.read(folder, progress), open_any(base_folder, progress)
    modules = _read_modules(folder, settings, progress)
    misfit = partial(MisfitError, folder.label, base_folder.label)
    if base.fixed_names:
        raise misfit("the base is a GGUF file, which PEFT does not load")
    if cause := layer_misfit(modules.values(), settings, base.weights, progress):
        raise misfit(cause)

    choice = choose_head(base, progress)
    names = roles.embeddings_beside(choice.tensor.name, base.weights.names)
    stored = choice.tensor if choice.tied or not names else base.weights.tensor(names[0], progress)
    was_tied = choice.tied or base.config.ties_head is True
    head, embedding = _matrices(modules, settings, choice.tensor, stored, was_tied)
    added = _added_rows(head) or _added_rows(embedding)
    if cause := _misfit(head, settings, added) or _misfit(embedding, settings, added):
        raise misfit(cause)

    tied = was_tied and head == embedding
    changed = {stored.name: embedding}
    if not (choice.tied and tied):
        changed["lm_head.weight" if choice.tied else choice.tensor.name] = head
    tensors = _saved_modules(modules, base)
    for name, matrix in changed.items():
        tensors[name] = replace(_as_tensor(matrix, added, base, settings, progress), name=name)
    base.weights.replace(tensors)
    checkpoint = replace(base, config=adapted_config(base.config, added, was_tied and not tied))
    base_rows = as_matrix(choice.tensor.shape)[0]
    head_start = head.start if head.lora else None
    return Adapted(checkpoint, base_rows + added, base_rows, tied, head_start)


def _read_modules(
    folder: Source, settings: AdapterSettings, progress: Progress
) -> dict[str, Module]:
    modules = modules_of(open_any(folder, progress).weights.tensors(progress).values())
    if not modules:
        raise folder.damaged(str(folder.chosen), "holds no tensors")
    for module in modules.values():
        check_factors(module, settings)
    return modules


def _matrices(
    modules: dict[str, Module],
    settings: AdapterSettings,
    base_head: StoredTensor,
    base_embedding: StoredTensor,
    tied: bool,
) -> tuple[_Matrix, _Matrix]:
    """The head and the embedding. In a tied model, some changes to one reach the other."""
    weights = [f"{name}.weight" for name in modules]
    head, embedding = (
        modules[found[0].removesuffix(".weight")] if found else Module("")
        for found in (roles.head_names(weights), roles.embedding_names(weights))
    )
    if settings.rewrites_base and (head.factors or embedding.factors):
        raise LmheadError(
            f"{settings.label} starts its LoRA on the head or the embedding with "
            f"{settings.values['init_lora_weights']}, which is not supported. {MERGE_IT}"
        )

    def original(module: Module) -> StoredTensor | None:
        plain = () if settings.saves_copy_of(module.name) else ("weight",)
        return module.part("base_layer.weight", "original_module.weight", *plain)

    def matrix(own: Module, trained: Module, stored: StoredTensor) -> _Matrix:
        copy = own.part("weight", "modules_to_save.weight")
        if copy and settings.saves_copy_of(own.name):
            return _Matrix(stored, copy)
        saved = (original(embedding) or original(head)) if tied else original(own)
        lora = own if own.factors else None
        return _Matrix(stored, saved, lora, trained if trained.trained_rows else None)

    inputs = matrix(embedding, embedding, base_embedding)
    if tied and settings.keeps_tie and embedding.parts and head.parts:
        return replace(inputs, in_base=base_head), inputs
    shares_rows = tied and embedding.trained_rows and not settings.trains_rows_apart
    return matrix(head, embedding if shares_rows else head, base_head), inputs


def _added_rows(matrix: _Matrix) -> int:
    """By how many rows the model was resized before training. It is negative if it shrank."""
    counts = (as_matrix(shape)[0] for shape in matrix.shapes.values())
    return next((count - as_matrix(matrix.in_base.shape)[0] for count in counts), 0)


def _misfit(matrix: _Matrix, settings: AdapterSettings, added: int) -> str | None:
    """How the adapter's tensors for a matrix differ from the resized base's, if they do."""
    held, width = as_matrix(matrix.in_base.shape)
    rows = held + added
    for name, shape in matrix.shapes.items():
        if shape != (rows, width):
            return shape_misfit(name, shape, matrix.in_base.shape)
    if not (matrix.trained and (trained := matrix.trained.trained_rows)):
        return None
    ids = settings.trained_ids(matrix.trained.name)
    if trained.shape[:1] != (len(ids),):
        raise settings.invalid(f"does not list one id for each row of {trained.name}")
    if trained.shape[1:] != (width,):
        return shape_misfit(matrix.trained.name, (rows, *trained.shape[1:]), (rows, width))
    if outside := [one for one in ids if not 0 <= one < rows]:
        return f"it trains the row of id {outside[0]}, and the base has {rows:,} rows"
    return None


def _as_tensor(
    matrix: _Matrix, added: int, base: Checkpoint, settings: AdapterSettings, progress: Progress
) -> StoredTensor:
    """The matrix with its changes, which are computed only as its rows are read."""
    start = matrix.start
    if not (matrix.lora or matrix.trained or (added and not matrix.saved)):
        return start
    held, width = as_matrix(matrix.in_base.shape)
    decoder = base.find_decoder(start, progress)

    def open_rows(progress: Progress) -> Rows:
        rows = decoder.decode(start.open(progress), progress)
        return _changed(changes.resized(rows, held + added), matrix, settings, progress)

    return replace(start, dtype="F32", shape=(held + added, width), open=open_rows)


def _changed(rows: Rows, matrix: _Matrix, settings: AdapterSettings, progress: Progress) -> Rows:
    if (lora := matrix.lora) and lora.factors:
        first, second = (_values(factor, progress) for factor in lora.factors)
        second = second * settings.scale(lora.name)
        looks_up = _is_embedding(lora)
        rows = changes.plus_product(rows, *((first.T, second.T) if looks_up else (second, first)))
        if lora.magnitudes:
            rescale = changes.with_column_lengths if looks_up else changes.with_row_lengths
            rows = rescale(rows, _values(lora.magnitudes, progress).flatten())
    if (module := matrix.trained) and module.trained_rows:
        trained = _values(module.trained_rows, progress)
        rows = changes.with_replaced(rows, settings.trained_ids(module.name), trained)
    return rows


def _saved_modules(modules: dict[str, Module], base: Checkpoint) -> dict[str, StoredTensor]:
    """Weights that the adapter saved whole, such as the final norm's, under the base's names."""
    saved = {f"{name}.weight": one for name in modules if (one := modules[name].part("weight"))}
    return {
        name: replace(tensor, name=name)
        for key, tensor in saved.items()
        for name in base.weights.names
        if f".{key}".endswith(f".{name}")
    }


def _is_embedding(lora: Module) -> bool:
    return "lora_embedding_A" in lora.parts


def _values(tensor: StoredTensor, progress: Progress) -> torch.Tensor:
    return tensor.open(progress).read(0, tensor.shape[0]).float()

"""Write the repaired checkpoint, with every other file of the source."""

import re
from pathlib import Path, PurePosixPath

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.formats.table import is_weights
from lmhead_tui.checkpoint.repair_record import RECORD_FILE
from lmhead_tui.checkpoint.writing.files import all_files, copy_files, write_json
from lmhead_tui.checkpoint.writing.weights import WritableWeights, write_weights
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.rows import NewRows
from lmhead_tui.features.repair.tokenizer.files import is_tokenizer_file
from lmhead_tui.progress import Progress

_OTHER_FRAMEWORKS = re.compile(
    r".*\.(onnx(_data)?|h5|msgpack|tflite|ot|mlmodel|ckpt|npz|keras|nemo)|(.*/)?openvino_.*"
)


# Resuming from a trainer's state brings the old rows back: it holds the weights in full precision.
_TRAINER_STATE = re.compile(
    r"(global_step\d+|checkpoint-\d+|(optimizer|pytorch_model_fsdp)_\d+)/.*|.*\.distcp|\.metadata"
    r"|([\w-]*-)?(optimizer|scheduler|scaler|rng_state|random_states)[\w-]*\.(pt|pth|bin|pkl)(_\w+)?"
    r"|trainer_state\.json|latest|zero_to_fp32\.py"
)


def files_of(weights: WritableWeights) -> tuple[list[str], list[str]]:
    """Give the files that come along, and those that hold or restore the old weights."""
    shards = weights.shards
    others = [
        name
        for name in all_files(weights.source)
        if name not in (*shards.files, shards.index_file, RECORD_FILE)
    ]

    def is_copy(name: str) -> bool:
        whole = name.removesuffix(names.INDEX_SUFFIX)
        # A part such as a projector or a classifier's layer is no copy of the model.
        is_model = whole.endswith(".gguf") or re.match(
            r"model|pytorch_model|consolidated", PurePosixPath(whole).name
        )
        is_listed = _OTHER_FRAMEWORKS.fullmatch(name) or _TRAINER_STATE.fullmatch(name)
        return bool((is_weights(whole) and is_model) or is_listed)

    copies = set(filter(is_copy, others))
    folders = {name.split("/")[0] for name in copies if "/" in name}
    copies.update(name for name in others if "/" in name and name.split("/")[0] in folders)
    return [name for name in others if name not in copies], sorted(copies)


def write_checkpoint(plan: Plan, rows: NewRows, folder: Path, progress: Progress) -> list[str]:
    """Write the repaired model, and give the names of the source's files that it lacks."""
    weights = plan.subject.weights
    assert weights
    along, copies = files_of(weights)
    _write_small_files(plan, weights, along, folder, progress)
    write_weights(weights, rows.edits, folder, progress)
    return sorted(name for name in (*copies, *along) if not (folder / name).exists())


def write_for_trial(plan: Plan, rows: NewRows, folder: Path, progress: Progress) -> None:
    """Write only what a loader reads, with links to the shards that do not change."""
    weights = plan.subject.weights
    assert weights
    along, _ = files_of(weights)
    needed = [
        name for name in along if names.is_companion(name) or name.endswith((".py", ".jinja"))
    ]
    _write_small_files(plan, weights, needed, folder, progress)
    write_weights(weights, rows.edits, folder, progress, link=True)


def _write_small_files(
    plan: Plan, weights: WritableWeights, along: list[str], folder: Path, progress: Progress
) -> None:
    progress("Copying files", 0, 0)
    tokenizer = plan.tokenizer.files
    replaced = [] if tokenizer is None else list(filter(is_tokenizer_file, along))
    copied = [name for name in along if name not in (*replaced, *plan.settings)]
    copy_files(weights.source, copied, folder, progress)
    for name, content in (tokenizer or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    for name, settings in plan.settings.items():
        write_json(folder / name, settings)

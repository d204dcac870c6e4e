"""The table of checkpoint formats: how each is recognised, and which module reads it."""

import re
from dataclasses import dataclass

from lmhead_tui.checkpoint.names import suffix_of


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    magic: bytes | None
    """A pattern for a file's first bytes, which tells the format under any name."""
    reader: str | None
    """The module of this package whose `open_checkpoint` reads it, imported on first use since it
    loads torch. None for a format that is only recognised, so that a refusal can name it."""
    conversion: str = ""
    """How to get a format that lmhead reads and writes."""
    suffix_decides: bool = True
    """False where files of other formats bear the same suffixes."""


_RESAVE = "Load the model in its own framework, and save it in the Hugging Face format"

# In order of preference, where a folder holds several.
FORMATS = {
    "safetensors": Format("safetensors", (".safetensors",), rb'.{8}\{"', "safetensors_file"),
    "pickle": Format(
        "PyTorch",
        (".bin", ".pt", ".pth", ".ckpt"),
        rb"PK\x03\x04",
        "pickle_file",
        "Load the model with transformers, and save it with save_pretrained",
        suffix_decides=False,
    ),
    "gguf": Format(
        "GGUF",
        (".gguf",),
        rb"GGUF",
        "gguf_file",
        "Use the model that it was made from, and convert the result",
    ),
    "distributed": Format(
        "torch distributed",
        (".distcp",),
        None,
        None,
        "Join it with `python -m torch.distributed.checkpoint.format_utils dcp_to_torch FOLDER "
        "model.pt`, or with `accelerate merge-weights FOLDER OUTPUT`",
    ),
    "flax": Format("Flax", (".msgpack",), None, None, _RESAVE),
    "keras": Format("TensorFlow or Keras", (".h5", ".keras"), rb"\x89HDF", None, _RESAVE),
    "onnx": Format("ONNX", (".onnx",), None, None, "Use the model that it was exported from"),
    "nemo": Format("NeMo", (".nemo",), None, None, _RESAVE),
}
READABLE = [one for one in FORMATS.values() if one.reader]
WEIGHT_SUFFIXES = tuple(suffix for one in READABLE for suffix in one.suffixes)

# What training leaves beside the weights, other frameworks' weights, and vision projectors.
_NOT_WEIGHTS = re.compile(
    r"(.*/)?(\.|training_args|optimizer|scheduler|scaler|rng_state|openvino|mmproj|imatrix)"
)


def is_weights(name: str) -> bool:
    """Whether a file is named like weights that lmhead reads."""
    return name.lower().endswith(WEIGHT_SUFFIXES) and not _NOT_WEIGHTS.match(name)


def format_by_name(name: str) -> str | None:
    """Return the key in `FORMATS` that a file's suffix suggests, or None."""
    return next((key for key, one in FORMATS.items() if suffix_of(name) in one.suffixes), None)


def format_by_content(opening: bytes) -> str | None:
    """Return the key in `FORMATS` that a file's first bytes show, or None."""
    marked = ((key, one.magic) for key, one in FORMATS.items() if one.magic)
    return next((key for key, magic in marked if re.match(magic, opening, re.DOTALL)), None)

"""Fold the final norm's gain into the head: W·diag(γ)."""

import re

import torch

from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.formats.quantised import PLAIN_DTYPES
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.roles import is_look_alike, prefer_decoder, shared_depth
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_NORM_MODULES = (
    # A masked model's head has a norm of its own, which comes after the encoder's.
    r"lm_head\.(layer_norm|ln|norm)|predictions\.(transform\.)?(LayerNorm|layer_norm)"
    r"|vocab_layer_norm|head\.norm|generator_predictions\.LayerNorm",
    r"norm|ln_f|norm_f|ln_out|final_norm|final_layer_?norm|output_norm|embedding_norm"
    r"|out_norm|(decoder|biogpt|model)\.layer_norm",
)
_NORMS = [re.compile(rf"(.*\.)?({names})\.(weight|gamma|scale)") for names in _NORM_MODULES]
_NOT_FINAL = re.compile(r"(^|\.)(embeddings|\w*projector|merger|connector|resampler)\.")
# These store the gain less one. Gemma 3n and 4 do not, and a GGUF holds the gain itself.
_STORED_LESS_ONE = re.compile(
    r"(pali|recurrent_|vault|t5_?)?gemma[23]?(_text|_module|_decoder)?|nemotron|qwen3_(next|5\w*)"
    r"|step3p[57]|minimax_m3_vl(_text)?"
)


def final_gain(
    head: StoredTensor, weights: Weights, config: Config, progress: Progress
) -> tuple[torch.Tensor, str]:
    """The gain as a (1, d) row, and a note that says what it is."""
    norm = _find_norm(head, weights, progress)
    gain = norm.open(progress).read(0, norm.shape[0]).float().reshape(1, -1)
    if _STORED_LESS_ONE.fullmatch(config.model_type):
        return 1 + gain, f"The final norm's gain, 1 + {norm.name}, is folded into the head."
    return gain, f"The final norm's gain, {norm.name}, is folded into the head."


def _find_norm(head: StoredTensor, weights: Weights, progress: Progress) -> StoredTensor:
    outer = [name for name in weights.names if not (is_look_alike(name) or _NOT_FINAL.search(name))]
    for pattern in _NORMS:
        named = prefer_decoder([name for name in outer if pattern.fullmatch(name)])
        norms = [
            norm
            for name in named
            if (norm := weights.tensor(name, progress)).shape == head.shape[1:]
            and norm.dtype in PLAIN_DTYPES
        ]
        nearest = max((shared_depth(norm.name, head.name) for norm in norms), default=0)
        norms = [norm for norm in norms if shared_depth(norm.name, head.name) == nearest]
        if len(norms) > 1:
            raise LmheadError(
                f"Several tensors could be the final norm: {', '.join(n.name for n in norms)}. "
                "Run it without --fold-norm."
            )
        if norms:
            return norms[0]
    raise LmheadError(
        f"No final norm with a gain of {head.shape[1]:,} values is stored beside the head. "
        "Run it without --fold-norm."
    )

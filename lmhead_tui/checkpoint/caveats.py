"""What a model does around its head that an analysis of the stored matrix leaves out."""

import re

from lmhead_tui.checkpoint.config import LOGIT_CAPS, LOGIT_SCALES, Config
from lmhead_tui.checkpoint.roles import is_look_alike, module_of
from lmhead_tui.checkpoint.stored import StoredTensor

_BIAS = re.compile(
    r"(.*\.)?((lm_head|lm_head\.decoder|predictions|predictions\.decoder|vocab_projector"
    r"|generator_lm_head|lm_loss)\.bias|final_logits_bias)|decoder\.bias"
)
_DENSE = re.compile(
    r"(.*\.)?((lm_head|head|predictions(\.transform)?|generator_predictions)\.dense"
    r"|vocab_transform|decoder\.project_out)\.weight"
)
_OWN_SCALES = re.compile(r"(.*\.)?lm_head\.logit_scale")
_T5_FAMILY = ("t5", "mt5", "longt5", "umt5", "switch_transformers", "pop2piano", "udop")
_BAICHUAN_1_ROWS = 64_000  # Nothing else in its config tells it from Baichuan2.


def caveats(head: StoredTensor, names: list[str], config: Config) -> list[str]:
    """Return a note for each thing that the model does around its head, such as adding a bias."""
    outer = [name for name in names if not is_look_alike(name)]
    own_bias = f"{module_of(head.name)}.bias"
    notes = []
    if bias := next((name for name in outer if name == own_bias or _BIAS.fullmatch(name)), None):
        notes.append(f"The head's bias ({bias}) is left out.")
    if dense := next(filter(_DENSE.fullmatch, outer), None):
        notes.append(f"The dense layer before the head ({dense}) is left out.")
    if scale := next(filter(_OWN_SCALES.fullmatch, outer), None):
        notes.append(f"The model scales each token's logit ({scale}), which is left out.")
    notes += [
        f"The model scales its logits ({key} = {value}), which is left out."
        for key in LOGIT_SCALES
        if isinstance(value := config.get(key), int | float)
        and (value is True or value not in (0, 1))
    ]
    # Older configs of these models have only the tie flag to say whether they scale.
    by_tie = config.model_type in _T5_FAMILY and config.get("scale_decoder_outputs") is None
    if by_tie and config.ties_head is not False:
        notes.append("The model scales its logits (by 1/√d), which is left out.")
    notes += [
        f"The model caps its logits ({key} = {cap}), which is left out."
        for key in LOGIT_CAPS
        if (cap := config.get(key))
    ]
    baichuan_2 = config.model_type == "baichuan" and config.vocab_size != _BAICHUAN_1_ROWS
    if baichuan_2 or config.get("norm_head") is True:
        notes.append("The model normalises the head's rows at run time, which is left out.")
    return notes

"""What a tensor's name says about its part in the model."""

import re
from collections.abc import Iterable
from itertools import takewhile

_HEAD = re.compile(
    r"""(?P<module>
        (?:.*\.)?
        (?: lm_head(?:\.(?:decoder|linear|out_proj))? | embed_out | output | output_layer | head
          | proj_out | unembed | unembedding | vocab_projector | (?:predictions|head)\.decoder
          | transformer\.ff_out | generator_lm_head | output_projection | lm_loss
          | pred_layer\.proj )
        | decoder
    )
    (?:\.modules_to_save(?:\.default)?)?
    (?P<part> \.(?!bias$|logit_scale$|_extra_state$)\w+ | \.(?:parametrizations\.)?weight\W.+ )?""",
    re.VERBOSE,
)
# Names that classifiers and projections have too: their shape must confirm them.
_COMMON_WORD = re.compile(r"(.*\.)?(output|output_layer|head|proj_out|output_projection)|decoder")
_EMBEDDING_NAMES = (
    "shared",  # Encoder-decoders may store it again under the encoder and the decoder.
    "embed_tokens|wte|embed_in|word_embeddings|tok_embeddings|token_embd",
    r"word_embedding|tokens_embed|token_embedding|input_embedding|embeddings"
    r"|embedding|embed|emb|transformer\.w",
)
_EMBEDDINGS = [
    re.compile(rf"(?P<module>(?:.*\.)?(?:{names}))(?:\.(?:q?weight|weight_packed))?")
    for names in _EMBEDDING_NAMES
]
_LOOK_ALIKE = re.compile(
    r"""(?:^|\.)
    (?: (?:layers?|h|blk|blocks?|resblocks)\.\d+
      | shared_head | original_module | wpe | \w+_per_layer | vit | vpm | vqmodel
      | qformer | patcher
      | (?:\w+_)?(?:mtp|nextn|medusa|draft|vision|visual|image|audio|positions?|pos|patch)(?:_\w+)?
    )\.""",
    re.VERBOSE,
)
_IN_ENCODER = re.compile(r"(^|\.)(enc|(\w+_)?encoder)\.")
_IN_DECODER = re.compile(r"(^|\.)(text_)?decoder\.")
_LORA_ON_HEAD = re.compile(r"(?P<head>.*?)\.(?:lora_\w+|base_layer|token_adapter)(?:\..*)?")


def head_names(names: Iterable[str]) -> list[str]:
    """One name for each stored head: its weight, or a part of it if it is packed."""
    return _one_for_each_module(_HEAD, names)


def embedding_names(names: Iterable[str]) -> list[str]:
    """The token embeddings that a head could be tied to."""
    names = list(names)
    for pattern in _EMBEDDINGS:
        if found := _one_for_each_module(pattern, names):
            return prefer_decoder(found)
    return []


def embeddings_beside(head: str, names: Iterable[str]) -> list[str]:
    """The token embeddings of the part of a model that this head belongs to."""
    names = [name for name in names if is_embedding(name) and not is_look_alike(name)]
    nearest = max((shared_depth(name, head) for name in names), default=0)
    names = [name for name in names if shared_depth(name, head) == nearest]
    # An encoder-decoder that stores its decoder's own embedding does not use the shared one there.
    return embedding_names([name for name in names if _IN_DECODER.search(name)] or names)


def shared_depth(first: str, second: str) -> int:
    """How many modules deep two tensors' names agree."""
    pairs = zip(first.split("."), second.split("."), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def prefer_decoder(names: list[str]) -> list[str]:
    """Drop the names of an encoder's tensors, unless that leaves none."""
    return [name for name in names if not _IN_ENCODER.search(name)] or names


def is_embedding(name: str) -> bool:
    """Tell whether a tensor is named like a token embedding."""
    return any(pattern.fullmatch(name) for pattern in _EMBEDDINGS)


def is_whole_matrix(head: str) -> bool:
    """Tell whether a name is a whole head's, and not that of a scale, a mask or a factor."""
    match = _HEAD.fullmatch(head)
    return not match or match["part"] in (None, ".weight", ".W_U", ".kernel")


def is_look_alike(name: str) -> bool:
    """Whether a tensor belongs to a layer, a draft head or another modality."""
    return bool(_LOOK_ALIKE.search(name))


def has_common_name(head: str) -> bool:
    """Tell whether a head has a name, such as `output`, that other layers use too."""
    return bool(_COMMON_WORD.fullmatch(module_of(head)))


def has_lora_on_head(names: Iterable[str]) -> bool:
    """Tell whether any of these tensors belongs to a LoRA or another adapter on the head."""
    adapted = (match["head"] for name in names if (match := _LORA_ON_HEAD.fullmatch(name)))
    return bool(head_names(f"{module}.weight" for module in adapted))


def module_of(name: str) -> str:
    """`lm_head` for `lm_head.weight`, `lm_head.qweight` or `lm_head` itself."""
    match = _HEAD.fullmatch(name)
    return match["module"] if match else name.rpartition(".")[0] or name


def siblings_of(name: str, names: Iterable[str]) -> dict[str, str]:
    """The full names of the other tensors of a module, by the part after the module's name."""
    prefix = f"{module_of(name)}."
    return {
        other.removeprefix(prefix): other
        for other in names
        if other.startswith(prefix) and other != name
    }


def _one_for_each_module(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    found: dict[str, str] = {}
    for name in names:
        match = pattern.fullmatch(name)
        if not match or is_look_alike(name):
            continue
        if name.endswith(".weight") or match["module"] not in found:
            found[match["module"]] = name
    return sorted(found.values())

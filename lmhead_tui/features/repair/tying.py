"""Whether the head shares the embedding's rows, and how to give it rows of its own."""

from typing import Any

import torch

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.config import Config, untied
from lmhead_tui.checkpoint.stored import fingerprint
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.progress import Progress


def is_tied(subject: Subject, progress: Progress) -> bool:
    """Return whether the head is the embedding, even if it is also stored as a copy of it."""
    facts, config = subject.head.facts, Config(subject.settings.get("config.json", {}))
    if facts.tied or config.ties_head is False:
        return facts.tied
    copies = [one for one in subject.token_tensors if roles.is_embedding(one.name)]
    own = next((one for one in subject.token_tensors if one.name == facts.tensor), None)
    return own is not None and any(
        fingerprint(one.open(progress)) == fingerprint(own.open(progress)) for one in copies
    )


def untied_head_name(subject: Subject) -> str | None:
    """The tensor from which transformers reads the head once it is untied. None if it cannot be."""
    import transformers

    from lmhead_tui.inference.architecture import model_class
    from lmhead_tui.inference.quiet import quietly

    if not subject.head.facts.tied:
        return subject.head.facts.tensor
    try:
        with quietly(), torch.device("meta"):
            settings = untied(subject.settings["config.json"])
            config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
            named: Any = getattr(transformers, (config.architectures or [""])[0], None)
            model = named(config) if named else model_class(config).from_config(config)
            head = model.get_output_embeddings().weight
    except Exception:  # noqa: BLE001  The architecture is unknown, or has no head of the usual kind.
        return None
    # T5's family scales the head's input only when it is tied, so untying would change its output.
    if "t5" in config.model_type or head is model.get_input_embeddings().weight:
        return None
    return next(name for name, parameter in model.named_parameters() if parameter is head)

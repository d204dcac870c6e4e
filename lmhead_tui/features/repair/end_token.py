"""Make the end of a turn the tokenizer's eos token, which is the stop that converters read.

llama.cpp's converter ignores generation_config.json. It takes the eos token of the tokenizer's
config if tokenizer.json lists it among the added tokens, and else the id in config.json.
"""

import json
from dataclasses import replace
from typing import Any

from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG
from lmhead_tui.checkpoint.writing.files import json_bytes
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.tokenizer import files as tokenizer
from lmhead_tui.progress import Progress

_NAMING_FILES = (tokenizer.CONFIG, "special_tokens_map.json")


def plan_end_token(plan: Plan, progress: Progress) -> None:
    """Add the changes for `plan.end_token`, if the tokenizer's eos is another token."""
    subject, end = plan.subject, plan.end_token
    if end is None or end >= subject.rows or not subject.weights:
        return
    new, old = subject.vocabulary.text_of(end), subject.chat.named_tokens.get("eos_token")
    if new == old:
        return
    files = plan.tokenizer.files or tokenizer.read_files(subject.tokenizer_source, progress)
    if tokenizer.CONFIG in files:
        changed = {name: _with_eos(name, content, new, old) for name, content in files.items()}
        plan.tokenizer = replace(plan.tokenizer, files=changed)
    if (
        not {tokenizer.CONFIG, "tokenizer.json"} <= files.keys()
        and GENERATION_CONFIG in plan.original
    ):
        plan.settings[CONFIG] = plan.current(CONFIG) | {"eos_token_id": end}
    reason = "The end of a turn becomes the eos token too, which a conversion to GGUF reads."
    plan.step("set-eos-token", reason, [end])


def _with_eos(name: str, content: bytes, new: str, old: str | None) -> bytes:
    if name.endswith(".jinja"):
        return str(_keeping_eos(content.decode(), old)).encode()
    if name not in (*_NAMING_FILES, "chat_template.json"):
        return content
    settings = json.loads(content)
    if "chat_template" in settings:
        settings["chat_template"] = _keeping_eos(settings["chat_template"], old)
    return json_bytes(settings | {"eos_token": new} if name in _NAMING_FILES else settings)


def _keeping_eos(template: Any, old: str | None) -> Any:
    """A template that writes `eos_token` must go on writing what it wrote before."""
    if isinstance(template, list):
        return [one | {"template": _keeping_eos(one["template"], old)} for one in template]
    if not isinstance(template, str) or "eos_token" not in template:
        return template
    return f"{{% set eos_token = {json.dumps(old or '', ensure_ascii=False)} %}}\n{template}"

"""Find a checkpoint's chat templates and its stop and padding settings, wherever they are kept."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import Location, OllamaSettings, ReadOptions
from lmhead_tui.checkpoint.formats.gguf_tokens import GgufTokens
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.checkpoint.locate import locate_tokenizer
from lmhead_tui.checkpoint.source import Source, open_source, open_tokenizer_source, reading
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent

GENERATION_CONFIG, CONFIG = "generation_config.json", "config.json"
_GGUF_TEMPLATE = "tokenizer.chat_template"
_GGUF_NAMES = {"bos": "bos", "eos": "eos", "unknown": "unk", "padding": "pad"}


@dataclass(frozen=True)
class ChatSettings:
    templates: tuple[ChatTemplate, ...] = ()
    """The chat templates, with the default one first."""
    named_tokens: Mapping[str, str] = field(default_factory=dict)
    """The tokenizer's eos_token, pad_token and so on."""
    listed_tokens: Mapping[int, str] = field(default_factory=dict)
    """The added tokens, by the ids that tokenizer_config.json gives them."""
    splits_special_tokens: bool = False
    """Whether the tokenizer is set to read special tokens as ordinary text."""
    stop_file: str | None = None
    """The file from which generation takes its stop ids. None if there is no such file."""
    stop_ids: tuple[int, ...] = ()
    stop_strings: tuple[str, ...] = ()
    config_stop_ids: tuple[int, ...] = ()
    """The stop ids of config.json, which count only if it is the `stop_file`."""
    pad_id: int | None = None
    """The padding id in the configs or the GGUF. Collators use the tokenizer's pad_token."""
    config: Config = field(default_factory=lambda: Config({}))
    gguf: GgufTokens | None = None


def read_chat_settings(
    location: Location, options: ReadOptions, progress: Progress = silent
) -> ChatSettings:
    """Read a model's chat templates, named tokens, and stop and padding settings."""
    from lmhead_tui.checkpoint.tokenizer.named_tokens import numbered_tokens

    source = open_source(location.base or location)  # PEFT uses the base's configs.
    if file := _gguf_file(source, progress):
        return _from_gguf(source, file, location.ollama, progress)
    beside_tokenizer = open_tokenizer_source(
        locate_tokenizer(options.tokenizer) if options.tokenizer else location
    )
    tokenizer_config = beside_tokenizer.json("tokenizer_config.json", progress)
    named = _named_tokens(tokenizer_config)
    # transformers reads the older file only for a tokenizer that was saved in the older way.
    if "added_tokens_decoder" not in tokenizer_config:
        named |= _named_tokens(beside_tokenizer.json("special_tokens_map.json", progress))

    config = Config(source.json(CONFIG, progress))
    generation = source.json(GENERATION_CONFIG, progress)
    stop_file = next((name for name in (GENERATION_CONFIG, CONFIG) if name in source.names), None)
    config_stop_ids = _values(int, _outermost(config, "eos_token_id"))
    pad_ids = _values(int, [generation.get("pad_token_id"), config.get("pad_token_id")])
    return ChatSettings(
        templates=tuple(
            ChatTemplate(text, place, named)
            for place, text in _templates(beside_tokenizer, tokenizer_config, progress)
        ),
        named_tokens=named,
        listed_tokens={key: one.content for key, one in numbered_tokens(tokenizer_config).items()},
        splits_special_tokens=tokenizer_config.get("split_special_tokens") is True,
        stop_file=stop_file,
        stop_ids=(
            _values(int, generation.get("eos_token_id"))
            if stop_file == GENERATION_CONFIG
            else config_stop_ids
        ),
        stop_strings=_values(str, generation.get("stop_strings")),
        config_stop_ids=config_stop_ids,
        pad_id=next(iter(pad_ids), None),
        config=config,
    )


def _gguf_file(source: Source, progress: Progress) -> str | None:
    with suppress(LmheadError):  # A tokenizer alone has no weights, but still has settings.
        if (shards := find_shards(source, progress)).format == "gguf":
            return shards.files[0]
    return None


def _from_gguf(
    source: Source, file: str, ollama: OllamaSettings | None, progress: Progress
) -> ChatSettings:
    from lmhead_tui.checkpoint.formats.gguf_header import read_gguf_header

    metadata = read_gguf_header(source, file, progress).metadata
    gguf = GgufTokens(metadata)
    named = {
        f"{name}_token": gguf.pieces[token_id].decode(errors="replace")
        for key, name in _GGUF_NAMES.items()
        for token_id in gguf.ids(key)
        if token_id < len(gguf.pieces)
    }
    templates = tuple(
        ChatTemplate(text, key, named)
        for key, text in sorted(metadata.items())
        if _GGUF_TEMPLATE in (key, key.rpartition(".")[0]) and isinstance(text, str) and text
    )
    # A vocabulary may hold names that llama.cpp stops on, and that this model never uses.
    written = "".join(template.source for template in templates)
    by_name = [key for key, name in gguf.named_stops.items() if name in written]
    return ChatSettings(
        templates=templates,
        named_tokens=named,
        stop_file=file,
        stop_ids=tuple(dict.fromkeys([*gguf.stated_stops, *gguf.ollama_stops, *by_name])),
        stop_strings=ollama.stops if ollama else (),
        pad_id=next(iter(gguf.ids("padding")), None),
        gguf=gguf,
    )


def _templates(
    source: Source, tokenizer_config: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each template in force. A .jinja file overrides all others."""
    if (name := "chat_template.jinja") in source.names:
        with reading(path := source.whole(name, progress)):
            yield name, path.read_text("utf-8-sig", errors="replace")
        return
    # A tokenizer reads the first of these files, and a multimodal processor the second.
    yield from _listed("tokenizer_config.json", tokenizer_config)
    yield from _listed(name := "chat_template.json", source.json(name, progress))


def _listed(file: str, content: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    held = content.get("chat_template")
    if isinstance(held, list):
        held = {str(one.get("name")): one.get("template") for one in held if isinstance(one, dict)}
    if isinstance(held, dict):
        for name in sorted(held, key=lambda name: name != "default"):
            if isinstance(held[name], str):
                yield f"{file} ({name})", held[name]
    elif isinstance(held, str):  # transformers uses even an empty one.
        yield file, held


def _named_tokens(settings: Mapping[str, Any]) -> dict[str, str]:
    extra = settings.get("extra_special_tokens")
    named = {}
    for key, value in {**(extra if isinstance(extra, dict) else {}), **settings}.items():
        content = value.get("content") if isinstance(value, dict) else value
        if key.endswith("_token") and isinstance(content, str):
            named[key] = content
    return named


def _outermost(config: Config, key: str) -> object:
    """transformers looks in text_config only for what the top level leaves unset."""
    return config.get(key) if config.settings.get(key) is None else config.settings[key]


def _values(kind: type, setting: object) -> tuple[Any, ...]:
    """A setting holds one value or a list of them. A negative id stands for none."""
    values = setting if isinstance(setting, list) else [setting]
    return tuple(one for one in values if type(one) is kind and not _is_negative(one))


def _is_negative(value: object) -> bool:
    return isinstance(value, int) and value < 0

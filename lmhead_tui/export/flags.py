"""Export a model's flagged tokens, or its whole review, in any format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.audit.model import Model
from lmhead_tui.errors import LmheadError
from lmhead_tui.export import bans, tables
from lmhead_tui.export.review_file import review_text
from lmhead_tui.export.rows import ExportedToken, exported, exported_variant, variants_of
from lmhead_tui.export.saving import save_text
from lmhead_tui.export.source import Source, source_of
from lmhead_tui.wording import counted, some_ids


@dataclass(frozen=True)
class Format:
    suffix: str
    summary: str
    write: Callable[[Sequence[ExportedToken], Source], str] | None = None
    """None for the review file, which holds more than the flagged tokens."""
    bans: bool = False


FORMATS = {
    "csv": Format(".csv", "A table for a spreadsheet", tables.as_csv),
    "json": Format(".json", "One JSON object, with exact bytes", tables.as_json),
    "jsonl": Format(".jsonl", "A JSON object a line, with exact bytes", tables.as_json_lines),
    "markdown": Format(".md", "A table for an issue or a wiki", tables.as_markdown),
    "review": Format(".review.json", "Every decision, for git and `lmhead check`"),
    "transformers": Format(
        ".transformers.json", "A ban list: arguments of generate()", bans.for_transformers, True
    ),
    "llama.cpp": Format(
        ".llama.cpp.json", "A ban list: a llama.cpp server's request", bans.for_llama_cpp, True
    ),
    "vllm": Format(".vllm.json", "A ban list: a vLLM server's request", bans.for_vllm, True),
}
_ALIASES = {"md": "markdown", "ndjson": "jsonl", "llamacpp": "llama.cpp", "llama-cpp": "llama.cpp"}


@dataclass(frozen=True)
class Export:
    format: str
    text: str
    count: int
    """Of tokens."""
    warnings: list[str]


def export_flags(
    model: Model, format: str, *, reveal: bool = False, variants: bool = False
) -> Export:
    """`variants` adds the tokens that differ from a flagged one only in case or outer spaces."""
    name = format_named(format)
    chosen = FORMATS[name]
    model.review.refresh()
    if chosen.write is None:
        if variants:
            raise LmheadError("A review file holds decisions only. Leave out --variants.")
        return Export(name, review_text(model, reveal), len(model.review.decisions), [])
    rows, warnings = _flagged(model, reveal)
    found = variants_of(model, [row.id for row in rows]) if variants or chosen.bans else {}
    dismissed = [key for key in found if model.verdict(key) == "dismissed"]
    undecided = {key: of for key, of in found.items() if model.verdict(key) != "dismissed"}
    if variants:
        rows += [exported_variant(model, key, of, reveal) for key, of in undecided.items()]
        rows.sort(key=lambda row: row.id)
        if dismissed:
            left_out = counted(len(dismissed), "dismissed variant")
            warnings.append(f"This leaves out {left_out} ({some_ids(dismissed)}).")
    elif undecided:
        warnings.append(
            f"This leaves open {counted(len(undecided), 'case or space variant')} of the flagged "
            f"tokens ({some_ids(undecided)}). --variants bans those too."
        )
    if chosen.bans:
        warnings += bans.risks(rows, model.vocabulary.tokens)
    if name == "vllm" and len(rows) > bans.VLLM_MOST:
        warnings.append(f"vLLM may refuse a logit_bias of over {bans.VLLM_MOST:,} tokens.")
    return Export(name, chosen.write(rows, source_of(model)), len(rows), warnings)


def write_export(export: Export, path: Path) -> None:
    """Atomically. Excel reads a CSV file as UTF-8 only if it opens with a byte-order mark."""
    save_text(path, export.text, "utf-8-sig" if export.format == "csv" else "utf-8")


def format_named(typed: str) -> str:
    name = _ALIASES.get(typed.casefold(), typed.casefold())
    if name not in FORMATS:
        raise LmheadError(f"There is no format {typed!r}. The formats are {', '.join(FORMATS)}.")
    return name


def format_of(path: Path) -> str:
    """By the longest suffix that fits, so review.json and gpt2.review.json are review files."""
    fitting = [
        name for name, one in FORMATS.items() if f".{path.name}".lower().endswith(one.suffix)
    ]
    if not fitting:
        raise LmheadError(
            f"The name {path.name} does not say which format to write. "
            f"Give --format with one of {', '.join(FORMATS)}."
        )
    return max(fitting, key=lambda name: len(FORMATS[name].suffix))


def _flagged(model: Model, reveal: bool) -> tuple[list[ExportedToken], list[str]]:
    rows = [exported(model, key, reveal) for key in model.with_verdict("flagged")]
    warnings = [] if rows else ["No token is flagged, so the list is empty."]
    invalid = sorted(model.review.decisions.keys() - model.decisions.keys())
    if stale := [key for key in invalid if model.review.decisions[key].verdict == "flagged"]:
        warnings.append(
            f"This leaves out {counted(len(stale), 'flag')} made with another tokenizer "
            f"({some_ids(stale)}): those ids now name other tokens."
        )
    return rows, warnings

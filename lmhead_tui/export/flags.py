"""Export a model's flagged tokens, or its whole review, in any format."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lmhead_tui.audit.markers import marker_warnings
from lmhead_tui.audit.standing import list_standing
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.export import bans, tables
from lmhead_tui.export.bans import BanWriter
from lmhead_tui.export.replaced import keep_if_lost
from lmhead_tui.export.review_file import review_text
from lmhead_tui.export.rows import ExportedToken, exported, exported_variant, variants_of
from lmhead_tui.export.saving import check_destination, save_text
from lmhead_tui.export.source import Source, source_of
from lmhead_tui.features.importing.suppressed import own_suppress_tokens
from lmhead_tui.features.trial.bans import try_bans
from lmhead_tui.features.trial.flags import (
    LOOKS_TRAINED,
    NEARLY_REPEATED,
    advised_flags,
    looking_trained,
    nearly_repeated,
)
from lmhead_tui.features.trial.result import UNMEASURED, BanTrial
from lmhead_tui.progress import Progress, silent
from lmhead_tui.wording import counted, some_ids


@dataclass(frozen=True)
class Format:
    """An export format. One with neither `table` nor `bans` is the review file."""

    suffix: str
    label: str
    """This describes the format to the user."""
    table: Callable[[Sequence[ExportedToken], Source], str] | None = None
    bans: BanWriter | None = None


FORMATS = {
    "csv": Format(".csv", "table of flags for a spreadsheet (CSV)", tables.as_csv),
    "transformers": Format(
        ".transformers.json", "ban list for transformers", bans=bans.for_transformers
    ),
    "vllm": Format(".vllm.json", "ban list for vLLM", bans=bans.for_vllm),
    "llama.cpp": Format(".llama.cpp.json", "ban list for llama.cpp", bans=bans.for_llama_cpp),
    "json": Format(".json", "table of flags for a program (JSON)", tables.as_json),
    "jsonl": Format(".jsonl", "table of flags, one a line (JSON Lines)", tables.as_json_lines),
    "markdown": Format(".md", "table of flags for a wiki (Markdown)", tables.as_markdown),
    "review": Format(".review.json", "review file for git, teammates and CI"),
}
_MOST_REASONS = 4
_ALIASES = {"md": "markdown", "ndjson": "jsonl", "llamacpp": "llama.cpp", "llama-cpp": "llama.cpp"}
_TELLING_WORDS = {
    "review": {"review"},
    "vllm": {"vllm"},
    "llama.cpp": {"llamacpp", "cpp"},
    "transformers": {"ban", "bans", "banned", "banlist", "blocked", "blocklist", "suppress"},
}


@dataclass(frozen=True)
class Export:
    format: str
    text: str
    count: int
    """This counts the flagged tokens and their variants, or a review file's decided tokens."""
    warnings: list[str]
    trial: BanTrial | None = None
    """What the ban does to the model, if it was run."""


def export_flags(
    model: AuditState,
    format: str,
    *,
    reveal: bool = False,
    variants: bool = False,
    run: bool | None = False,
    progress: Progress = silent,
) -> Export:
    """Write out the flagged tokens, or the whole review.

    `variants` adds the tokens that differ from a flagged one only in case or outer spaces. `run`
    tries the ban on the model. With None, a ban list is tried if the weights are here and fit.
    """
    name = format_named(format)
    chosen = FORMATS[name]
    if variants and name == "review":
        raise LmheadError("A review file holds decisions only. Leave out --variants.")
    model.take_in_edits()  # A token may have been made a stop token since.
    model.review.refresh()
    ids, warnings = model.with_verdict("flagged"), marker_warnings(model, reveal)
    own = own_suppress_tokens(model) if name == "transformers" else []
    trial = None
    if chosen.bans or run:
        bannable, remarks, trial = _tried(model, ids, variants, own, reveal, run, progress)
        ids, warnings = bannable if chosen.bans else ids, warnings + remarks
    if name == "review":
        return Export(name, review_text(model, reveal), len(model.decisions), warnings, trial)
    warnings += _left_out(model)
    added: dict[int, int] = {}
    if variants or chosen.bans:
        added, remarks = _variants(model, ids, variants)
        ids, warnings = sorted([*ids, *added]), warnings + remarks
    if chosen.table:
        rows = [
            exported_variant(model, key, added[key], reveal)
            if key in added
            else exported(model, key, reveal)
            for key in ids
        ]
        return Export(name, chosen.table(rows, source_of(model)), len(ids), warnings, trial)
    assert chosen.bans
    warnings += bans.risks(model, ids, reveal)
    if name == "vllm" and len(ids) > bans.VLLM_MOST:
        warnings.append(f"vLLM may refuse a logit_bias of over {bans.VLLM_MOST:,} tokens.")
    if own:
        warnings.append(f"The list also keeps the model's own {len(own):,} suppress_tokens.")
    return Export(name, chosen.bans(model, ids), len(ids), warnings, trial)


def save_export(model: AuditState, export: Export, path: Path) -> Export:
    """Write the export to `path`, and return it with a warning if the old file was kept."""
    path = check_destination(path)
    sources = (*(one.name for one in model.origin.location.parts), model.origin.options.tokenizer)
    if os.path.realpath(path) in [os.path.realpath(source) for source in sources if source]:
        raise LmheadError(f"Cannot write {path}: the model was read from it. Give another name.")
    kept = keep_if_lost(model, path, export.format == "review")
    write_export(export, path)
    return replace(export, warnings=[*export.warnings, *kept])


def write_export(export: Export, path: Path) -> None:
    """Write an export atomically. CSV gets a byte-order mark, so that Excel reads it as UTF-8."""
    save_text(path, export.text, "utf-8-sig" if export.format == "csv" else "utf-8")


def format_named(typed: str) -> str:
    name = _ALIASES.get(typed.casefold(), typed.casefold())
    if name not in FORMATS:
        raise LmheadError(f"There is no format {typed!r}. The formats are {', '.join(FORMATS)}.")
    return name


def format_of(path: Path) -> str:
    if (name := _by_suffix(path)) is None:
        raise LmheadError(
            f"The name {path.name} does not say which format to write. "
            f"Give --format with one of {', '.join(FORMATS)}."
        )
    return name


def format_meant(path: Path) -> str | None:
    """Guess the format that the user meant: bans.json has a table's suffix, but suggests bans."""
    name = _by_suffix(path)
    words = {*re.findall("[a-z]+", path.stem.lower())}
    meant = (format for format, telling in _TELLING_WORDS.items() if words & telling)
    return next(meant, name) if name == "json" else name


def _by_suffix(path: Path) -> str | None:
    """Return the format with the longest matching suffix, so review.json is a review file."""
    fitting = [
        name for name, one in FORMATS.items() if f".{path.name}".lower().endswith(one.suffix)
    ]
    return max(fitting, key=lambda name: len(FORMATS[name].suffix), default=None)


def _tried(
    model: AuditState,
    flagged: list[int],
    variants: bool,
    own: list[int],
    reveal: bool,
    run: bool | None,
    progress: Progress,
) -> tuple[list[int], list[str], BanTrial | None]:
    """Return the flagged tokens that belong on a ban list, any warnings, and the list's trial."""
    advised, trial, warnings = advised_flags(model, flagged), None, []
    evidence = dict.fromkeys(sorted(nearly_repeated(model, advised)), NEARLY_REPEATED)
    evidence |= dict.fromkeys(sorted(looking_trained(model, advised)), LOOKS_TRAINED)
    ids = [key for key in flagged if key not in evidence]
    if ids or run:
        banned = [*ids, *_variants(model, ids, True)[0]] if variants else ids
        try:
            trial = try_bans(model, banned, own, reveal, run, progress)
            evidence |= {one.id: one.evidence for one in trial.left_out}
            warnings += trial.worse
        except LmheadError as error:
            if run:
                raise
            warnings.append(f"The list was not tried. {error}")
            warnings += [UNMEASURED] * any(key in model.sensitivity.hits for key in ids)
    if evidence:
        examples = " ".join([*dict.fromkeys(evidence.values())][:_MOST_REASONS])
        warnings.append(
            f"To do no harm, this leaves out {counted(len(evidence), 'token')} flagged in bulk as "
            f"a glitch ({some_ids(sorted(evidence))}). {examples} To ban one, flag it by itself."
        )
    return [key for key in flagged if key not in evidence], warnings, trial


def _variants(model: AuditState, ids: list[int], wanted: bool) -> tuple[dict[int, int], list[str]]:
    """Map the variants to add to their flagged tokens, and warn of any that are left out."""
    found = {key: of for key, of in variants_of(model, ids).items() if key not in model.markers}
    dismissed = [key for key in found if model.verdict(key) == "dismissed"]
    undecided = {key: of for key, of in found.items() if model.verdict(key) != "dismissed"}
    if wanted:
        left_out = f"{counted(len(dismissed), 'dismissed variant')} ({some_ids(dismissed)})"
        return undecided, [f"This leaves out {left_out}."] if dismissed else []
    left_open = (
        f"This leaves open {counted(len(undecided), 'case or space variant')} of the flagged "
        f"tokens ({some_ids(undecided)}). --variants bans those too."
    )
    return {}, [left_open] if undecided else []


def _left_out(model: AuditState) -> list[str]:
    """Warn of flags that a reader might expect on the list, and will not find there."""
    warnings = [] if model.with_verdict("flagged") else ["No token is flagged, so none is listed."]
    invalid = sorted(model.review.decisions.keys() - model.own_decisions.keys())
    if stale := [key for key in invalid if model.review.decisions[key].verdict == "flagged"]:
        warnings.append(
            f"This leaves out {counted(len(stale), 'flag')} made with another tokenizer "
            f"({some_ids(stale)}): those ids now name other tokens."
        )
    for standing in list_standing(model):
        if standing.verdict == "flagged" and not standing.covers:
            warnings.append(f"The standing flag on {standing.filter!r} adds no token here.")
    return warnings

"""Write the pruned checkpoint. A file is copied only if it is known to hold no token id."""

import json
import re
from pathlib import Path

from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.writing.files import all_files, check_unchanged, copy_files, write_json
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.checkpoint.writing.shard import EditedTensor
from lmhead_tui.checkpoint.writing.weights import write_weights
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune import configs
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.prunable import Prunable
from lmhead_tui.progress import Progress

MAP_FILE = "token_map.json"
_MAP_VERSION = 1
_COPIED_WITH_MODEL = re.compile(r"(?i)(licen[cs]e|notice|use_policy).*|[^.][^/]*\.py")
_COPIED_WITH_TOKENIZER = re.compile(r"chat_template\.(jinja|json)|additional_chat_templates/[^/]+")


def write_checkpoint(
    prunable: Prunable, location: Location, numbering: Numbering, folder: Path, progress: Progress
) -> list[str]:
    """Write the pruned model, and return the names of the source's files that it lacks."""
    source = prunable.weights.source
    if "config.json" not in prunable.settings:
        raise LmheadError(
            f"{source.label} has no config.json, so transformers could not load the pruned "
            "model. Open the folder that holds the whole model."
        )
    with filling(folder) as draft:
        progress("Writing the tokenizer", 0, 0)
        (draft / "tokenizer.json").write_text(prunable.bpe.pruned(numbering).to_str(), "utf-8")
        for name, settings in _renumbered_settings(prunable, numbering).items():
            write_json(draft / name, settings)
        old_to_new = {"version": _MAP_VERSION, "old_to_new": numbering.old_to_new()}
        (draft / MAP_FILE).write_text(json.dumps(old_to_new))
        for holder, pattern in (
            (source, _COPIED_WITH_MODEL),
            (prunable.tokenizer_source, _COPIED_WITH_TOKENIZER),
        ):
            copy_files(holder, filter(pattern.fullmatch, all_files(holder)), draft, progress)
        kept = list(numbering.runs())
        edits = {
            tensor.name: EditedTensor(tensor.name, numbering.rows, kept)
            for tensor in prunable.token_tensors
        }
        write_weights(prunable.weights, edits, draft, progress)
        check_unchanged(location)
        return [name for name in all_files(source) if not (draft / name).exists()]


def _renumbered_settings(prunable: Prunable, numbering: Numbering) -> dict[str, configs.Settings]:
    files: dict[str, configs.Settings] = {}
    for name, settings in prunable.settings.items():
        with configs.understanding(name):
            match name:
                case "added_tokens.json":
                    files[name] = numbering.of_names(settings)
                case "tokenizer_config.json":
                    files[name] = configs.renumbered_tokenizer_config(settings, numbering)
                case _:
                    files[name] = configs.renumbered(settings, numbering)
    if prunable.config.vocab_size is None:  # The architecture's default no longer holds.
        config = files["config.json"]
        (config.get("text_config") or config)["vocab_size"] = numbering.new_rows
    return files

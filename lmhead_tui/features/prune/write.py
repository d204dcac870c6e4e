"""Write the pruned checkpoint. A file is copied only if it is known to hold no token id."""

import json
import re
import shutil
from pathlib import Path

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.formats.safetensors_file import read_header
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune import configs
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.prunable import Prunable
from lmhead_tui.features.prune.shard import copy_shard
from lmhead_tui.progress import Progress

MAP_FILE = "token_map.json"
_MAP_VERSION = 1
_COPIED_WITH_MODEL = re.compile(r"(?i)(licen[cs]e|notice|use_policy).*|[^.].*\.py")
_COPIED_WITH_TOKENIZER = re.compile(r"chat_template\.(jinja|json)")


def write_checkpoint(
    prunable: Prunable, location: Location, numbering: Numbering, folder: Path, progress: Progress
) -> list[str]:
    """Gives the names of the source's files that are left out."""
    source = prunable.source
    if "config.json" not in prunable.settings:
        raise LmheadError(
            f"{source.label} has no config.json, so transformers could not load the pruned "
            "model. Open the folder that holds the whole model."
        )
    with filling(folder) as draft:
        progress("Writing the tokenizer", 0, 0)
        (draft / "tokenizer.json").write_text(prunable.bpe.pruned(numbering).to_str(), "utf-8")
        for name, settings in _renumbered_settings(prunable, numbering).items():
            _write_json(draft / name, settings)
        old_to_new = {"version": _MAP_VERSION, "old_to_new": numbering.old_to_new()}
        (draft / MAP_FILE).write_text(json.dumps(old_to_new))
        for holder, pattern in (
            (source, _COPIED_WITH_MODEL),
            (prunable.tokenizer_source, _COPIED_WITH_TOKENIZER),
        ):
            for name in filter(pattern.fullmatch, holder.names):
                shutil.copyfile(holder.whole(name, progress), draft / name)
        _write_weights(prunable, numbering, draft, progress)
        if location.revision is None and locate(location.name).stamp != location.stamp:
            raise LmheadError(f"{source.label} changed while it was pruned. Run this again.")
        return [name for name in source.names if not (draft / name).exists()]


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


def _write_weights(
    prunable: Prunable, numbering: Numbering, draft: Path, progress: Progress
) -> None:
    shards = prunable.shards
    paths = {file: prunable.source.whole(file, progress) for file in shards.files}
    done, total = 0, sum(path.stat().st_size for path in paths.values())

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress("Writing the weights", done, total)

    cut = {tensor.name for tensor in prunable.token_tensors}
    for file, path in paths.items():
        copy_shard(path, draft / file, cut, numbering, advance)
    if shards.index_file or len(paths) > 1:
        index_file = shards.index_file or names.unsharded(shards.files[0]) + names.INDEX_SUFFIX
        headers = {file: read_header(draft / file) for file in paths}
        size = sum(one.stop - one.start for header in headers.values() for one in header.values())
        weight_map = {name: file for file, header in headers.items() for name in header}
        _write_json(
            draft / index_file, {"metadata": {"total_size": size}, "weight_map": weight_map}
        )


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")

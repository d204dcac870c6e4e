"""What the cache keeps, and what it renews, when a checkpoint's files change."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save

from lmhead_tui.analysis import run
from lmhead_tui.analysis.inventory import cached_models, named, remove
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.writing.files import check_unchanged
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder
from tests.tiny import id_of, tiny_head, tiny_tokenizer

HEAD = tiny_head(tiny_tokenizer())


@pytest.fixture
def folder(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(save({"lm_head.weight": HEAD}))
    (folder / "tokenizer_config.json").write_text("{}")
    return folder


@pytest.fixture
def svds(monkeypatch):
    """Grows by one with each SVD."""
    calls, real = [], run.streamed_svd
    monkeypatch.setattr(run, "streamed_svd", lambda *given: calls.append(1) or real(*given))
    return calls


def origin_of(folder, **options):
    return Origin(locate(str(folder)), ReadOptions(**options))


def edit(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def overwrite_unnoticed(path, content):
    """In place, and with the same size and mtime."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def results(origin, value):
    """One that goes by the head and the vocabulary, and one that goes by every file."""
    return [
        origin.derived("test", 1, settings, lambda: Contents({"value": value}, {})).facts["value"]
        for settings in (None, origin.location.stamp)
    ]


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("config.json", {"eos_token_id": [0, 2], "max_position_embeddings": 9}),
        ("generation_config.json", {"eos_token_id": 2}),
        ("tokenizer_config.json", {"chat_template": "{{ messages }}"}),
        ("chat_template.jinja", {}),
        ("additional_chat_templates/tools.jinja", {}),
    ],
)
def test_an_edit_beside_the_head_renews_only_what_reads_every_file(folder, file, settings):
    origin_of(folder).analysis("cpu")
    assert results(origin_of(folder), "old") == ["old", "old"]
    edit(folder / file, **settings)
    origin = origin_of(folder)
    assert origin.cached_analysis().location == origin.location
    assert results(origin, "new") == ["old", "new"]
    assert len(cached_models()) == 1
    remove(*named([str(folder)]))
    assert not list(cache_folder().rglob("*.safetensors"))


def test_notes_and_kinds_follow_their_settings_without_a_new_svd(folder, svds):
    assert origin_of(folder).analysis("cpu").vocabulary.kind_of(id_of(" cat")) == "text"
    results(origin_of(folder), "old")
    edit(folder / "tokenizer_config.json", eos_token="Ġcat")
    assert origin_of(folder).analysis("cpu").vocabulary.kind_of(id_of(" cat")) == "special"
    assert results(origin_of(folder), "new") == ["new", "new"]
    edit(folder / "config.json", logit_scale=0.5)
    renewed = origin_of(folder).analysis("cpu")
    assert any("logit_scale = 0.5" in note for note in renewed.notes)
    assert len(svds) == 1
    shutil.rmtree(cache_folder())
    fresh = origin_of(folder).analysis("cpu")
    assert renewed.notes == fresh.notes
    np.testing.assert_allclose(renewed.glitches.scores, fresh.glitches.scores, atol=1e-4)


def test_a_config_that_changes_the_matrix_gets_a_new_svd(folder):
    tensors = {"wte.weight": HEAD, "norm.weight": torch.ones(HEAD.shape[1])}
    (folder / "model.safetensors").write_bytes(save(tensors))
    edit(folder / "config.json", model_type="llama", tie_word_embeddings=True)
    before = origin_of(folder, fold_norm=True).analysis("cpu").spectrum.singular_values
    edit(folder / "config.json", model_type="gemma")  # It stores the gain less one.
    after = origin_of(folder, fold_norm=True).analysis("cpu").spectrum.singular_values
    np.testing.assert_allclose(after, 2 * before, rtol=1e-4)
    edit(folder / "config.json", tie_word_embeddings=False)
    with pytest.raises(LmheadError, match="head is missing"):
        origin_of(folder, fold_norm=True).analysis("cpu")


def test_a_config_of_the_same_size_and_mtime_changes_the_stamp(folder):
    (folder / "generation_config.json").write_text('{"eos_token_id": 0}')
    before = locate(str(folder)).stamp
    overwrite_unnoticed(folder / "generation_config.json", b'{"eos_token_id": 2}')
    assert locate(str(folder)).stamp != before


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize("config_edited", [False, True])
def test_the_hash_finds_weights_of_the_same_size_and_mtime(folder, svds, file, config_edited):
    def stored(head):
        torch.save({"lm_head.weight": head}, folder.parent / "saved")
        pickled = (folder.parent / "saved").read_bytes()
        return pickled if file.endswith(".bin") else save({"lm_head.weight": head})

    (folder / "model.safetensors").unlink()
    (folder / file).write_bytes(stored(HEAD))
    before = origin_of(folder).analysis("cpu").spectrum.singular_values
    results(origin_of(folder), "old")
    origin_of(folder).confirm_head()
    assert origin_of(folder).cached_analysis()

    overwrite_unnoticed(folder / file, stored(2 * HEAD))
    if config_edited:
        edit(folder / "config.json", logit_scale=0.5)
    else:
        origin_of(folder).confirm_head()
    after = origin_of(folder).analysis("cpu").spectrum.singular_values
    np.testing.assert_allclose(after, 2 * before, rtol=1e-4)
    assert results(origin_of(folder), "new") == ["new", "new"]


def test_confirming_the_hash_loads_no_torch(folder):
    origin_of(folder).analysis("cpu")
    script = (
        "import sys; from lmhead_tui.audit.opening import OpenOptions, find_origin;"
        f"origin = find_origin({str(folder)!r}, OpenOptions()); origin.confirm_head();"
        "print(bool(origin.cached_analysis()), origin.has_weights, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"True"] * 2 + [
        b"False"
    ]


@pytest.mark.parametrize("head_is_open", [False, True])
@pytest.mark.parametrize("replace", [overwrite_unnoticed, lambda path, new: path.write_bytes(new)])
def test_weights_replaced_while_open_are_refused(folder, head_is_open, replace):
    before = origin_of(folder).analysis("cpu").fingerprint
    origin = origin_of(folder)
    origin.analysis("cpu")
    if head_is_open:
        origin.head()
    replace(folder / "model.safetensors", save({"lm_head.weight": 2 * HEAD}))
    for use in (origin.head, origin.checkpoint, origin.head):
        with pytest.raises(LmheadError, match="It has changed since it was opened"):
            use()
    assert origin_of(folder).analysis("cpu").fingerprint != before


def test_rows_that_are_held_refuse_an_overwritten_file(folder):
    os.utime(folder / "model.safetensors", (1, 1))
    rows = origin_of(folder).head().rows
    (folder / "model.safetensors").write_bytes(save({"lm_head.weight": 2 * HEAD}))
    with pytest.raises(LmheadError, match="It has changed since it was opened"):
        rows.take(torch.tensor([1]))


def test_a_new_link_or_template_does_not_disturb_an_open_model(folder):
    origin = origin_of(folder)
    origin.analysis("cpu")
    os.link(folder / "model.safetensors", folder.parent / "link")
    edit(folder / "tokenizer_config.json", chat_template="{{ messages }}")
    assert torch.equal(origin.head().rows.read(0, 5), HEAD[:5])


def test_a_copy_through_a_modelfile_is_refused_only_if_its_files_changed(folder, tmp_path):
    (file := tmp_path / "Modelfile").write_text(f"FROM {folder}\nPARAMETER stop END")
    location = locate(str(file))
    check_unchanged(location)
    (folder / "tokenizer_config.json").write_text('{"eos_token": "a"}')
    with pytest.raises(LmheadError, match="changed while it was being copied"):
        check_unchanged(location)

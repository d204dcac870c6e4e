"""What is refused, and that a refusal or a failure leaves nothing behind."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.run import prune
from lmhead_tui.progress import Cancelled
from tests.prune.bpe_kinds import byte_level


@pytest.fixture
def refusal(lmhead, out):
    def run(source, *options):
        result = lmhead("prune", source, "-o", out, *(options or ("--fraction", 0.1)))
        assert (result.code, result.out, out.exists()) == (2, "", False)
        return result.err

    return run


@pytest.mark.parametrize("fraction", ["0", "1", "10", "-0.1", "nan", "inf"])
def test_a_fraction_out_of_range_is_refused_before_the_model_is_opened(refusal, fraction):
    assert "between 0 and 1" in refusal("/no/model", "--fraction", fraction)


def test_nothing_to_remove(refusal, tiny_model):
    assert "Say what to remove" in refusal(tiny_model, "--by", "wps")
    assert "No token of tiny is flagged" in refusal(tiny_model, "--flagged")


def test_too_large_a_fraction_names_one_that_works(refusal, lmhead, tiny_model):
    most = refusal(tiny_model, "--fraction", 0.9).split("fraction of ")[1].split()[0]
    assert lmhead("prune", tiny_model, "--fraction", most).code == 0
    assert "At most" in refusal(tiny_model, "--fraction", float(most) + 0.003)


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
def test_other_tokenizers(refusal, saved, kind):
    source, pieces = saved(), byte_level().get_vocab() | {"[UNK]": 999}
    model = models.WordPiece(pieces)
    if kind == "Unigram":
        model = models.Unigram([(piece, -1.0) for piece in sorted(pieces)], 0)
    Tokenizer(model).save(str(source / "tokenizer.json"))
    assert f"is {kind}. Ban tokens" in refusal(source)


def test_pickled_weights(refusal, saved):
    source = saved()
    torch.save(load_file(source / "model.safetensors"), source / "pytorch_model.bin")
    (source / "model.safetensors").unlink()
    assert "Only safetensors" in refusal(source)


def test_a_missing_shard(refusal, saved):
    source = saved(shard_size="30KB")
    next(f for f in source.glob("model-*") if "model.norm.weight" in load_file(f)).unlink()
    assert "lacks 1 of its shards" in refusal(source)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda head: {"model.token_gate": head[:, 0]}, "does not know how to prune"),
        (lambda head: {"model.embed_tokens.weight": head[:-1]}, "one numbering does not fit"),
        (lambda head: {"model.embed_tokens.weight": head.to(torch.int8)}, "is quantised"),
    ],
)
def test_tensors_that_cannot_be_cut(refusal, saved, change, message):
    file = saved() / "model.safetensors"
    weights = load_file(file)
    save_file(weights | {k: v.clone() for k, v in change(weights["lm_head.weight"]).items()}, file)
    assert message in refusal(file.parent)


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("config.json", {"vocab_size": 500}, "vocab_size of 500"),
        ("config.json", {"text_config": {"vocab_offset": 9}}, "computes with its token ids"),
        ("config.json", {"seg_mask_id": 300}, "seg_mask_id in config.json looks like a token id"),
        ("config.json", {"image_token_offset": 300}, "image_token_offset in config.json looks"),
        ("generation_config.json", {"marker_ids": [3, 300]}, "marker_ids in generation_config"),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "Python code"),
        ("generation_config.json", {"sequence_bias": [3]}, "in an unknown form"),
        ("generation_config.json", {"forced_decoder_ids": [3]}, "in an unknown form"),
    ],
)
def test_configs_that_cannot_be_renumbered(refusal, saved, amend, file, settings, message):
    source = saved()
    amend(source / file, **settings)
    assert message in refusal(source)


def test_a_folder_in_use_is_refused_and_left_alone(lmhead, saved, out):
    source = saved()
    out.mkdir()
    (out / ".mine").write_text("kept")
    for folder, message in ((out, "not empty"), (source, "not empty"), (out / ".mine/x", "a file")):
        result = lmhead("prune", source, "--fraction", 0.1, "-o", folder)
        assert (result.code, message in result.err) == (2, True)
    assert [file.read_text() for file in out.iterdir()] == ["kept"]


def test_an_empty_folder_is_filled_in_place(lmhead, saved, out, monkeypatch):
    source = saved()
    out.mkdir()
    monkeypatch.chdir(out)
    assert lmhead("prune", source, "--fraction", 0.1, "-o", ".").code == 0
    assert set(os.listdir()) == {*os.listdir(source), "token_map.json"}  # noqa: PTH208


@pytest.mark.parametrize("target", ["", "new/nested"])
@pytest.mark.parametrize(
    ("fault", "raised"), [(Cancelled(), Cancelled), (OSError(errno.ENOSPC, "Full"), LmheadError)]
)
def test_a_failure_midway_leaves_nothing(saved, out, target, fault, raised):
    model = open_model(str(saved(shard_size="30KB")), OpenOptions())
    out.mkdir()

    def fail(stage, done, total):
        if stage == "Writing the weights" and done > total / 2:
            assert list(out.rglob("*.safetensors"))
            raise fault

    with pytest.raises(raised):
        prune(model, fraction=0.1, output=out / target, progress=fail)
    assert not list(out.iterdir())


def test_a_failure_while_files_take_their_places_leaves_nothing(saved, out, monkeypatch):
    model, rename = open_model(str(saved()), OpenOptions()), Path.rename
    out.mkdir()

    def all_but_the_last(file, target):
        if file.name == "config.json":
            raise KeyboardInterrupt
        rename(file, target)

    monkeypatch.setattr(Path, "rename", all_but_the_last)
    with pytest.raises(KeyboardInterrupt):
        prune(model, fraction=0.1, output=out)
    assert not list(out.iterdir())


KILLED_MIDWAY = """
import os, pathlib, sys
from lmhead_tui.checkpoint.writing.folder import filling
with filling(pathlib.Path(sys.argv[1])) as draft:
    (draft / "half").touch()
    os._exit(9)
"""


@pytest.mark.parametrize("target", ["", "new"])
def test_what_a_killed_run_left_is_hidden_and_the_next_run_clears_it(out, target):
    out.mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, out / target]).returncode == 9
    assert [file.name[0] for file in out.iterdir()] == ["."]
    with filling(out / target) as draft:
        (draft / "whole").touch()
    assert {*out.rglob("*")} - {out / target} == {out / target / "whole"}


def test_a_second_run_into_one_folder_is_refused_and_the_first_goes_on(out):
    with filling(out) as draft:
        (draft / "first").touch()
        with pytest.raises(LmheadError, match="Another lmhead process"), filling(out):
            pass
    assert list(out.iterdir()) == [out / "first"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_file_that_arrives_meanwhile_is_not_overwritten(out, exists):
    def race():
        with filling(out) as draft:
            (draft / "config.json").write_text("ours")
            out.mkdir(exist_ok=True)
            (out / "config.json").write_text("theirs")

    if exists:
        out.mkdir()
    with pytest.raises(LmheadError, match="not empty"):
        race()
    assert [file.read_text() for file in out.iterdir()] == ["theirs"]
    assert list(out.parent.iterdir()) == [out]


def test_a_source_that_changed_since_its_analysis(saved, amend, out):
    source = saved()
    model = open_model(str(source), OpenOptions())
    amend(source / "config.json", retrained=True)
    with pytest.raises(LmheadError, match="changed"):
        prune(model, fraction=0.1, output=out)
    assert not out.exists()

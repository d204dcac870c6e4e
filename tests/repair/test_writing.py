"""The source stays as it is, the folder is whole or absent, and other formats get a plan."""

import json
import tracemalloc

import gguf
import pytest
import torch
from safetensors.torch import save_file

import lmhead_tui
from lmhead_tui.audit.opening import Settings, open_model
from lmhead_tui.features.repair.run import Request, repair
from lmhead_tui.progress import Cancelled
from tests.repair.sources import contents, ids_of, loaded, tensors, write_source
from tests.tiny import UNTRAINED, id_of, tiny_head, tiny_tokenizer

GLITCHES = sorted(map(id_of, UNTRAINED))


def test_without_a_folder_nothing_is_written(lmhead, source):
    before = contents(source)
    run = lmhead("repair", source)
    assert "retire:" in run.out
    assert "Nothing was written" in run.err
    assert contents(source) == before


def test_every_file_comes_along_and_none_is_shared(lmhead, tmp_path, out):
    source = write_source(tmp_path / "source", shard_size="20KB")
    for name in ("README.md", "additional_chat_templates/tools.jinja", "docs/a.png", "onnx/m.onnx"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(name)
    before = contents(source)
    result = lmhead("repair", source, "--script", "han", "-o", out, "--json").json
    after = contents(out)
    assert contents(source) == before
    assert result["left_out"] == sorted(before.keys() - after.keys()) == ["onnx/m.onnx"]
    assert after.keys() - before.keys() == {"lmhead_repair.json"}
    assert after["docs/a.png"] == b"docs/a.png"

    loaded(out)
    for name in after:
        (out / name).write_bytes(b"overwritten in place")
    assert contents(source) == before


@pytest.mark.parametrize("stage", ["Copying files", "Writing the weights", "After: chatting"])
def test_a_run_that_stops_leaves_nothing(source, tmp_path, stage):
    def stop(reached, done, total):
        if reached == stage:
            raise Cancelled

    parent, before = tmp_path / "parent", contents(source)
    parent.mkdir()
    request = Request(output=parent / "new/out", prove=True)
    with pytest.raises(Cancelled):
        repair(open_model(str(source), Settings()), request, stop)
    assert [*parent.iterdir()] == []
    assert contents(source) == before


@pytest.mark.parametrize("target", ["", "config.json", "repaired"])
def test_the_source_is_no_place_to_write(lmhead, source, target):
    before = contents(source)
    run = lmhead("repair", source, "-o", source / target)
    assert (run.code, "folder" in run.err) == (2, True)
    assert contents(source) == before


def test_a_large_tensor_passes_through_in_pieces(source, out):
    held = {name: tensor.clone() for name, tensor in tensors(source).items()}
    save_file(held | {"large": torch.ones(64, 1 << 18)}, source / "model.safetensors")
    peaks = []

    def watch(stage, done, total):
        if stage == "Copying files":
            tracemalloc.start()
        elif stage == "Writing the weights":
            peaks.append(tracemalloc.get_traced_memory()[1])
        else:
            tracemalloc.stop()

    repair(open_model(str(source), Settings()), Request(output=out), watch)
    assert len(peaks) > 8
    assert 1 << 20 < max(peaks) < 20 << 20
    assert tensors(out)["large"].all()


def write_gguf(path):
    tokenizer = tiny_tokenizer()
    tokens = sorted(tokenizer.get_vocab(), key=tokenizer.token_to_id)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_merges([*map(" ".join, json.loads(tokenizer.to_str())["model"]["merges"])])
    writer.add_tensor("output.weight", tiny_head(tokenizer).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_a_gguf_gets_the_plan_and_a_message(lmhead, tmp_path, out):
    path = write_gguf(tmp_path / "model.gguf")
    planned, refused = lmhead("repair", path, "--json"), lmhead("repair", path, "-o", out, "--json")
    assert ids_of(planned.json, "retire") == GLITCHES
    assert (refused.code, json.loads(refused.out), out.exists()) == (2, planned.json, False)
    for run in (planned, refused):
        assert "repair the model that it was made from" in run.err


def test_the_library_repairs_as_the_command_does(lmhead, source, out):
    audit = lmhead_tui.open_audit(source)
    result = audit.repair(out, script="han")
    planned = lmhead("repair", source, "--script", "han", "--json").json["steps"]
    assert [vars(step) for step in result.steps] == planned
    assert (result.output, (out / "lmhead_repair.json").exists()) == (str(out), True)

"""The source stays as it is, the folder is whole or absent, and other formats get a plan."""

import json
import tracemalloc

import gguf
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file

import lmhead_tui
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.repair import run
from lmhead_tui.features.repair.request import Request
from lmhead_tui.progress import Cancelled
from tests.repair.sources import contents, ids_of, loaded, tensors, write_source
from tests.tiny import id_of, tiny_head, tiny_tokenizer


def test_without_a_folder_nothing_is_written(repair, source):
    before = contents(source)
    planned = repair(source)
    assert "retire:" in planned.out
    assert "Nothing was written" in planned.err
    assert contents(source) == before


def test_every_file_comes_along_and_none_is_shared(repair, tmp_path, out):
    source = write_source(tmp_path / "source", shard_size="20KB")
    for name in ("README.md", "additional_chat_templates/tools.jinja", "docs/a.png", "onnx/m.onnx"):
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(name)
    before = contents(source)
    result = repair(source, "--script", "han", "-o", out, "--json").json
    after = contents(out)
    assert contents(source) == before
    assert result["left_out"] == sorted(before.keys() - after.keys()) == ["onnx/m.onnx"]
    assert after.keys() - before.keys() == {"lmhead_repair.json"}
    assert after["docs/a.png"] == b"docs/a.png"

    loaded(out)
    for name in after:
        (out / name).write_bytes(b"overwritten in place")
    assert contents(source) == before


def test_a_trainers_state_is_left_out_and_named(repair, source, out):
    state = ["optimizer.pt", "scheduler.pt", "rng_state_0.pth", "trainer_state.json", "latest"]
    state += ["global_step8/zero_pp_rank_0_optim_states.pt", "pytorch_model_fsdp_0/__0_0.distcp"]
    for name in [*state, "training_args.bin"]:
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("{}")
    printed = repair(source, "-o", out).out
    assert contents(source).keys() - contents(out).keys() == {*state} - {"latest"}
    assert all(name.split("/")[0] in printed for name in state)
    assert not (out / "latest").exists()


def test_an_adapter_is_written_merged_with_its_review(lmhead, source, tmp_path, out):
    tuned = get_peft_model(loaded(source)[0], LoraConfig(init_lora_weights=False))
    tuned.save_pretrained(adapter := tmp_path / "adapter")
    lmhead("flag", adapter, id_of(" zebra"))
    assert lmhead("repair", adapter, "--flagged", "--no-run", "--json").json["output"] is None
    result = lmhead("repair", adapter, "--flagged", "-o", out, "--json").json
    assert (result["model"], result["decisions_carried"]) == (str(adapter), 1)
    model, tokenizer = loaded(out)
    assert id_of(" zebra") not in tokenizer.encode(" zebra")
    ids = torch.tensor([tokenizer.encode("the cat and the dog")])
    torch.testing.assert_close(model(ids).logits[..., :100], tuned(ids).logits[..., :100])
    reviews = lmhead("reviews", "--json").json
    assert {review["model"] for review in reviews} == {str(adapter), str(out)}


@pytest.mark.parametrize(
    "stage", ["Copying files", "Writing the weights", "After: chatting", "Carrying the review over"]
)
def test_a_run_that_stops_leaves_nothing(source, tmp_path, stage):
    def stop(reached, done, total):
        if reached == stage:
            raise Cancelled

    parent, before = tmp_path / "parent", contents(source)
    parent.mkdir()
    request = Request(output=parent / "new/out")
    with pytest.raises(Cancelled):
        run.repair(open_model(str(source), OpenOptions()), request, stop)
    assert [*parent.iterdir()] == []
    assert contents(source) == before


@pytest.mark.parametrize("target", ["", "config.json", "repaired"])
def test_the_source_is_no_place_to_write(repair, source, target):
    before = contents(source)
    refused = repair(source, "-o", source / target)
    assert (refused.code, "folder" in refused.err) == (2, True)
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

    run.repair(open_model(str(source), OpenOptions()), Request(output=out, run=False), watch)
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


def test_a_gguf_gets_the_plan_and_a_message(lmhead, repair, tmp_path, out):
    path = write_gguf(tmp_path / "model.gguf")
    lmhead("flag", path, id_of(" zebra"))
    planned = repair(path, "--flagged", "--json")
    refused = repair(path, "--flagged", "-o", out, "--json")
    assert ids_of(planned.json, "retire") == [id_of(" zebra")]
    assert (refused.code, json.loads(refused.out), out.exists()) == (2, planned.json, False)
    for result in (planned, refused):
        assert "repair the model that it was made from" in result.err


def test_the_library_repairs_as_the_command_does(repair, source, out):
    audit = lmhead_tui.open_audit(source)
    result = audit.repair(out, script="han", run=False)
    planned = repair(source, "--script", "han", "--json").json["steps"]
    assert [vars(step) for step in result.steps] == planned
    assert (result.output, (out / "lmhead_repair.json").exists()) == (str(out), True)

import hashlib
import json
import os
import subprocess
import sys
from argparse import Namespace

import psutil
import pytest
import torch

from lmhead_tui.checkpoint.files import local_files, weight_files
from lmhead_tui.checkpoint.formats.table import FORMATS
from lmhead_tui.checkpoint.limits import MAX_COLUMNS, MAX_JSON_BYTES, MAX_ROWS
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.compute.stream import RowStream
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from lmhead_tui.spectrum.svd import streamed_svd
from tests.checkpoint.making import (
    EMBEDDING,
    HEAD,
    OTHER,
    MakesAFolder,
    head_of,
    holds,
    matrix,
    save,
    save_gguf,
    save_shards,
    values,
    write_json,
)

FIRST, LAST = {"model.embed_tokens.weight": EMBEDDING}, {"lm_head.weight": HEAD}
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12800\n"


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_rows_come_back_exactly(tmp_path, dtype):
    expected = HEAD.to(dtype)
    rows = head_of(save(tmp_path, {"lm_head.weight": expected, **FIRST})).rows
    ids = torch.tensor([5, 6, 7, 99, 0, 0, 6])
    assert torch.equal(rows.read(90, 200), expected[90:])
    assert torch.equal(rows.take(ids), expected[ids])
    assert rows.take(ids[:0]).shape == (0, 32)
    with pytest.raises(IndexError):
        rows.take(torch.tensor([100]))


def test_the_fingerprint_is_of_the_stored_bytes_in_any_format(tmp_path):
    expected = f"v1-{hashlib.sha256(HEAD.numpy().tobytes()).hexdigest()}"
    torch.save(LAST, tmp_path / "head.pt")
    assert head_of(tmp_path / "head.pt").fingerprint() == expected
    assert head_of(save(tmp_path / "other", FIRST | LAST)).fingerprint() == expected


def test_only_the_heads_shard_is_opened(tmp_path):
    first, last = save_shards(tmp_path, FIRST, LAST)
    first.write_bytes(b"never read")
    head = head_of(tmp_path)
    assert holds(head, HEAD)
    assert head.facts.file == last.name
    assert head.open_embedding(silent) is None


@pytest.mark.parametrize(
    "named", ["model.safetensors.index.json", "model-00001-of-00002.safetensors"]
)
def test_naming_one_file_of_a_set_opens_the_set(tmp_path, named):
    save_shards(tmp_path, FIRST, LAST)
    assert holds(head_of(tmp_path / named), HEAD)


@pytest.mark.parametrize(
    "index",
    [
        {"lm_head.weight": "model-00003-of-00003.safetensors"},
        {"lm_head.weight": "model-00001-of-00002.safetensors"},
        {"model.embed_tokens.weight": "model-00001-of-00002.safetensors"},
        {"lm_head.weight": "../elsewhere/model.safetensors"},
        None,
    ],
)
def test_a_stale_index_gives_way_to_the_shards(tmp_path, index):
    save(tmp_path / "elsewhere", {"lm_head.weight": OTHER})
    save_shards(tmp_path / "model", FIRST, LAST)
    write_json(tmp_path / "model/model.safetensors.index.json", {"weight_map": index})
    assert holds(head_of(tmp_path / "model"), HEAD)


def test_an_index_whose_files_are_all_gone_is_passed_over(tmp_path):
    for file in save_shards(tmp_path, FIRST, LAST):
        file.unlink()
    assert holds(head_of(save(tmp_path, LAST, "merged.safetensors")), HEAD)


def test_an_index_may_list_a_tied_head_that_was_dropped(tmp_path):
    _, last = save_shards(tmp_path, FIRST, LAST)
    save(tmp_path, {"model.norm.weight": HEAD[0]}, last.name)
    with pytest.raises(LmheadError, match="does not hold it"):
        head_of(tmp_path)
    write_json(tmp_path / "config.json", {"tie_word_embeddings": True})
    assert holds(head_of(tmp_path), EMBEDDING)


def test_a_missing_shard_never_makes_the_head_look_tied(tmp_path):
    save_shards(tmp_path, FIRST, LAST, tie_word_embeddings=True)[1].unlink()
    with pytest.raises(LmheadError, match=r"00002-of-00002\.safetensors, which is missing"):
        head_of(tmp_path)
    (tmp_path / "model.safetensors.index.json").unlink()
    with pytest.raises(LmheadError, match="lacks 1 of its shards"):
        head_of(tmp_path)


def test_mistrals_two_copies_are_no_ambiguity(tmp_path):
    files = save_shards(tmp_path, FIRST, LAST)
    save(tmp_path, {"output.weight": HEAD}, "consolidated.safetensors")
    assert holds(head_of(tmp_path), HEAD)
    assert weight_files(locate(str(tmp_path))) == tuple(file.name for file in files)
    assert local_files(locate(str(tmp_path))) == tmp_path


@pytest.mark.parametrize(
    "pattern",
    [
        "consolidated.0{}.pth",
        "model{}-mp2.safetensors",
        "rank{}.safetensors",
        "model-rank-{}-part-0.safetensors",
        "model_world_size_2_rank_{}.pt",
        "mp_rank_0{}_model_states.pt",
        "mp_rank_0{}/model_optim_rng.pt",
    ],
)
def test_a_tensor_parallel_slice_is_not_taken_for_the_head(tmp_path, pattern):
    files = [tmp_path / pattern.format(rank) for rank in range(2)]
    for file, part in zip(files, HEAD.chunk(2), strict=True):
        save(file.parent, {"lm_head.weight": part}, file.name, vocab_size=100)
        if file.suffix != ".safetensors":
            torch.save({"lm_head.weight": part}, file)
    for model in (files[0].parent, *files):
        with pytest.raises(LmheadError, match="tensor-parallel"):
            head_of(model)
    files[1].unlink()
    with pytest.raises(LmheadError, match="tensor-parallel"):
        head_of(files[0])


@pytest.mark.parametrize("stem", ["model0-mp1", "consolidated.00", "rank0", "merged_lora_rank_16"])
def test_a_whole_model_that_is_named_like_a_rank_is_read(tmp_path, stem):
    assert holds(head_of(save(tmp_path, LAST, f"{stem}.safetensors", vocab_size=100)), HEAD)


def test_a_lightning_checkpoint_is_read_or_the_way_round_is_named(tmp_path):
    content = {"state_dict": {"model.lm_head.weight": HEAD}, "pytorch-lightning_version": "2.5"}
    torch.save(content, tmp_path / "epoch=2-step=300.ckpt")
    assert holds(head_of(tmp_path), HEAD)
    torch.save(content | {"hyper_parameters": Namespace(lr=1)}, tmp_path / "epoch=2-step=300.ckpt")
    with pytest.raises(LmheadError, match=r"Lightning.*save its state dict"):
        head_of(tmp_path)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_names_a_conversion_that_works(tmp_path):
    from torch.distributed.checkpoint import format_utils
    from torch.distributed.checkpoint import save as save_distributed

    save_distributed({"model": LAST}, checkpoint_id=tmp_path / "run/step-9")
    for model in ("run", "run/step-9", "run/step-9/__0_0.distcp"):
        with pytest.raises(LmheadError, match=r"step-9.* torch distributed format.*dcp_to_torch"):
            head_of(tmp_path / model)
    format_utils.dcp_to_torch_save(tmp_path / "run/step-9", tmp_path / "model.pt")
    assert holds(head_of(tmp_path), HEAD)


@pytest.mark.parametrize("name", [key for key, one in FORMATS.items() if not one.reader])
def test_a_format_that_is_not_read_is_named_unless_another_lies_beside_it(tmp_path, name):
    (tmp_path / f"model{FORMATS[name].suffixes[0]}").write_bytes(b"weights")
    with pytest.raises(LmheadError, match=f"in the {FORMATS[name].title} format"):
        head_of(tmp_path)
    assert holds(head_of(save(tmp_path, LAST)), HEAD)


def test_a_json_file_past_the_limit_is_refused_unread(tmp_path):
    save(tmp_path, LAST, vocab_size=100)
    os.truncate(tmp_path / "config.json", MAX_JSON_BYTES + 1)
    with pytest.raises(LmheadError, match="past the limit of 256 MiB"):
        head_of(tmp_path)


@pytest.mark.parametrize(
    ("typed", "manifest"),
    [
        ("smol:135M", "registry.ollama.ai/library/smol/135m"),
        ("ann/smol:latest", "registry.ollama.ai/ann/smol/latest"),
        ("hf.co/ann/smol-GGUF:Q4_K_M", "hf.co/ann/smol-GGUF/Q4_K_M"),
    ],
)
def test_an_ollama_name_is_found_through_its_manifest(tmp_path, monkeypatch, typed, manifest):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    with pytest.raises(LmheadError, match=f"ollama pull {typed}"):
        locate(typed)
    path = tmp_path / "manifests" / manifest
    for folder in (path.parent, tmp_path / "blobs"):
        folder.mkdir(parents=True)
    save_gguf(tmp_path / f"blobs/sha256-{'b' * 64}", {"output.weight": HEAD})
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digit * 64}"}
        for kind, digit in (("projector", "a"), ("model", "b"))
    ]
    write_json(path, {"layers": layers})
    assert holds(head_of(typed), HEAD)
    write_json(path, {"layers": layers[:1]})
    with pytest.raises(LmheadError, match="a cloud model"):
        locate(typed)


def test_unrelated_sets_of_weights_are_listed(tmp_path):
    save(save(tmp_path, LAST, "early.safetensors"), LAST, "late.safetensors")
    with pytest.raises(LmheadError, match=r"early\.safetensors, late\.safetensors\. Name one"):
        head_of(tmp_path)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("content", [FIRST | LAST, {"epoch": 3, "state_dict": FIRST | LAST}])
def test_a_pickle_is_read(tmp_path, content, zipped):
    torch.save(content, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    (tmp_path / "training_args.bin").write_bytes(b"not weights")
    assert holds(head_of(tmp_path), HEAD)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_never_runs_code(tmp_path, zipped):
    file, extra = tmp_path / "pytorch_model.bin", MakesAFolder(tmp_path / "ran")
    torch.save({**LAST, "extra": extra}, file, _use_new_zipfile_serialization=zipped)
    with pytest.raises(LmheadError, match="could run code"):
        head_of(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("head", [HEAD.to("meta"), torch.ones(1, 1).expand(10**6, 10**4)])
def test_a_pickle_that_lies_about_its_size_is_refused(tmp_path, head):
    torch.save({"lm_head.weight": head}, tmp_path / "pytorch_model.bin")
    with pytest.raises(LmheadError, match="shape but not its values"):
        head_of(tmp_path)


def test_only_a_pickle_that_cannot_be_mapped_needs_free_memory(tmp_path, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    torch.save(LAST, tmp_path / "new.bin")
    torch.save(LAST, tmp_path / "old.bin", _use_new_zipfile_serialization=False)
    assert holds(head_of(tmp_path / "new.bin"), HEAD)
    with pytest.raises(LmheadError, match="has to be loaded whole"):
        head_of(tmp_path / "old.bin")


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin", "model.gguf"])
def test_a_git_lfs_pointer_is_named(tmp_path, file):
    (tmp_path / file).write_text(LFS_POINTER)
    with pytest.raises(LmheadError, match=r"git-lfs pointer.*git lfs pull"):
        head_of(tmp_path)


@pytest.mark.parametrize("kept", [0, 5, 40, -1])
@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_a_cut_off_file_is_named(tmp_path, file, kept):
    torch.save(LAST, tmp_path / "pytorch_model.bin")
    path = save(tmp_path, LAST) / file
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(LmheadError, match=r"is cut off"):
        head_of(path)


def test_a_file_cut_off_while_open_is_named(tmp_path):
    head = head_of(save(tmp_path, LAST))
    os.truncate(tmp_path / "model.safetensors", 1000)
    with pytest.raises(LmheadError, match="cut off while it was being read"):
        values(head)


def write_header(folder, tensors, data_bytes):
    """The data is a hole, which takes no disk."""
    header = json.dumps(tensors).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(8 + len(header) + data_bytes)
    return folder


def entry(shape, start, stop):
    return {"dtype": "F16", "shape": shape, "data_offsets": [start, stop]}


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"lm_head.weight": entry([10**6, 10**4], 0, 64)}, "does not fit 64 bytes"),
        ({"lm_head.weight": entry([10**6, 10**4], 0, 2 * 10**10)}, "promises 20,000,000,"),
        ({"lm_head.weight": entry([-4, -8], 0, 64)}, "no valid dtype, shape and offsets"),
        ({"lm_head.weight": entry([9] * 10_000, 0, 64)}, "10,000 dimensions"),
        ({"lm_head.weight": entry([8, 4], 0, 64), "x": entry([2], 8, 12)}, "overlap"),
        ({"lm_head.weight": entry([0, 4], 0, 0)}, "is empty"),
        ({"lm_head.weight": entry([32], 0, 64)}, "not a matrix"),
    ],
)
def test_a_header_that_lies_is_refused(tmp_path, tensors, message):
    with pytest.raises(LmheadError, match=message):
        head_of(write_header(tmp_path, tensors, 64))


@pytest.mark.parametrize(("shape", "step"), [((MAX_ROWS, 1), (1, 0)), ((1, MAX_COLUMNS), (0, 1))])
def test_the_limits_are_exact(tmp_path, shape, step):
    def of_shape(rows, columns):
        size = 2 * rows * columns
        return write_header(tmp_path, {"lm_head.weight": entry([rows, columns], 0, size)}, size)

    assert head_of(of_shape(*shape)).rows.shape == shape
    with pytest.raises(LmheadError, match="limit of 2,097,152 rows and 20,480 columns"):
        head_of(of_shape(shape[0] + step[0], shape[1] + step[1]))


def spectrum_of(folder, matrix):
    rows = head_of(save(folder, {"lm_head.weight": matrix})).rows
    return streamed_svd(RowStream(rows, torch.device("cpu")), silent)


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        (HEAD.index_fill(0, torch.tensor(7), torch.nan), "NaN"),
        (HEAD.index_fill(0, torch.tensor(7), torch.inf), "(?i)inf"),
        (HEAD * 0, "all zeros"),
    ],
)
def test_values_that_cannot_be_a_head_are_named(tmp_path, head, cause):
    with pytest.raises(LmheadError, match=cause):
        spectrum_of(tmp_path, head)


def test_a_head_of_low_rank_is_read(tmp_path):
    assert spectrum_of(tmp_path, matrix(4, 100, 5) @ matrix(5, 5, 32)).resolved == 5


@pytest.mark.parametrize("changed", ["model.safetensors", "tokenizer.json", "config.json"])
def test_the_stamp_follows_the_files(tmp_path, changed):
    before = locate(str(save(tmp_path, LAST))).stamp
    (tmp_path / "README.md").write_text("Not part of the model.")
    assert locate(str(tmp_path)).stamp == before
    (tmp_path / changed).write_text("{}")
    assert locate(str(tmp_path)).stamp != before


def test_wrong_paths_name_the_remedy(tmp_path):
    (tmp_path / "my-model").mkdir()
    (tmp_path / "notes.txt").write_text("Some notes.")
    for path, message in [
        ("my-modle", "Did you mean .*my-model"),
        ("my-model", "holds no weights"),
        ("notes.txt", "not a safetensors, PyTorch or GGUF file"),
    ]:
        with pytest.raises(LmheadError, match=message):
            head_of(tmp_path / path)


def test_locating_a_model_seen_before_imports_nothing_heavy(fake_hub, tmp_path):
    save(fake_hub.folder, LAST)
    stamp = locate("acme/model").stamp
    script = (
        "import sys; from lmhead_tui.checkpoint.locate import locate;"
        f"locate({str(tmp_path)!r}); print(locate('acme/model').stamp);"
        "print({'torch', 'transformers', 'huggingface_hub', 'tokenizers'} & set(sys.modules));"
        "from lmhead_tui.checkpoint.hub_models import hub_cache_models; hub_cache_models();"
        "print({'torch', 'transformers', 'httpx2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == [stamp, "set()", "set()"]

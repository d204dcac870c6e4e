import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants, hf_hub_download

from lmhead_tui.checkpoint.chat.settings import read_chat_settings
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.files import local_files
from lmhead_tui.checkpoint.head import open_head
from lmhead_tui.checkpoint.hub_models import hub_cache_models
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder
from lmhead_tui.progress import Cancelled
from tests.checkpoint.making import (
    EMBEDDING,
    HEAD,
    MakesAFolder,
    head_of,
    holds,
    matrix,
    save,
    save_gguf,
    save_shards,
    tokenizer_of,
)
from tests.tiny import byte_level_tokenizer

MODEL, FILE, PICKLE = "acme/model", "model.safetensors", "pytorch_model.bin"
HEADER = 400  # More than the bytes that are read of a header here.


@pytest.fixture
def served(fake_hub, tiny_model):
    tensors = {"lm_head.weight": HEAD, "model.embed_tokens.weight": EMBEDDING}
    save(fake_hub.folder, tensors, tie_word_embeddings=False)
    shutil.copy(tiny_model / "tokenizer.json", fake_hub.folder)
    return fake_hub


def test_only_the_heads_bytes_are_downloaded_and_only_once(served):
    assert holds(head_of(MODEL), HEAD)
    assert tokenizer_of(MODEL).encoder.token_to_id("Ġcat")
    assert HEAD.nbytes < served.bytes_sent(FILE) < HEAD.nbytes + HEADER
    assert all(served.commit in path for path in served.requests if "/resolve/" in path)
    served.requests.clear()
    for name in (MODEL, f"{MODEL}@{served.commit}", f"https://huggingface.co/{MODEL}"):
        assert holds(head_of(name), HEAD)
        assert tokenizer_of(name).encoder.token_to_id("Ġcat")
    assert served.requests == []


def test_two_readers_share_one_download(served):
    with ThreadPoolExecutor(2) as pool:
        assert all(holds(head, HEAD) for head in pool.map(head_of, [MODEL] * 2))
    assert served.bytes_sent(FILE) < HEAD.nbytes + HEADER


def test_of_shards_the_index_and_one_header_are_enough(fake_hub):
    first, _ = save_shards(fake_hub.folder, {"wte.weight": EMBEDDING}, {"lm_head.weight": HEAD})
    assert holds(head_of(MODEL), HEAD)
    assert not any(first.name in path for path in fake_hub.requests)


def test_a_gguf_in_a_subfolder_is_read_by_ranges(fake_hub):
    (fake_hub.folder / "F32").mkdir()
    tensors = {"blk.0.ffn_up.weight": matrix(4, 10_000), "output.weight": HEAD}
    path = save_gguf(fake_hub.folder / "F32/model.gguf", tensors)
    assert holds(head_of(f"{MODEL}/F32/model.gguf"), HEAD)
    assert fake_hub.bytes_sent("F32/model.gguf") < path.stat().st_size / 10
    with pytest.raises(LmheadError, match=r"Its weights files are: F32/model\.gguf"):
        head_of(f"{MODEL}/other.gguf")


@pytest.mark.parametrize(
    "head",
    [HEAD, HEAD.bfloat16(), torch.nn.Parameter(HEAD), torch.cat([EMBEDDING, HEAD, HEAD])[100:200]],
)
def test_a_pickle_is_read_by_ranges(fake_hub, head):
    content = torch.nn.Linear(500, 500).state_dict()
    content.update({"mask": torch.ones(1, 4, 4).bool(), "lm_head.weight": head})
    torch.save(content, fake_hub.folder / PICKLE)
    assert holds(head_of(MODEL), head)
    assert head_of(MODEL).fingerprint() == head_of(fake_hub.folder).fingerprint()
    assert fake_hub.bytes_sent(PICKLE) < head.nbytes + 2000


@pytest.mark.parametrize(("head", "zipped"), [(HEAD, False), (HEAD.T.contiguous().T, True)])
def test_an_unusual_pickle_is_downloaded_whole(fake_hub, head, zipped):
    path = fake_hub.folder / PICKLE
    torch.save({"lm_head.weight": head}, path, _use_new_zipfile_serialization=zipped)
    assert holds(head_of(MODEL), HEAD)


def test_a_pickle_on_the_hub_never_runs_code(fake_hub, tmp_path):
    content = {"lm_head.weight": HEAD, "extra": MakesAFolder(tmp_path / "ran")}
    torch.save(content, fake_hub.folder / PICKLE)
    with pytest.raises(LmheadError, match="could run code"):
        head_of(MODEL)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (f" {MODEL}/ ", MODEL),
        (f"hf.co/{MODEL}?library=transformers", MODEL),
        (f"https://huggingface.co/{MODEL}/tree/main", MODEL),
        (f"https://huggingface.co/{MODEL}/blob/main/{FILE}", f"{MODEL}/{FILE}"),
        (f"https://huggingface.co/{MODEL}/resolve/{'a' * 40}/{FILE}?download=1", f"{MODEL}/{FILE}"),
    ],
)
def test_a_pasted_address_is_understood(served, typed, name):
    assert locate(typed).name == name


def test_weights_in_a_subfolder_are_pointed_out(fake_hub):
    save(fake_hub.folder / "final", {"lm_head.weight": HEAD})
    for model in (MODEL, fake_hub.folder):
        with pytest.raises(LmheadError, match=f"such as {model}/final/{FILE}"):
            head_of(model)
        assert holds(head_of(f"{model}/final/{FILE}"), HEAD)


@pytest.mark.parametrize(
    "typed",
    [f"{MODEL}/checkpoint-500", f"https://huggingface.co/{MODEL}/tree/main/checkpoint-500/"],
)
def test_a_subfolder_opens_with_the_tokenizer_at_the_root(served, typed):
    save(served.folder / "checkpoint-500", {"lm_head.weight": EMBEDDING})
    (served.folder / "chat_template.jinja").write_text("{{ 1 }}")
    assert holds(head_of(typed), EMBEDDING)
    assert tokenizer_of(typed).encoder.token_to_id("Ġcat")
    assert local_files(locate(typed)).name == "checkpoint-500"
    assert read_chat_settings(locate(typed), ReadOptions()).templates[0].source == "{{ 1 }}"
    with pytest.raises(LmheadError, match=r"no file or folder checkpoint-50\. .*checkpoint-500"):
        locate(f"{MODEL}/checkpoint-50")


def test_a_subfolders_own_tokenizer_comes_first(served):
    save(served.folder / "final", {"lm_head.weight": HEAD})
    byte_level_tokenizer([" own"]).save(str(served.folder / "final/tokenizer.json"))
    assert tokenizer_of(f"{MODEL}/final").encoder.token_to_id("Ġown")


@pytest.mark.parametrize("request_", ["/revision/", "config.json", "bytes=0-7", "bytes=0-63"])
@pytest.mark.parametrize("headers", [{"Retry-After": 40}, {"RateLimit": '"api";r=0;t=40'}])
def test_a_rate_limit_is_waited_out_and_shown(served, monkeypatch, request_, headers):
    slept, stages = [], []
    monkeypatch.setattr(time, "sleep", slept.append)
    served.limits = {request_: headers}

    def show(stage, *_):
        stages.append(stage)

    assert holds(open_head(locate(MODEL, progress=show), ReadOptions(), show), HEAD)
    assert sum(slept) == 40
    assert "Waiting 40 s for the Hub's rate limit" in stages


def test_a_wait_past_the_limit_is_refused_at_once(served):
    served.limits = {"bytes=0-63": {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}}
    with pytest.raises(LmheadError, match=r"asks for a wait of 7,(199|200) s"):
        head_of(MODEL)


def test_a_broken_transfer_goes_on_where_it_broke(served):
    served.faults = [{"after": 3000}, {"status": 503}, {"after": 1}, {"after": 0}, {"after": 999}]
    assert holds(head_of(MODEL), HEAD)
    assert served.faults == []
    assert served.bytes_sent(FILE) < HEAD.nbytes + HEADER


def test_the_next_run_resumes_after_the_retries_run_out(served):
    served.faults = [{"after": 5000}, *[{"status": 503}] * 2]
    with pytest.raises(LmheadError, match=r"busy or down \(status 503\)"):
        head_of(MODEL)
    assert holds(head_of(MODEL), HEAD)
    assert served.sent[-1][2] == HEAD.nbytes - 5000


def test_a_cancelled_download_resumes(served):
    def cancel(stage, done, total):
        if total == HEAD.nbytes:
            raise Cancelled

    served.faults = [{"after": 5000}]
    with pytest.raises(Cancelled):
        open_head(locate(MODEL), ReadOptions(), cancel)
    assert holds(head_of(MODEL), HEAD)
    assert 0 < served.sent[-1][2] < HEAD.nbytes


def test_a_damaged_cache_is_fetched_again(served):
    head_of(MODEL)
    for path in cache_folder().rglob("*.*"):
        path.write_bytes(path.read_bytes()[:-1])
    assert holds(head_of(MODEL), HEAD)


def test_a_full_disk_is_named_before_the_download(served, monkeypatch):
    usage = shutil.disk_usage(served.folder)._replace(free=HEADER)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(LmheadError, match="Free some space"):
        head_of(MODEL)
    assert served.bytes_sent(FILE) < HEADER


@pytest.mark.parametrize("header_first", [False, True])
def test_a_server_that_ignores_ranges_sends_the_whole_file(served, header_first):
    if header_first:
        head_of(MODEL, tensor="model.embed_tokens")
    served.ignores_ranges = True
    assert holds(head_of(MODEL), HEAD)


def test_other_bytes_than_were_asked_for_are_refused(served):
    served.shift = 1
    with pytest.raises(LmheadError, match="sent other bytes"):
        head_of(MODEL)


@pytest.mark.parametrize(
    ("access", "message"),
    [
        ("gated", "is gated. Accept its terms at .*acme/model, then run `hf auth login`"),
        ("private", "if it is private, run `hf auth login` or set HF_TOKEN"),
    ],
)
def test_a_closed_repo_asks_for_a_token_and_opens_with_one(served, monkeypatch, access, message):
    served.access = access
    for read in (head_of, tokenizer_of):
        with pytest.raises(LmheadError, match=message):
            read(MODEL)
    monkeypatch.setenv("HF_TOKEN", "good")
    assert holds(head_of(MODEL), HEAD)


def test_a_token_that_may_not_read_a_private_repo(served, monkeypatch):
    served.access = "private"
    monkeypatch.setenv("HF_TOKEN", "other")
    with pytest.raises(LmheadError, match="use a token of an account that may read it"):
        head_of(MODEL)


@pytest.mark.parametrize(
    ("name", "message"),
    [("acme/modle", "not found.*Check the spelling"), (f"{MODEL}@v9", "has no revision v9")],
)
def test_what_is_missing_is_named(served, name, message):
    with pytest.raises(LmheadError, match=message):
        head_of(name)


def test_offline_mode_sends_nothing(served, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(LmheadError, match=r"offline mode is on\. Unset HF_HUB_OFFLINE"):
        head_of(MODEL)
    assert served.requests == []


def test_a_hub_that_does_not_answer_leaves_what_was_seen(served):
    served.down = True
    with pytest.raises(LmheadError, match=r"Cannot reach .*Check the network"):
        head_of(MODEL)
    served.down = False
    head_of(MODEL)
    served.down = True
    assert holds(open_head(locate(MODEL, refresh=True), ReadOptions()), HEAD)


def test_refresh_moves_to_a_newer_commit(served):
    head_of(MODEL)
    save(served.folder, {"lm_head.weight": EMBEDDING})
    served.commit = "b" * 40
    assert holds(head_of(MODEL), HEAD)
    assert locate(MODEL, refresh=True).revision == served.commit
    assert holds(head_of(MODEL), EMBEDDING)


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("name", [MODEL, "model"])
def test_a_file_in_the_hub_cache_is_used_first(served, monkeypatch, name, offline):
    hf_hub_download(name, FILE)
    served.sent.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    assert hub_cache_models() == [name]
    assert holds(head_of(name), HEAD)
    assert served.bytes_sent(FILE) == 0


def test_the_whole_model_can_be_fetched(served):
    folder = local_files(locate(MODEL))
    assert {path.name for path in folder.iterdir()} == {FILE, "config.json", "tokenizer.json"}
    assert hub_cache_models() == [f"{MODEL}@{served.commit}"]


def test_the_hub_cache_lists_only_what_can_be_opened(fake_hub):
    assert hub_cache_models() == []
    for repo, files in {
        "acme--tokenizer": ["tokenizer.json"],
        "acme--painter": ["unet/diffusion_pytorch_model.safetensors"],
        "acme--quants": ["q4.gguf", "q8-00001-of-00002.gguf", "q8-00002-of-00002.gguf"],
    }.items():
        folder = Path(constants.HF_HUB_CACHE, f"models--{repo}")
        for file in (*(f"snapshots/abc/{file}" for file in files), "refs/main"):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text("abc")
    assert hub_cache_models() == ["acme/quants/q4.gguf", "acme/quants/q8-00001-of-00002.gguf"]

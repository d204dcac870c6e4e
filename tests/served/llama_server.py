"""GPT-2 as a GGUF file, served by the llama-server that $LLAMA_SERVER names."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import gguf
import httpx2
import pytest
from safetensors.numpy import load_file

from lmhead_tui.checkpoint.files import local_files
from lmhead_tui.checkpoint.locate import locate

_START_SECONDS = 120


def write_gpt2_gguf(folder, path):
    """In float32, so that llama.cpp should agree with transformers."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    add_byte_level_bpe(writer, folder, config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        if not name.endswith(".attn.bias"):  # The causal mask.
            # GPT-2's layers keep their matrices transposed.
            stored = tensor.T.copy() if ".c_" in name else tensor
            writer.add_tensor(names.get_name(name, (".weight", ".bias")), stored)
    finish(writer)
    return path


def add_byte_level_bpe(writer, folder, end):
    held = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    bpe, added = held["model"], {one["content"]: one["id"] for one in held["added_tokens"]}
    ids, kinds = bpe["vocab"] | added, gguf.TokenType
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if one in added else kinds.NORMAL for one in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in bpe["merges"]])
    writer.add_bos_token_id(end)
    writer.add_eos_token_id(end)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(model, log):
    """Yields the URL of a llama-server on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    threads = os.environ.get("OMP_NUM_THREADS", "2")
    options = ["--host", "127.0.0.1", "--port", str(port), "--threads", threads, "--no-webui"]
    url = f"http://127.0.0.1:{port}"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [os.environ["LLAMA_SERVER"], "--model", model, *options], stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_ready(url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.2)
        yield url
    finally:
        server.kill()
        server.wait()


def skip_without_llama():
    if not os.environ.get("LLAMA_SERVER"):
        pytest.skip("LLAMA_SERVER is not set: run `make test-llama`")


def _is_ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    return False


@pytest.fixture(scope="session")
def gpt2_folder(hub, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LMHEAD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        return local_files(locate("openai-community/gpt2"))


@pytest.fixture(scope="session")
def gpt2_gguf(gpt2_folder, tmp_path_factory):
    path = write_gpt2_gguf(gpt2_folder, tmp_path_factory.mktemp("gguf") / "gpt2.gguf")
    yield path
    path.unlink()  # pytest keeps its folders, and this is 500 MB.


@pytest.fixture(scope="session")
def llama_server(request, tmp_path_factory):
    """The URL of a server of GPT-2."""
    skip_without_llama()
    model = request.getfixturevalue("gpt2_gguf")
    with serving(model, tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url

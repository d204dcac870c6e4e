"""A tiny chat model as a GGUF file, which `diagnose` runs through llama.cpp."""

import json

import gguf
import pytest
from safetensors.numpy import load_file

from lmhead_tui import LmheadError, diagnose
from tests.diagnose.chatty import TEMPLATE, TURN_END, chatty_tokenizer, edit_weights, scramble
from tests.served.llama_server import add_byte_level_bpe, finish, serving, skip_without_llama

TURN = chatty_tokenizer().token_to_id(TURN_END)


def write_llama_gguf(folder):
    config = json.loads((folder / "config.json").read_text())
    heads, width = config["num_attention_heads"], config["hidden_size"]
    writer = gguf.GGUFWriter(path := folder.with_suffix(".gguf"), "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_chat_template(TEMPLATE)
    add_byte_level_bpe(writer, folder, TURN)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        # llama.cpp rotates neighbouring pairs of a head's values, and transformers its two halves.
        is_rotated = "q_proj" in name or "k_proj" in name
        stored = tensor.reshape(heads, 2, -1, width).swapaxes(1, 2) if is_rotated else tensor
        writer.add_tensor(names.get_name(name, (".weight",)), stored.reshape(tensor.shape))
    finish(writer)
    return path


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda tensors: None, None),
        (scramble, "gibberish"),
        (lambda tensors: tensors["lm_head.weight"][TURN].neg_(), "never-stops"),
    ],
)
def test_a_gguf_is_unchecked_until_a_server_has_run_it(chatty, tmp_path, damage, error):
    skip_without_llama()
    edit_weights(chatty, damage)
    path = write_llama_gguf(chatty)
    assert "llama-server" in diagnose(path).headline
    with serving(path, tmp_path / "log") as url:
        served = diagnose(path, endpoint=url)
    assert served.passed if error is None else error in [one.rule for one in served.errors]
    assert diagnose(path) == served
    with pytest.raises(LmheadError, match=url):
        diagnose(path, endpoint=url)

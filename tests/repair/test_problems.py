"""Each problem that has a repair is gone from the diagnosis afterwards, or awaits training."""

import json

import pytest
import torch
from gguf import SpecialVocab
from safetensors.torch import save_file

from tests.repair.sources import (
    EMBEDDING,
    HEAD,
    TEMPLATE,
    amend,
    ids_of,
    left_ids,
    loaded,
    read,
    tensors,
    write_source,
)
from tests.tiny import END, PADDING_ROWS, UNTRAINED, id_of, tiny_tokenizer


def with_special(*texts):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens(list(texts))
    return tokenizer, [id_of(text, tokenizer) for text in texts]


def edit_weights(folder, edit):
    held = {name: tensor.clone() for name, tensor in tensors(folder).items()}
    edit(held)
    save_file(held, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_the_end_of_turn_joins_the_stop_ids(repair, problems, tmp_path, out, file):
    tokenizer, (end,) = with_special("<|end|>")
    source = write_source(tmp_path / "source", tokenizer, chat_template=TEMPLATE)
    if file == "config.json":
        (source / "generation_config.json").unlink()
    assert problems(source) == {"stop-token-mismatch": [end]}
    repair(source, "-o", out)
    assert problems(out) == {}
    assert loaded(out)[0].generation_config.eos_token_id == [id_of(END), end]
    assert read(out / "lmhead_repair.json")["changed_settings"] == {
        file: {"eos_token_id": {"before": id_of(END), "after": [id_of(END), end]}}
    }


@pytest.mark.parametrize("last", ["", "{{ eos_token if not add_generation_prompt }}"])
def test_the_end_of_turn_is_the_stop_of_a_conversion_to_gguf(repair, tmp_path, out, last):
    tokenizer, (end,) = with_special("<|end|>")
    source = write_source(tmp_path / "source", tokenizer, chat_template=TEMPLATE + last)
    repair(source, "-o", out)
    assert [SpecialVocab(one).special_token_ids["eos"] for one in (source, out)] == [
        id_of(END),
        end,
    ]
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    old, new = (loaded(one)[1].apply_chat_template(chat, tokenize=False) for one in (source, out))
    assert old == new


def test_a_new_end_of_turn_starts_at_a_trained_stop_and_still_needs_training(
    lmhead, repair, problems, tmp_path, out
):
    tokenizer, (end,) = with_special("<|end|>")
    source = write_source(
        tmp_path / "source", tokenizer, edit=lambda _, h: h[end].zero_(), chat_template=TEMPLATE
    )
    run = repair(source, "-o", out)
    assert "still need training" in run.out
    assert 'modules_to_save=["embed_tokens", "lm_head"]' in run.out
    rows = tensors(out)[EMBEDDING]
    assert 0.9 < torch.cosine_similarity(rows[end], rows[id_of(END)], 0) < 0.9999
    assert problems(out) == {"untrained-marker": [end]}
    (data := tmp_path / "train.txt").write_text("the cat<|end|>")  # Such data is the cure.
    assert [lmhead("scan", one, data, "--fail").code for one in (source, out)] == [1, 0]

    edit_weights(out, lambda held: held[EMBEDDING][end].add_(0.2 * torch.arange(24).sin()))
    assert problems(out) == {}


@pytest.mark.parametrize("tied", [True, False])
def test_added_tokens_get_distinct_rows_from_their_pieces(repair, problems, tmp_path, out, tied):
    tokenizer, ids = with_special("<a cat>", "<a poker>", "<_>", "<__>")

    def at_the_mean(*matrices):
        for matrix in matrices:
            matrix[ids] = matrix.mean(0)

    source = write_source(tmp_path / "source", tokenizer, tied, at_the_mean)
    result = repair(source, "-o", out, "--json").json
    assert result["needs_training"] == ids_of(result, "new-rows") == ids
    assert ("ensure_weight_tying=True" in result["peft"]) == tied
    for name in [EMBEDDING] if tied else [EMBEDDING, HEAD]:
        rows = tensors(out)[name]
        assert torch.pdist(rows[ids]).min() > 0.1
        cat, poker = rows[[id_of(" cat"), id_of(" poker")]]
        assert rows[ids[0]].dist(cat) < rows[ids[1]].dist(cat)
        assert rows[ids[1]].dist(poker) < rows[ids[0]].dist(poker)
    assert problems(out) == {"untrained-added": ids}


@pytest.mark.parametrize("tied", [True, False])
def test_a_token_past_the_last_row_gets_one(repair, problems, tmp_path, out, tied):
    source = write_source(tmp_path / "source", tied=tied)
    tokenizer, ids = with_special(*(f"<new {n}>" for n in range(PADDING_ROWS + 2)))
    tokenizer.save(str(source / "tokenizer.json"))
    assert problems(source)["token-without-row"] == ids[-2:]
    repair(source, "-o", out)
    assert "token-without-row" not in problems(out)
    model, repaired = loaded(out)
    logits = model(torch.tensor([repaired.encode(f"<new {PADDING_ROWS + 1}>")])).logits
    assert logits.shape == (1, 1, tokenizer.get_vocab_size())
    assert logits.isfinite().all()


def test_a_head_that_differs_is_untied(repair, problems, tmp_path, out):
    source = write_source(tmp_path / "source", tied=False)
    amend(source / "config.json", tie_word_embeddings=True)
    assert "tie-mismatch" in problems(source)
    repair(source, "-o", out)
    assert problems(out) == {}
    assert torch.equal(loaded(out)[0].lm_head.weight[:256], tensors(source)[HEAD][:256])


def test_a_stored_copy_of_a_tied_head_stays_a_copy(repair, problems, source, out):
    edit_weights(source, lambda held: held.update({HEAD: held[EMBEDDING].clone()}))
    repair(source, "-o", out)
    assert torch.equal(tensors(out)[HEAD], tensors(out)[EMBEDDING])
    assert problems(out) == {}


@pytest.mark.parametrize("in_use", [[], [id_of(" cat")]])
@pytest.mark.parametrize("names", [[EMBEDDING], [EMBEDDING, HEAD]])
def test_nan_is_replaced_in_unused_rows_alone(repair, problems, tmp_path, out, names, in_use):
    tokenizer, spare = with_special("<spare>")
    source = write_source(tmp_path / "source", tokenizer, tied=False)
    broken = torch.tensor(in_use + spare)
    edit_weights(source, lambda held: [held[n].index_fill_(0, broken, torch.nan) for n in names])
    result = repair(source, "-o", out, "--json").json
    assert ids_of(result, "replace-non-finite") == spare
    assert problems(out).get("non-finite", []) == in_use
    assert {*in_use} <= {*left_ids(result)}


def test_a_marker_that_is_ordinary_text_becomes_special(repair, problems, tmp_path, out):
    tokenizer, (end,) = with_special("<|end|>")
    source = write_source(tmp_path / "source", tokenizer, chat_template=TEMPLATE)
    settings = read(source / "tokenizer.json")
    settings["model"]["vocab"] |= {one["content"]: one["id"] for one in settings["added_tokens"]}
    settings["added_tokens"].pop()
    (source / "tokenizer.json").write_text(json.dumps(settings))
    assert problems(source)["marker-not-special"] == [end]
    repair(source, "-o", out)
    assert problems(out) == {}
    assert loaded(out)[1].encode(" cat<|end|>") == [id_of(" cat"), end]


def test_padding_that_could_be_sampled_is_silenced(repair, problems, tmp_path, out):
    source = write_source(tmp_path / "source", edit=lambda _, head: head[-2:].zero_())
    assert len(problems(source)["padding-rows"]) == 2
    repair(source, "-o", out)
    assert problems(out) == {}
    rows = tensors(out)[EMBEDDING]
    assert rows[-1].any()
    assert torch.equal(rows[-1], rows[-PADDING_ROWS])


@pytest.mark.parametrize("prefix", ["_orig_mod.", "base_model.model."])
def test_packaging_is_mended_first_and_then_what_it_hid(lmhead, problems, tmp_path, out, prefix):
    tokenizer, (end,) = with_special("<|end|>")
    source = write_source(tmp_path / "source", tokenizer, False, chat_template=TEMPLATE)
    sound = tensors(source)
    renamed = {prefix + name: tensor.clone() for name, tensor in sound.items()}
    save_file(renamed, source / "model.safetensors", {"format": "pt"})
    lmhead("flag", source, id_of(" cat"))
    planned = lmhead("repair", source, "--no-run", "--json").json
    result = lmhead("repair", source, "--no-run", "-o", out, "--json").json
    assert result["steps"] == planned["steps"]
    assert (result["steps"][0]["action"], ids_of(result, "add-stop-ids")) == (
        "rename-tensors",
        [end],
    )
    assert (tensors(out).keys(), result["decisions_carried"]) == (sound.keys(), 1)
    assert not any(path.is_symlink() for path in out.iterdir())
    assert problems(out) == {}


def test_a_head_of_noise_is_left_and_said_to_be(repair, tmp_path):
    torch.manual_seed(0)
    source = write_source(tmp_path / "source", tied=False, edit=lambda _, h: h.normal_(0, 0.02))
    result = repair(source, "--json").json
    assert any(left["reason"].startswith("random-head") for left in result["left"])
    assert {*map(id_of, UNTRAINED)}.isdisjoint(ids_of(result, "retire"))

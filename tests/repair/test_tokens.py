"""Glitches, flags, padding and scripts, from the command to the model in transformers."""

import json
import shutil
from base64 import b64encode
from importlib.resources import files

import pytest
import torch
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.repair.script import script_tokens
from tests.repair.sources import (
    EMBEDDING,
    HEAD,
    TEMPLATE,
    amend,
    changed_rows,
    contents,
    ids_of,
    left_ids,
    loaded,
    read,
    reasons_for,
    tensors,
    write_source,
)
from tests.review.reviewed import prove
from tests.tiny import (
    END,
    PADDING_ROWS,
    TOPICS,
    UNTRAINED,
    byte_level_tokenizer,
    id_of,
    tiny_tokenizer,
    write_tiny_model,
)

GLITCHES = sorted(map(id_of, UNTRAINED))
PADDING = [tiny_tokenizer().get_vocab_size() + place for place in range(PADDING_ROWS)]
PROSE = "The zebra and the horse of 42 goat chips is the cat."


def test_glitches_are_respelled_and_silenced_and_the_rest_stays(repair, source, out):
    result = repair(source, "-o", out, "--json").json
    assert ids_of(result, "retire") == GLITCHES
    assert ids_of(result, "silence") == GLITCHES + PADDING
    assert "nothing else spells" in reasons_for(result, tiny_tokenizer().token_to_id("À"))

    (old_model, old), (new_model, new) = loaded(source), loaded(out)
    for word in UNTRAINED:
        assert {*GLITCHES}.isdisjoint(new.encode(word))
        assert new.decode(new.encode(word)) == word
    ids = old.encode(PROSE)
    assert new.encode(PROSE) == ids
    before, after = (model(torch.tensor([ids])).logits[0].T for model in (old_model, new_model))
    assert changed_rows(before, after) == GLITCHES + PADDING


def test_a_repaired_model_has_nothing_more_to_repair(lmhead, repair, source, out):
    repair(source, "-o", out)
    assert repair(out, "--json").json["steps"] == []
    tokens = lmhead("tokens", out, "--limit", 0, "--json").json
    assert not any(token["glitch_likely"] for token in tokens if token["id"] in GLITCHES)


def test_glitches_can_be_kept_with_the_tokenizer_as_it_is(repair, source, out):
    result = repair(source, "--keep-glitches", "-o", out, "--json").json
    assert (ids_of(result, "retire"), ids_of(result, "silence")) == ([], PADDING)
    assert (out / "tokenizer.json").read_bytes() == (source / "tokenizer.json").read_bytes()


def test_a_suspect_that_works_or_was_dismissed_stays(lmhead, repair, source):
    prove(source, {GLITCHES[0]: 0.9})
    assert ids_of(repair(source, "--json").json, "retire") == GLITCHES[1:]
    lmhead("dismiss", source, GLITCHES[1])
    assert ids_of(repair(source, "--json").json, "retire") == []


@pytest.mark.parametrize("tokenizer_class", ["TokenizersBackend", "GPT2Tokenizer"])
def test_a_word_outlives_its_retired_piece_in_transformers(
    lmhead, repair, source, out, tokenizer_class
):
    amend(source / "tokenizer_config.json", tokenizer_class=tokenizer_class)
    tiny_tokenizer().model.save(str(source))
    lmhead("flag", source, id_of(" zebr"))
    repair(source, "--flagged", "-o", out)
    tokenizer = loaded(out)[1]
    assert id_of(" zebr") not in tokenizer.encode(" zebr")
    for text in (" zebra", "the zebras", PROSE):
        assert tokenizer.encode(text) == tiny_tokenizer().encode(text).ids
    assert "Ġzebr" not in read(out / "vocab.json")
    assert "Ġzeb r" not in (out / "merges.txt").read_text("utf-8")


def test_merges_only_keeps_a_piece_that_a_healthy_token_needs(lmhead, repair, source, out):
    lmhead("flag", source, id_of(" zebr"))
    result = repair(source, "--flagged", "--merges-only", "-o", out, "--json").json
    assert (ids_of(result, "retire"), id_of(" zebr") in left_ids(result)) == (GLITCHES, True)
    assert read(out / "tokenizer.json")["pre_tokenizer"]["type"] == "ByteLevel"


def test_a_real_sentencepiece_model_is_rewritten_for_its_own_encoder_too(
    lmhead, repair, tmp_path, out
):
    head = torch.randn(32000, 8, generator=torch.Generator().manual_seed(0))
    source = write_tiny_model(tmp_path / "source", head)
    (source / "tokenizer.json").unlink()
    shutil.copyfile(files("mistral_common") / "data/tokenizer.model.v1", source / "tokenizer.model")
    amend(source / "config.json", model_type="mistral")
    old = SentencePieceProcessor(str(source / "tokenizer.model"))
    piece = old.piece_to_id("ientific")
    word = old.piece_to_id("▁Wednesday")
    lmhead("flag", source, word, piece)
    result = repair(source, "--flagged", "-o", out, "--json").json
    assert {word, piece} == {*ids_of(result, "retire")}
    text, prose = "On Wednesday", "The scientific method, in 1905."
    by_maker = SentencePieceProcessor(str(out / "tokenizer.model"))
    converted = Tokenizer.from_file(str(out / "tokenizer.json"))
    assert word in old.encode(text)
    assert word not in by_maker.encode(text)
    assert converted.encode(text, add_special_tokens=False).ids == by_maker.encode(text)
    assert converted.encode(prose, add_special_tokens=False).ids == old.encode(prose)


def test_a_tekken_file_stays_and_its_tokens_are_only_silenced(lmhead, repair, tmp_path, out):
    source = write_source(tmp_path / "source", tied=False)
    (source / "tokenizer.json").unlink()
    tokens = [*(bytes([byte]) for byte in range(256)), b"ca", b"cat"]
    vocab = [{"rank": i, "token_bytes": b64encode(one).decode()} for i, one in enumerate(tokens)]
    config = {"pattern": r"\w+|\W", "default_vocab_size": 278, "default_num_special_tokens": 20}
    (source / "tekken.json").write_text(json.dumps({"config": config, "vocab": vocab}))
    cat = lmhead("token", source, "--text", "cat", "--json").json["id"]
    lmhead("flag", source, cat)
    result = repair(source, "--flagged", "-o", out, "--json").json
    assert (ids_of(result, "retire"), cat in ids_of(result, "silence")) == ([], True)
    assert contents(out).keys() - contents(source).keys() == {"lmhead_repair.json"}
    assert contents(out)["tekken.json"] == contents(source)["tekken.json"]


def test_flags_go_only_when_asked_and_a_marker_never_does(lmhead, repair, tmp_path, out):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens(["<|end|>"])
    source = write_source(tmp_path / "source", tokenizer, chat_template=TEMPLATE)
    prove(source, dict.fromkeys(GLITCHES, 0.0))
    markers = [id_of(END), id_of("<|end|>", tokenizer)]
    flags = [id_of(" poker"), id_of("[PAD]")]
    for token_id in (*flags, *markers):
        lmhead("flag", source, token_id)
    assert ids_of(repair(source, "--json").json, "retire") == GLITCHES

    result = repair(source, "--flagged", "-o", out, "--json").json
    assert ids_of(result, "retire") == GLITCHES + flags
    assert {*markers} <= {*left_ids(result)}
    changed = changed_rows(tensors(source)[EMBEDDING], tensors(out)[EMBEDDING])
    assert {*flags, *markers} & {*changed} == {*flags}
    assert {*flags}.isdisjoint(loaded(out)[1].encode(" poker[PAD]"))


@pytest.mark.parametrize("reveal", [False, True])
def test_the_record_names_every_change_and_hides_sensitive_text(
    lmhead, repair, source, out, reveal
):
    lmhead("flag", source, id_of(" poker"))
    run = repair(source, "--flagged", "-o", out, *["--reveal"] * reveal)
    record = read(out / "lmhead_repair.json")
    assert ("poker" in run.out + run.err) == ("poker" in json.dumps(record)) == reveal
    assert {"id": GLITCHES[0], "text": UNTRAINED[0]} in record["retired"]
    changed = changed_rows(tensors(source)[EMBEDDING], tensors(out)[EMBEDDING])
    assert sorted(map(int, record["silenced_rows"])) == changed


def test_the_review_carries_over_even_for_a_retired_token(lmhead, repair, source, out):
    lmhead("flag", source, id_of(" zebra"), "--note", "striped")
    lmhead("dismiss", source, id_of(" cat"))
    assert repair(source, "--flagged", "-o", out, "--json").json["decisions_carried"] == 2
    decisions = open_model(str(out), OpenOptions()).decisions
    assert {key: (one.verdict, one.note) for key, one in decisions.items()} == {
        id_of(" zebra"): ("flagged", "striped"),
        id_of(" cat"): ("dismissed", None),
    }


def bilingual():
    words = [word for topic in TOPICS.values() for word in topic]
    return byte_level_tokenizer([*words, *UNTRAINED, "漢字", "한", "の", "да"])


def test_a_script_is_silenced_in_an_untied_head_and_can_still_be_read(repair, tmp_path, out):
    tokenizer = bilingual()
    source = write_source(tmp_path / "source", tokenizer)
    result = repair(source, "--script", "HAN", "-o", out, "--json").json
    assert "untie" in [step["action"] for step in result["steps"]]
    model, repaired = loaded(out)
    old = tensors(source)[EMBEDDING]
    silenced = {*changed_rows(old, model.lm_head.weight)}
    unreadable = {*changed_rows(old, model.model.embed_tokens.weight)}
    for text in ("漢字", "中", "語"):
        ids = tokenizer.encode(text).ids
        assert repaired.encode(text) == ids
        assert ids[0] in silenced
        assert unreadable.isdisjoint(ids)
    assert silenced.isdisjoint(repaired.encode(f"한글 のカ да é ไทย 🙂 — {PROSE}"))
    assert any("byte by byte" in left["reason"] for left in result["left"])
    assert HEAD in read(out / "lmhead_repair.json")["changed_tensors"]


def test_what_is_left_of_a_script_is_counted(tmp_path):
    model = open_model(str(write_source(tmp_path / "source", bilingual())), OpenOptions())
    greek = script_tokens(model.vocabulary, ["Greek"], ())
    cyrillic = script_tokens(model.vocabulary, ["Cyrillic"], ())
    assert {b"\xd0", b"\xd1", "да".encode()} <= {*map(model.vocabulary.bytes_of, cyrillic.ids)}
    # Coptic letters share the byte CF with Greek's, so that byte has to stay.
    assert b"\xcf" not in map(model.vocabulary.bytes_of, greek.ids)
    assert 0 < greek.still_spelled < greek.characters


@pytest.mark.parametrize(("typed", "hint"), [("chinese", "mean han?"), ("cyrilic", "cyrillic?")])
def test_an_unknown_script_is_refused_before_the_model_is_looked_for(repair, typed, hint):
    run = repair("./nowhere", "--script", typed)
    assert (run.code, hint in run.err) == (2, True)

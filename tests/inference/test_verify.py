import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoConfig

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.repeats import LOCAL, store_repeats, stored_repeats
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.checkpoint.repair_record import RECORD_FILE, SILENCED_KEY, row_hash
from lmhead_tui.features.verify import cascade
from lmhead_tui.features.verify.prompts import TOKEN, Prompt
from lmhead_tui.features.verify.run import candidates, verify_tokens
from lmhead_tui.features.verify.words import Word, words_with
from lmhead_tui.progress import Cancelled
from tests.tiny import UNTRAINED, id_of, tiny_tokenizer, write_tiny_model
from tests.tiny_causal import tiny_parrot, write_tiny_causal

TOKENIZER = tiny_tokenizer()
GLITCHES = sorted(id_of(word, TOKENIZER) for word in UNTRAINED)
CAT, POKER = id_of(" cat", TOKENIZER), id_of(" poker", TOKENIZER)


@pytest.fixture
def asked(monkeypatch):
    """(Prompt, ids) for every batch that the model answers."""
    batches, ask = [], cascade._probabilities

    def recording(runner, prompt, pairs, progress):
        if pairs:
            batches.append((prompt, [key for key, _ in pairs]))
        return ask(runner, prompt, pairs, progress)

    monkeypatch.setattr(cascade, "_probabilities", recording)
    return batches


def test_all_finds_the_planted_glitches_and_leaves_out_padding(lmhead, parrot):
    tokens = lmhead("verify", parrot, "--all", "--json").json
    assert sorted(token["id"] for token in tokens) == list(range(TOKENIZER.get_vocab_size()))
    assert sorted(token["id"] for token in tokens if token["glitch"]) == GLITCHES
    assert all(token["glitch"] == (token["probability"] < 0.01) for token in tokens)


def test_top_asks_about_the_most_suspect(lmhead, parrot):
    run = lmhead("verify", parrot, "--top", 5)
    assert "2 glitches among 5 tokens" in run.out
    assert "·zzqx" in run.out


def test_the_default_is_the_top_two_percent_and_every_likely_glitch(tiny_model, parrot):
    many = open_model(str(tiny_model), OpenOptions())
    assert many.likely.sum() > 0.02 * many.rows
    assert sorted(candidates(many)) == np.flatnonzero(many.likely).tolist()
    few = open_model(str(parrot), OpenOptions())
    assert len(candidates(few)) == np.ceil(0.02 * TOKENIZER.get_vocab_size())


def test_named_ids_keep_their_order_and_hide_sensitive_text(lmhead, parrot):
    ids = f"{POKER},{GLITCHES[0]},{CAT},{POKER}"
    tokens = lmhead("verify", parrot, "--ids", ids, "--json").json
    assert [(one["id"], one["text"], one["glitch"]) for one in tokens] == [
        (POKER, None, False),
        (GLITCHES[0], " zzqx", True),
        (CAT, " cat", False),
    ]
    assert "poker" not in lmhead("verify", parrot, "--ids", ids).out
    assert "·poker" in lmhead("verify", parrot, "--ids", ids, "--reveal").out


def test_only_failures_go_on_to_later_prompts(parrot, asked):
    verify_tokens(open_model(str(parrot), OpenOptions()), [CAT, GLITCHES[0]])
    both, one = [CAT, GLITCHES[0]], [GLITCHES[0]]
    assert [ids for _, ids in asked[-4:]] == [both, both, one, one]
    assert len({prompt for prompt, _ in asked[-4:]}) == 4


class Scripted:
    """It gives a token the probability that is listed for the end of its prompt."""

    rows, context = 10, 100

    def __init__(self, script):
        self.script = script

    def log_probs(self, prompts, continuations, progress):
        return [np.log([self.script.get(tuple(prompt), 1e-5)]) for prompt in prompts]


def settled(script, ids, words=None):
    prompts = [Prompt((8,), (TOKEN,)), Prompt((9,), (TOKEN,))]
    batches = cascade.answers(Scripted(script), prompts, ids, lambda _: words or {})
    return {key: (round(p, 5), found) for one in batches for key, (p, found) in one.items()}


def test_the_best_probability_is_kept_and_nan_is_a_failure():
    script = {(8, 0): 0.001, (9, 0): 0.002, (8, 1): 0.5, (9, 1): 0.9, (8, 2): 0.009}
    script |= {(8, 3): np.nan, (9, 3): np.nan}
    found = {key: p for key, (p, _) in settled(script, [0, 1, 2, 3, 10]).items()}
    assert found == {0: 0.002, 1: 0.5, 2: 0.009, 3: 0, 10: cascade.UNREADABLE}


def test_a_piece_is_read_at_its_place_in_the_copy_of_its_word():
    words = {key: [Word("ab", (5, key, 7)), Word("cd", (6, key))] for key in (1, 2)}
    found = settled({(9, 5, 1, 7, 5): 0.8}, [1, 2], words)
    assert found == {1: (0.8, ("ab",)), 2: (1e-5, ("ab", "cd"))}


def test_a_pieces_words_are_found_in_other_cases_and_in_whole_characters(hub):
    from huggingface_hub import hf_hub_download

    model = open_model(
        hf_hub_download("HuggingFaceTB/SmolLM2-135M", "tokenizer.json"), OpenOptions()
    )
    piece, lead = (model.vocabulary.ids_by_bytes[one][0] for one in (b"overty", b"\xe9"))
    found = words_with(model, [piece, lead])
    assert "Poverty" in [word.text for word in found[piece]]
    assert all(b"\xe9" in word.text.encode() and lead in word.ids for word in found[lead])


def test_results_are_shown_and_exported(lmhead, parrot):
    (answer,) = lmhead("verify", parrot, "--ids", GLITCHES[0], "--json").json
    assert np.flatnonzero(open_model(str(parrot), OpenOptions()).verified).tolist() == GLITCHES[:1]
    lmhead("flag", parrot, GLITCHES[0])
    (exported,) = lmhead("export", parrot, "--format", "json").json["tokens"]
    assert exported["repeat_probability"] == answer["probability"]


def test_stored_results_need_no_torch(lmhead, parrot):
    first = lmhead("verify", parrot, "--top", 3, "--json").json
    code = "import sys; sys.modules['torch'] = None; from lmhead_tui.cli import main; main()"
    command = [sys.executable, "-c", code, "verify", parrot, "--top", "3", "--json"]
    assert json.loads(subprocess.check_output(command)) == first


@pytest.mark.parametrize("stop", [Cancelled, KeyboardInterrupt])
def test_an_interrupted_run_resumes(parrot, asked, monkeypatch, stop):
    monkeypatch.setattr(cascade, "_ROUND", 50)

    def interrupt(stage, done, total):
        if stage == "Verifying tokens" and done >= 100:
            raise stop

    with pytest.raises(stop):
        verify_tokens(open_model(str(parrot), OpenOptions()), range(150), progress=interrupt)
    model = open_model(str(parrot), OpenOptions())
    assert np.flatnonzero(~np.isnan(model.repeats)).tolist() == list(range(100))

    totals = set()
    tokens = verify_tokens(model, range(150), progress=lambda *told: totals.add(told[::2]))
    assert ("Verifying tokens", 50) in totals
    assert asked[-1][1][0] >= 100
    assert all(token.probability > 0.01 for token in tokens)


def test_changed_weights_forget_the_results(lmhead, tmp_path):
    model = tiny_parrot()
    folder = write_tiny_causal(tmp_path / "model", model)
    assert not lmhead("verify", folder, "--ids", CAT, "--json").json[0]["glitch"]
    embedding = model.model.embed_tokens.weight.data
    embedding[CAT] = embedding[POKER]  # The head stays as it was.
    before = (folder / "model.safetensors").stat()
    edited = write_tiny_causal(tmp_path / "edited", model) / "model.safetensors"
    shutil.copyfile(edited, folder / "model.safetensors")
    os.utime(folder / "model.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lmhead("verify", folder, "--ids", CAT, "--json").json[0]["glitch"]


def test_local_answers_outrank_a_servers_and_a_later_server_an_earlier(parrot):
    origin = open_model(str(parrot), OpenOptions()).origin
    store_repeats(origin, 4, "one", {0: 0.125, 1: 0.125, 2: 0.125})
    store_repeats(origin, 4, LOCAL, {0: 0.5})
    store_repeats(origin, 4, "two", {0: 0.25, 1: 0.25})
    np.testing.assert_array_equal(stored_repeats(origin, 4), [0.5, 0.25, 0.125, np.nan])


def test_a_model_that_cannot_do_the_task_is_refused_and_nothing_stored(lmhead, tmp_path):
    folder = write_tiny_causal(tmp_path / "random")
    run = lmhead("verify", folder, "--json")
    assert (run.code, run.out) == (2, "")
    assert "cannot do the task: it repeated only 0 of 32 ordinary tokens" in run.err
    assert np.isnan(open_model(str(folder), OpenOptions()).repeats).all()


@pytest.mark.parametrize(
    ("family", "said"), [("bert", "is an encoder (bert)"), ("t5", "is an encoder-decoder (t5)")]
)
def test_an_encoder_is_refused_before_its_head_is_analysed(
    lmhead, tmp_path, monkeypatch, family, said
):
    folder = write_tiny_model(tmp_path / family)
    AutoConfig.for_model(family).save_pretrained(folder)
    monkeypatch.delattr(Origin, "analysis")
    run = lmhead("verify", folder)
    assert run.code == 2
    assert said in run.err


def test_a_short_context_drops_the_prompts_that_do_not_fit(lmhead, tmp_path):
    model = tiny_parrot()
    model.config.max_position_embeddings = 12
    fits = lmhead("verify", write_tiny_causal(tmp_path / "a", model), "--ids", CAT, "--json")
    assert not fits.json[0]["glitch"]
    model.config.max_position_embeddings = 4
    assert "no prompt fits" in lmhead("verify", write_tiny_causal(tmp_path / "b", model)).err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--all", "--top", 3], "only one of"),
        (["--ids", "1,x"], "not a whole number"),
        (["--ids", ""], "No token id"),
        (["--ids", "99999"], "out of range"),
        (["--top", 0], "--top"),
        (["--device", "tpu"], "Cannot use the device"),
    ],
)
def test_bad_arguments(lmhead, parrot, arguments, said):
    run = lmhead("verify", parrot, *arguments)
    assert run.code == 2
    assert said in run.err


def test_gpt2s_known_glitches(hub, lmhead):
    ids = {" RandomRedditor": 36173, " TheNitrome": 42089, " the": 262, " kitchen": 9592}
    typed = ",".join(map(str, ids.values()))
    tokens = lmhead("verify", "distilbert/distilgpt2", "--ids", typed, "--json").json
    assert [token["text"] for token in tokens] == list(ids)
    assert [token["glitch"] for token in tokens] == [True, True, False, False]


def test_a_token_is_named_by_its_text(lmhead, parrot):
    tokens = lmhead("verify", parrot, "--ids", CAT, "--text", " zzqx", "--json").json
    assert [(token["text"], token["glitch"]) for token in tokens] == [
        (" cat", False),
        (" zzqx", True),
    ]


def test_proof_outlives_the_cache_and_travels_in_the_review(lmhead, parrot, tmp_path, monkeypatch):
    def proven():
        return np.flatnonzero(open_model(str(parrot), OpenOptions()).verified).tolist()

    lmhead("verify", parrot, "--ids", f"{GLITCHES[0]},{CAT}")
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "other-cache"))
    assert proven() == GLITCHES[:1]
    lmhead("export", parrot, "--format", "review", "-o", tmp_path / "review.json")
    monkeypatch.setenv("LMHEAD_DATA_DIR", str(tmp_path / "other-data"))
    assert proven() == []
    lmhead("import", parrot, tmp_path / "review.json")
    assert proven() == GLITCHES[:1]


def test_a_silenced_token_is_not_asked_and_is_no_glitch(lmhead, parrot, tmp_path):
    folder = shutil.copytree(parrot, tmp_path / "repaired")
    row = open_model(str(parrot), OpenOptions()).origin.head().rows.take(torch.tensor(GLITCHES[:1]))
    record = {SILENCED_KEY: {GLITCHES[0]: row_hash(row[0])}}
    (folder / RECORD_FILE).write_text(json.dumps(record))
    named = lmhead("verify", folder, "--ids", GLITCHES[0], "--json")
    assert [(token["probability"], token["glitch"]) for token in named.json] == [(None, False)]
    assert "A repair silenced 1 token" in named.err
    found = lmhead("verify", folder, "--all", "--json").json
    assert sorted(token["id"] for token in found if token["glitch"]) == GLITCHES[1:]

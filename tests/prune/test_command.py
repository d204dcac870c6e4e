"""The orders, and what `lmhead prune` prints."""

import gzip
import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from lmhead_tui.audit.geometry import over_rows
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.prune.coherence import vcs_contributions
from lmhead_tui.features.prune.run import prune
from lmhead_tui.progress import silent
from tests.tiny import PADDING_ROWS, UNTRAINED, WIDTH, id_of, tiny_head, tiny_tokenizer
from tests.tiny_adapters import load_with_peft, write_adapter


@pytest.fixture
def model(tiny_model):
    return open_model(str(tiny_model), OpenOptions())


@pytest.mark.parametrize("centred", [False, True])
def test_contributions_follow_their_definition(model, centred):
    head = tiny_head(tiny_tokenizer()).double().numpy()
    u = np.linalg.svd(head, full_matrices=False)[0]
    rows = head - centred * head.mean(0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    expected = []
    for token_id, entries in enumerate(u):
        vector = np.abs(entries).argmax()
        cluster = np.argsort(-np.sign(entries[vector]) * u[:, vector])[:20]
        expected.append((rows[cluster[cluster != token_id]] @ rows[token_id]).mean())
    scores = over_rows(
        model, lambda stream: vcs_contributions(stream, model.spectrum, centred, silent), silent
    )
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("by", ["glitch", "wps"])
def test_untrained_tokens_go_first_after_padding(model, by):
    result = prune(model, fraction=(PADDING_ROWS + 2) / model.rows, by=by)
    assert {token.text for token in result.removed[PADDING_ROWS:]} == set(UNTRAINED)
    assert {token.reason for token in result.stayed} == {"byte"}
    assert result.parameters_saved == (PADDING_ROWS + 2) * WIDTH


def test_the_baseline_is_what_last_merges_would_cost(model, tmp_path):
    (tmp_path / "text.txt").write_text(" zzqx 42 the cat, The zebra and the horse" * 50)
    options = {"fraction": 0.1, "files": [tmp_path / "text.txt"]}
    by_vcs, by_merges = (prune(model, by=by, **options).cost for by in ("vcs", "merges"))
    assert by_vcs.baseline == by_merges.after != by_vcs.after


def test_flagged_tokens_alone_take_no_padding_and_nor_does_their_baseline(lmhead, tiny_model):
    text = tiny_model.parent / "last.txt"
    text.write_text(UNTRAINED[-1])
    lmhead("flag", tiny_model, id_of(" zebra"))
    result = lmhead("prune", tiny_model, text, "--flagged", "--json").json
    assert ([token["text"] for token in result["removed"]], result["by"]) == ([" zebra"], None)
    assert [result["cost"][name]["tokens"] for name in ("before", "after", "baseline")] == [1, 1, 2]


def test_a_flagged_token_that_stays_says_what_needs_it(lmhead, tiny_model):
    lmhead("flag", tiny_model, id_of(" zebr"))
    run = lmhead("prune", tiny_model, "--flagged")
    assert [str(id_of(" zebr")), "merge", str(id_of(" zebra")), "·zebr"] in map(
        str.split, run.out.splitlines()
    )
    assert "removes 0 tokens" in run.out
    assert "1 flagged token had to stay" in run.err
    assert "Nothing was written" in run.err


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_sensitive_tokens_are_hidden_until_revealed(lmhead, tiny_model, form):
    ids = id_of(" zebra"), id_of(" hors")
    lmhead("blur", tiny_model, *ids)
    lmhead("flag", tiny_model, *ids, id_of("\x1b[31m"))
    hidden = lmhead("prune", tiny_model, "--flagged", *form)
    shown = lmhead("prune", tiny_model, "--flagged", "--reveal", *form)
    for text in ("zebra", "hors"):
        assert text in shown.out
        assert text not in hidden.out + hidden.err
    assert "[31m" in hidden.out
    assert "\x1b" not in hidden.out


def test_data_sets_cost_what_their_text_does(lmhead, tiny_model, tmp_path):
    lines = ["The zebra and the horse", " the cat is 42"]
    (tmp_path / "plain.txt").write_text("\n\n".join(lines))
    records = {
        "text.jsonl.gz": [{"text": line} for line in lines],
        "ids.jsonl.gz": [{"input_ids": tiny_tokenizer().encode(line).ids} for line in lines],
    }
    for name, rows in records.items():
        (tmp_path / name).write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    plain, *stored = (
        lmhead("prune", tiny_model, tmp_path / name, "--fraction", 0.1, "--json").json["cost"]
        for name in ("plain.txt", *records)
    )
    assert stored == [plain, plain]
    assert plain["text_bytes"] == len("\n\n".join(lines))


def test_a_skipped_file_is_named(lmhead, tiny_model, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.txt").write_text("the cat")
    (tmp_path / "data/b.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\xff")
    assert "b.png" in lmhead("prune", tiny_model, tmp_path / "data", "--fraction", 0.1).err


def test_an_adapter_is_pruned_as_its_merged_model(lmhead, saved, tmp_path, out):
    base = saved(tie_word_embeddings=False)
    adapter = write_adapter(tmp_path / "adapter", base, target_modules=["lm_head"])
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(base / name, adapter / name)
    pruning = lmhead("prune", adapter, "--fraction", 0.02, "-o", out, "--json").json
    rows = load_with_peft(adapter, base).merge_and_unload().lm_head.weight
    kept = sorted(set(range(len(rows))) - {token["id"] for token in pruning["removed"]})
    assert len(kept) < len(rows)
    torch.testing.assert_close(load_file(out / "model.safetensors")["lm_head.weight"], rows[kept])

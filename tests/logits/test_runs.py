import csv
import io
import json
import re

import numpy as np
import pytest
import torch

from lmhead_tui import fit_logits, reconstruct_tail
from lmhead_tui.features.logits import usage_meter
from lmhead_tui.tui.screens.logits.screen import LogitsScreen
from tests.explorer import session_of, use
from tests.review.reviewed import CAT
from tests.tiny import TOPICS, tiny_tokenizer
from tests.tiny_causal import tiny_causal, write_tiny_causal

WORDS = [*TOPICS["animals"], *TOPICS["grammar"][:6]]
TEXT = "".join(np.random.default_rng(0).choice(WORDS, 140))
LENGTH = 16


@pytest.fixture(scope="module")
def network():
    return tiny_causal(seed=1, initializer_range=0.3)


@pytest.fixture(scope="module")
def folder(network, tmp_path_factory):
    return write_tiny_causal(tmp_path_factory.mktemp("models") / "causal", network)


@pytest.fixture
def text(tmp_path):
    (tmp_path / "words.txt").write_text(TEXT)
    return tmp_path / "words.txt"


def test_stride_1_is_the_papers_protocol(lmhead, network, folder, text, monkeypatch):
    monkeypatch.setattr(usage_meter, "_LOGITS_PER_PASS", 25_000)  # One full pass, and a part.
    ids = torch.tensor(tiny_tokenizer().encode(TEXT).ids)
    with torch.no_grad():
        logits = network(ids[:-1].unfold(0, LENGTH, 1)).logits[:, -1].double()
    lmhead("flag", folder, CAT)
    run = lmhead("logits", folder, text, "--context-length", LENGTH, "--stride", 1, "--json").json
    assert run["contexts"] == len(logits)
    assert [fit["k"] for fit in run["fits"]] == [100, 200]
    for fit in run["fits"]:
        line, tail = fit_logits(logits, fit["k"]), reconstruct_tail(logits, fit["k"])
        assert [fit[key] for key in ("alpha", "r2", "kl", "js", "tv")] == pytest.approx(
            [one.mean() for one in (line.alpha, line.r2, tail.kl, tail.js, tail.tv)], rel=1e-3
        )

    logs, alphas = logits.log_softmax(1), fit_logits(logits, run["k"]).alpha
    nll = -logs[range(len(logs)), ids[LENGTH:]]
    ranks = 1 + (logs > -nll[:, None]).sum(1) - 0.0
    others = (-(logs.exp() * logs).sum(1), nll, ranks.log(), (-nll).exp())
    expected = [np.corrcoef(alphas, other)[0, 1] for other in others]
    assert [*run["correlations"].values()] == pytest.approx(expected, abs=1e-3)

    left = torch.linalg.svd(network.lm_head.weight.detach().double(), full_matrices=False).U
    centred = logits - logits.mean(1, keepdim=True)
    shares = (centred @ left).square().sum(0) / centred.square().sum()
    assert run["variance_shares"] == pytest.approx(shares.tolist(), abs=1e-4)
    peak = float(logs[:, CAT].max().exp())
    assert run["flagged"][0]["peak_probability"] == pytest.approx(peak, rel=1e-3)


def test_contexts_are_spread_over_files_exported_and_cached(lmhead, folder, text, monkeypatch):
    (longer := text.with_name("=longer.txt")).write_text(TEXT * 30)
    command = ("logits", folder, text, longer, "--context-length", LENGTH, "--contexts", 50)
    run = lmhead(*command, "--json").json
    assert [file["contexts"] for file in run["files"]] == [25, 25]
    monkeypatch.delattr("lmhead_tui.features.logits.text_reader.read_texts")
    rows = list(csv.DictReader(io.StringIO(lmhead(*command, "--csv", "-").out)))
    assert np.mean([float(row["alpha"]) for row in rows]) == pytest.approx(run["fits"][1]["alpha"])
    assert int(rows[-1]["offset"]) > 15 * len(TEXT)
    assert not rows[-1]["file"].startswith("=")


def test_temperature_divides_alpha_and_random_weights_are_another_run(lmhead, folder, text):
    def alpha(*flags):
        return lmhead("logits", folder, text, "--json", *flags).json["fits"][0]["alpha"]

    assert alpha("--temperature", 2) == pytest.approx(alpha() / 2, rel=1e-4)
    assert alpha("--random-init") != alpha()
    assert "untrained" in lmhead("logits", folder, text).out


def test_alpha_grows_as_a_tiny_model_trains(lmhead, tmp_path, text):
    network, tokenizer = tiny_causal().train(), tiny_tokenizer()
    ids = torch.tensor([tokenizer.encode(TEXT).ids])
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for step in range(41):
        if step in (0, 8, 40):
            last = write_tiny_causal(tmp_path / "run" / f"checkpoint-{step}", network, tokenizer)
        network(ids, labels=ids).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    command = ("logits", last, text, "--checkpoint", tmp_path / "run")
    stages = lmhead(*command, "--json").json["training"]
    assert [stage["step"] for stage in stages] == [0, 8, 40]
    first, middle, final = (stage["fits"][0]["alpha"] for stage in stages)
    assert 5 * first < middle < final
    assert "Mean normalised spectrum by step" in lmhead(*command).out


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b" \n", (), "is empty"),
        (b" cat", (), "too short"),
        (TEXT.encode("utf-16-le"), (), "not UTF-8"),
        ("café ".encode("latin-1") * 99, (), "not UTF-8"),
        (TEXT.encode(), ("-k", 5000), "above the vocabulary's size"),
        (TEXT.encode(), ("--context-length", 5000), "reads 512 tokens"),
    ],
)
def test_bad_text_or_settings_name_the_cause(lmhead, folder, text, content, flags, cause):
    text.write_bytes(content)
    run = lmhead("logits", folder, text, *flags)
    assert (run.code, run.out) == (2, "")
    assert cause in run.err


def test_an_encoder_is_refused(lmhead, tmp_path, text):
    encoder = write_tiny_causal(tmp_path / "encoder")
    config = json.loads((encoder / "config.json").read_text())
    config |= {"model_type": "bert", "architectures": ["BertForMaskedLM"]}
    (encoder / "config.json").write_text(json.dumps(config))
    run = lmhead("logits", encoder, text)
    assert run.code == 2
    assert "is an encoder" in run.err


def test_the_summary_opens_with_its_conclusion_and_marks_each_baseline(lmhead, tmp_path, text):
    steep = tiny_causal(tie_word_embeddings=False)
    flat = write_tiny_causal(tmp_path / "flat", steep)
    steep.lm_head.weight.data *= 100
    assert (
        "more steeply than" in lmhead("logits", write_tiny_causal(tmp_path / "s", steep), text).out
    )
    sentence = lmhead("logits", flat, text, "--json").json["conclusion"]
    assert sentence.startswith("The sorted logits fall more gently than a trained model's")
    assert lmhead("logits", flat, text).out.startswith(sentence)
    cold = lmhead("logits", flat, text, "--json", "--temperature", 0.02).json["conclusion"]
    assert cold.replace(" at temperature 1", "") == sentence

    async def script(user):
        await user.press("4")
        return user.text

    screen = use(session_of(flat), script, first=LogitsScreen)
    assert "The sorted logits fall more gently" in screen.splitlines()[3]
    marks = re.findall(r"(\S) (?:model|uniform|gaussian|exponential|lognormal) α", screen)
    assert len({*marks}) == 5
    plot = "".join(re.findall(r"[│┤](.*)", screen))
    assert all(mark in plot for mark in marks[1:])

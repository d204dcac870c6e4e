"""The measures of a proof, against models whose answers are known."""

import math

import pytest
import torch
from transformers import TokenizersBackend

from lmhead_tui.features.repair.proof.copying import copied
from lmhead_tui.features.repair.proof.measures import read_text
from lmhead_tui.features.repair.proof.runner import Runner
from tests.repair.sources import TEMPLATE, contents, read, write_source
from tests.tiny import UNTRAINED, id_of, tiny_tokenizer
from tests.tiny_causal import tiny_causal

MISREAD = dict.fromkeys(map(id_of, UNTRAINED), id_of(" cat"))


def runner_of(model, kind=Runner, watched=()):
    return kind(model, TokenizersBackend(tokenizer_object=tiny_tokenizer()), watched)


class Copyist(Runner):
    """It writes the line above again, a character at a time, but cannot read UNTRAINED."""

    def predictions(self, sequences, counts):
        for place, (ids, count) in enumerate(zip(sequences, counts, strict=True)):
            chosen = [self.next_id(ids[: len(ids) - back]) for back in reversed(range(count))]
            yield place, torch.eye(self.rows)[chosen]

    def next_id(self, ids):
        readable = [MISREAD.get(i, i) for i in ids]
        *_, above, own = self.decode(readable).replace("Copy", "Text").split("\n")
        return self.encode((above + "\n").removeprefix(own)[0])[0]


def test_a_copy_counts_in_whatever_tokens_it_is_written():
    runner = runner_of(tiny_causal(), Copyist)
    assert copied(runner, [" zebra", UNTRAINED[0], "qwerty"]) == [True, False, True]


@pytest.mark.parametrize("family", ["llama", "gpt2", "mamba"])
def test_batches_that_share_a_prefix_predict_as_single_runs_do(family):
    model = tiny_causal(family).requires_grad_(False)
    sequences = [[*range(40, 70), *range(start, start + start % 5 + 3)] for start in range(7)]
    runner, peak = runner_of(model, watched=[9]), 0
    predicted = dict(runner.predictions(sequences, [2] * 7))
    for place, ids in enumerate(sequences):
        expected = model(torch.tensor([ids])).logits[0, -2:].log_softmax(-1)
        torch.testing.assert_close(predicted[place], expected, atol=1e-4, rtol=0)
        peak = max(peak, expected[:, 9].exp().max())
    assert runner.peak == pytest.approx(peak, rel=1e-3)


def test_bits_per_byte_and_a_moved_probability_are_measured():
    model = tiny_causal(tie_word_embeddings=False).requires_grad_(False)
    model.lm_head.weight.zero_()
    uniform = read_text(runner := runner_of(model), [" zebra cat"], None)
    assert uniform.bits_per_byte == pytest.approx(2 * math.log2(runner.rows) / 10)
    assert read_text(runner, [" zebra cat"], uniform).largest_change == 0
    model.lm_head.bias = torch.nn.Parameter(50 * torch.eye(runner.rows)[200], False)
    moved = read_text(runner, [" zebra cat"], uniform).largest_change
    assert moved == pytest.approx(1 - 1 / runner.rows)


def test_the_proof_shows_a_model_that_now_ends_its_turn(lmhead, tmp_path, out):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens(["<|end|>"])

    def always_end(embedding, head):
        embedding[:, 0], head[id_of("<|end|>", tokenizer), 0] = 3, 4

    source = write_source(tmp_path / "source", tokenizer, False, always_end, chat_template=TEMPLATE)
    proof = lmhead("repair", source, "--prove", "-o", out, "--json").json["proof"]
    assert proof["ends_turn"] == {"before": 0, "after": 1}
    assert proof["glitch_words"] == len(UNTRAINED)
    assert read(out / "lmhead_repair.json")["proof"] == proof


def test_a_proof_without_a_folder_keeps_nothing_and_warns_of_a_token_still_heard(lmhead, source):
    before = contents(source)
    run = lmhead("repair", source, "--prove", "--script", "han")
    assert "Characters written in the script" in run.out
    # No row is silent in a model that was never trained.
    assert "A silenced token still reaches" in run.out
    assert contents(source) == before

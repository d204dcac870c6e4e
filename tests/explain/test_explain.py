import numpy as np
import pytest
import torch

from lmhead_tui import LmheadError, open_audit
from lmhead_tui.tui.screens.logits.screen import LogitsScreen
from lmhead_tui.tui.screens.topics.screen import TopicsScreen
from lmhead_tui.tui.screens.vector.screen import VectorScreen
from tests.explorer import LARGE, SMALL, session_of, use
from tests.tiny_causal import tiny_causal, write_tiny_causal
from tests.topics.planted import ROWS, WIDTH, ids_of, planted_head, planted_tokenizer

TOKENIZER = planted_tokenizer()
MONDAY, OTTAWA, POKER = ids_of("weekdays")[0], ids_of("places")[0], ids_of("gambling")[2]
FAMILIES = {
    "gpt2": {},
    "phi": {"tie_word_embeddings": False},
    "granite": {"logits_scaling": 4.0},
    "cohere": {"logit_scale": 0.3},
    "gemma2": {"final_logit_softcapping": 9.0, "num_key_value_heads": 2, "head_dim": 16},
}


def planted_network(family="llama", **settings):
    """Its head holds known topics, and its final norm has a gain and any bias of its own."""
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    network = tiny_causal(family, vocab_size=ROWS, hidden_size=WIDTH, **ends | settings)
    random = torch.Generator().manual_seed(0)
    for weights in network.parameters():
        if weights.ndim == 1:
            weights.data += 0.2 * torch.randn(len(weights), generator=random)
    network.get_output_embeddings().weight.data[:] = torch.from_numpy(planted_head())
    return network


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """The folder of a model whose hidden state is its last token's row, less the mean row."""
    network = planted_network(num_hidden_layers=1, tie_word_embeddings=False)
    layer, head = network.model.layers[0], network.lm_head.weight.data
    layer.self_attn.o_proj.weight.data.zero_()
    layer.mlp.down_proj.weight.data.zero_()
    network.model.norm.weight.data.fill_(1)
    network.model.embed_tokens.weight.data[:] = head - head.mean(0)
    return write_tiny_causal(tmp_path_factory.mktemp("models") / "echo", network, TOKENIZER)


@pytest.mark.parametrize(
    ("family", "fold"), [*((one, False) for one in FAMILIES), ("gpt2", True), ("gemma2", True)]
)
def test_the_parts_and_the_rest_are_the_models_own_logit(lmhead, tmp_path, family, fold):
    network = planted_network(family, **FAMILIES[family])
    folder = write_tiny_causal(tmp_path / family, network, TOKENIZER)
    with torch.no_grad():
        real = network(torch.tensor([TOKENIZER.encode("hello").ids])).logits[0, -1].double()
    uncapped = real
    if family == "gemma2":
        network.config.final_logit_softcapping = None
        with torch.no_grad():
            uncapped = network(torch.tensor([TOKENIZER.encode("hello").ids])).logits[0, -1].double()
    stored = network.get_output_embeddings().bias
    bias = torch.zeros(ROWS) if stored is None else (stored - stored.mean()).detach()
    command = ("explain", folder, "hello", "--json", "--reveal", *["--fold-norm"] * fold)

    likeliest = lmhead(*command, "--limit", 1, "-n", 4).json["tokens"]
    highest = real.topk(4).values.tolist()
    assert [token["logit"] for token in likeliest] == pytest.approx(highest, abs=1e-3)
    (monday,) = lmhead(*command, "--token", " Monday").json["tokens"]
    (by_vector,) = lmhead(*command, "--id", MONDAY, "--by", "vector", "--limit", 0).json["tokens"]
    for token in (*likeliest, monday, by_vector):
        key, rest = token["id"], token["rest_parts"]
        parts = sum(part["logit"] for part in token["parts"])
        assert parts + token["rest"] == pytest.approx(float(real[key]), abs=1e-3)
        assert sum(rest.values()) == pytest.approx(token["rest"], abs=1e-9)
        assert token["probability"] == pytest.approx(float(real.softmax(0)[key]), rel=1e-3)
        expected = [*map(float, (uncapped.mean(), bias[key], real[key] - uncapped[key]))]
        assert [rest["mean"], rest["bias"], rest["cap"]] == pytest.approx(expected, abs=1e-3)
    assert monday["parts"]
    assert len(by_vector["parts"]) == WIDTH
    assert by_vector["rest_parts"]["unexplained"] == pytest.approx(0, abs=1e-3)


def test_a_topic_pushes_its_tokens_up_when_the_state_points_along_it(echo):
    audit = open_audit(echo)
    (weekdays,) = audit.topics("Monday Tuesday", limit=1)
    (friday,) = audit.explain(" Monday", " Friday").tokens
    assert (friday.parts[0].topic, friday.parts[0].name) == (weekdays.index, weekdays.name)
    assert friday.parts[0].logit > 0.8 * friday.above_mean > 0

    hidden = planted_head()[MONDAY] - planted_head().mean(0)
    hidden /= np.sqrt(np.mean(hidden**2))
    vectors = np.linalg.svd(planted_head(), full_matrices=False).Vh
    expected = (vectors @ (planted_head()[OTTAWA] - planted_head().mean(0))) * (vectors @ hidden)
    (ottawa,) = audit.explain(" Monday", OTTAWA, by="vector", limit=3).tokens
    largest = np.argsort(-np.abs(expected))[:3]
    assert [part.vector for part in ottawa.parts] == largest.tolist()
    assert [part.logit for part in ottawa.parts] == pytest.approx(expected[largest], abs=1e-2)


@pytest.mark.parametrize("by", ["topic", "vector"])
def test_sensitive_text_stays_hidden(lmhead, echo, by):
    command = ("explain", echo, " poker", "--by", by, "--limit", 0)
    for form in ((), ("--json",)):
        hidden = lmhead(*command, *form).out
        assert "gambling" in hidden
        assert not [word for word in ("poker", "casino", "roulette") if word in hidden]
    assert "poker" in lmhead(*command, "--reveal").out


def test_the_printed_lines_sum_to_the_distance_from_the_mean(lmhead, echo):
    title, standing, *lines = lmhead("explain", echo, " Monday", "-n", 1).out.splitlines()
    assert title.startswith(f"·Monday  id {MONDAY}, rank 1")
    total = sum(float(line.split()[0]) for line in lines)
    assert total == pytest.approx(float(standing.split()[2]), abs=0.01 * len(lines))


def test_a_head_without_topics_says_so_and_still_sums(lmhead, tmp_path):
    run = lmhead("explain", write_tiny_causal(tmp_path / "noise"), "the cat ", "--json")
    assert {(len(one["parts"]), one["logit"] - one["rest"]) for one in run.json["tokens"]} == {
        (0, 0)
    }
    assert "has no topics" in run.err
    assert "ends in a space" in run.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("",), "is empty"),
        (("a\udcff",), "UTF-8"),
        (("a" * 600,), "600 tokens, and at most 512"),
        (("a", "--token", " Mondai"), "nearest spellings are ·Monday"),
        (("a", "--id", ROWS), "out of range"),
        (("a", "--limit", -1), "0 for all"),
        (("a", "-n", 0), "Give 1 to"),
        (("a", "--tensor", "model.embed_tokens.weight"), "do not come from the analysed tensor"),
    ],
)
def test_bad_input_names_its_cause(lmhead, echo, arguments, cause):
    run = lmhead("explain", echo, *arguments)
    assert (run.code, run.out) == (2, "")
    assert cause in run.err


def test_a_model_that_cannot_be_run_says_so(lmhead, tiny_model, echo):
    for model, cause in ((tiny_model, "only its head"), (echo / "tokenizer.json", "weights")):
        run = lmhead("explain", model, "a")
        assert (run.code, cause in run.err) == (2, True), run.err
    with pytest.raises(LmheadError, match="topic, vector"):
        open_audit(echo).explain("a", by="pole")


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_the_prompt_view_explains_a_token_and_opens_its_parts(lmhead, echo, size):
    def first_part(*flags):
        run = lmhead("explain", echo, " Monday", "--token", " Ottawa", "--json", *flags)
        return run.json["tokens"][0]["parts"][0]

    topic, vector = first_part(), first_part("--by", "vector")

    async def script(user):
        await user.type("e Monday\n")
        await user.wait_for_jobs()
        assert "·Monday: logit" in user.text
        await user.type(f"/#{POKER}\n")
        assert "gambling: logit" in user.text
        assert "poker" not in user.text
        await user.type("/ Ottawa\n4")
        assert f"{topic['logit']:+.2f}" in user.text
        await user.press("enter")
        assert isinstance(user.screen, TopicsScreen)
        assert user.screen.table.key == topic["topic"]
        await user.type("qd")
        await user.wait_for_jobs()
        assert f"{vector['logit']:+.2f}" in user.text
        await user.press("enter")
        assert isinstance(user.screen, VectorScreen)
        assert f"Vector {vector['vector']}" in user.text

    use(session_of(echo), script, size, LogitsScreen)

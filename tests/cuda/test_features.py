"""Every command that computes gives on a card what it gives on the CPU."""

import copy
import json
import shutil
from operator import itemgetter

import pytest
import torch

from lmhead_tui import audit_tensor
from lmhead_tui.compute import stream
from lmhead_tui.features.topics import axes
from tests.mixture.two_subjects import write_two_subjects
from tests.threads import torch_threads
from tests.tiny import TOPICS, UNTRAINED, id_of
from tests.tiny_causal import tiny_causal, write_tiny_causal
from tests.topics.planted import THEMES, ids_of, planted_head, planted_tokenizer, write_model

TEXT = "".join(TOPICS["animals"] + TOPICS["grammar"][:6]) * 8
IDS = ",".join(str(id_of(word)) for word in [*UNTRAINED, *TOPICS["animals"]])
LOGITS = "logits {causal} {text} --context-length 16"
RANKED_BY = {"score", "distance", "cosine", "shift", "probability"}
COMMANDS = {
    "analyze": "analyze {planted}",
    "analyze an untied head": "tokens {causal} --sort id --limit 0",
    "fold the norm": "analyze {causal} --fold-norm",
    "glitch scores": "tokens {tiny} --sort id --limit 0",
    "deep poles": "vectors {planted} -n 4 -k 60",
    "neighbours": "tokens {planted} --near 256 --limit 8",
    "suggestions": "suggestions {tiny}",
    "compare": "compare {planted} {tuned} -n 4 --limit 5",
    "compare other widths": "compare {tiny} {causal} -n 3",
    "compare a fine-tune": "compare {causal} {taught} -n 3 --limit 3",
    "logits": LOGITS,
    "logits of random weights": f"{LOGITS} --random-init",
    "logits of a prompt": "logits {causal} --prompt cat",
    "explain": "explain {causal} cat --by vector --fold-norm",
    "diagnose": "diagnose {causal} --against {parrot}",
    "verify": f"verify {{parrot}} --ids {IDS}",
    "repair": "repair {causal} --script han --prove",
    "prune": "prune {causal} --fraction 0.05 --by vcs --evaluate --passages 1",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_model, parrot):
    folder, head = tmp_path_factory.mktemp("models"), planted_head()
    tuned = head * torch.linspace(1, 1.1, len(head)).numpy()[:, None]
    tuned[256:276] += torch.linspace(0.2, 1, 20).numpy()[:, None] * head[300]
    (folder / "text.txt").write_text(TEXT)
    causal = tiny_causal(seed=1, initializer_range=0.3, tie_word_embeddings=False)
    taught = copy.deepcopy(causal)
    taught.model.norm.weight.data[:8] *= 3
    return {
        "taught": write_tiny_causal(folder / "taught", taught),
        "tiny": tiny_model,
        "parrot": parrot,
        "planted": write_model(folder / "planted", head),
        "tuned": write_model(folder / "tuned", tuned),
        "causal": write_tiny_causal(folder / "causal", causal),
        "half": write_tiny_causal(folder / "half", causal.bfloat16()),
        "two_subjects": write_two_subjects(folder / "two_subjects"),
        "text": folder / "text.txt",
    }


@pytest.fixture
def run(lmhead, models, monkeypatch):
    """Runs a command with --json, in small blocks that several workers share."""
    monkeypatch.setattr(stream, "_MOST_BLOCK_ROWS", 128)

    def run_on(device, command):
        with torch_threads(3):
            words = [word.format(**models) for word in command.split()]
            return lmhead(*words, "--device", device, "--json")

    return run_on


@pytest.fixture
def on_both(run, card, card_was_used, tmp_path):
    """A command's results on the CPU and on the card, each from an empty cache.

    The second run is made inside the modes of a host program that trains in mixed precision.
    """

    def results(command):
        expected = run("cpu", command)
        assert not card_was_used()
        for folder in tmp_path.glob("lmhead-*"):
            shutil.rmtree(folder)
        with torch.autocast("cpu"), torch.autocast("cuda"), torch.inference_mode():
            found = run(card, command)
        assert card_was_used()
        assert "moved to the CPU" not in found.err
        assert found.code == expected.code < 2, found.err
        return json.loads(expected.out), json.loads(found.out)

    return results


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "device":
                yield from leaves(inner, f"{path}/{key}")
    else:
        yield path, value


def assert_alike(expected, found, path=""):
    """Numbers may differ by rounding, and tokens whose figures tie that closely may swap places."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected.keys() - {"device"}:
            assert_alike(expected[key], found[key], f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        if expected and isinstance(expected[0], dict) and "id" in expected[0]:
            for key in RANKED_BY & expected[0].keys():
                figures = ([token[key] for token in tokens] for tokens in (expected, found))
                assert_alike(*figures, f"{path}/{key} by rank")
            expected, found = (sorted(one, key=itemgetter("id")) for one in (expected, found))
        for place, pair in enumerate(zip(expected, found, strict=True)):
            assert_alike(*pair, f"{path}/{place}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=2e-3, abs=2e-3), path
    else:
        assert found == expected, path


def test_only_tokens_that_tie_may_swap_places():
    def ranked(*scores):
        return [{"id": token_id, "score": score} for token_id, score in scores]

    assert_alike(ranked((1000, 0.5), (1001, 0.5)), ranked((1001, 0.5001), (1000, 0.5)))
    for wrong in (ranked((1001, 0.4), (1000, 0.5)), ranked((1000, 0.5), (1002, 0.4))):
        with pytest.raises(AssertionError):
            assert_alike(ranked((1000, 0.5), (1001, 0.4)), wrong)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_card_gives_what_the_cpu_gives(on_both, name, monkeypatch):
    # The topic search rounds to bf16 on some processors and cards only. The next test covers that.
    monkeypatch.setattr(axes, "has_bf16_units", lambda device: False)
    expected, found = on_both(COMMANDS[name])
    assert expected
    assert_alike(expected, found)


def test_a_card_finds_the_planted_topics(on_both):
    """Their members' order may differ, since the search uses bf16 products where it can."""
    expected, found = (
        sorted(sorted(token["id"] for token in topic["tokens"]) for topic in topics)
        for topics in on_both("topics {planted} --limit 0")
    )
    assert len(found) == len(expected) >= len(THEMES)
    assert all(any(set(ids_of(theme)) <= set(ids) for ids in found) for theme in THEMES)


def test_a_card_samples_what_the_cpu_samples(on_both):
    """Both use the same draws, so only a draw that rounding tips over an edge can differ."""
    expected, found = (
        {one["name"]: one["share"] for one in (*mixture["domains"], *mixture["themes"])}
        for mixture in on_both("mixture {two_subjects} --tokens 1024")
    )
    assert found == pytest.approx(expected, abs=0.07)
    assert found["time and dates"] == pytest.approx(expected["time and dates"], abs=0.01)


def test_a_half_precision_run_is_cached_for_cards_alone(run, card):
    command = LOGITS.replace("causal", "half")
    on_card, on_cpu = (run(device, command).json["fits"][0]["alpha"] for device in (card, "cpu"))
    assert on_card != on_cpu
    assert on_card == pytest.approx(on_cpu, rel=0.05)


def test_a_ban_is_tried_on_the_card(lmhead, parrot, card, card_was_used):
    assert lmhead("flag", parrot, id_of(" cat"), "--device", "cpu").code == 0
    tried = lmhead("export", parrot, "--format", "transformers", "--try", "--device", card)
    assert tried.code == 0, tried.err
    assert card_was_used()


def test_a_repair_is_tried_on_the_card(on_both, tmp_path):
    """The folder's name makes it one of those that are emptied between the runs."""
    expected, found = on_both(f"repair {{causal}} --script han --run -o {tmp_path}/lmhead-repaired")
    assert found["steps"] == expected["steps"] != []
    assert dict(leaves(found["proof"])).keys() == dict(leaves(expected["proof"])).keys() != set()


def test_a_head_that_is_already_on_the_card_is_analysed(card):
    head = torch.from_numpy(planted_head()).float()
    expected = torch.linalg.svdvals(head.double()).tolist()
    audit = audit_tensor(torch.nn.Parameter(head.to(card)), planted_tokenizer(), device=str(card))
    assert audit.summary().singular_values == pytest.approx(expected, rel=1e-4)

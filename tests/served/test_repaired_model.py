"""A repaired GPT-2, converted to GGUF and served by llama.cpp."""

import math
import shutil

import httpx2
import pytest
from tokenizers import Tokenizer

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.run import repair
from lmhead_tui.features.repair.subject import ordinary_paragraphs
from tests.served.llama_server import serving, skip_without_llama, write_gpt2_gguf

GLITCHES = ["StreamerBot", "rawdownload", "quickShip", "embedreportprint"]
EXAMPLES = (" river", "ing", "qzDataFrame", " Pariss", "();")
WORKED = "".join(f'Text: "{one}"\nCopy: "{one}"\n\n' for one in EXAMPLES)


@pytest.fixture(scope="module")
def repaired(request, tmp_path_factory):
    """The folder, the retired ids, and the server's URL."""
    skip_without_llama()
    source, spare = request.getfixturevalue("gpt2_folder"), tmp_path_factory.mktemp("repaired")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("cache", "data", "config"):
            patch.setenv(f"LMHEAD_{name.upper()}_DIR", str(spare / name))
        result = repair(open_model(str(source), OpenOptions()), Request(output=spare / "model"))
    retired = {i for step in result.steps if step.action == "retire" for i in step.ids}
    with serving(write_gpt2_gguf(spare / "model", spare / "model.gguf"), spare / "log") as url:
        yield spare / "model", retired, url
    shutil.rmtree(spare)  # pytest keeps its folders, and this is 1 GB.


def ask(url, route, **body):
    answer = httpx2.post(f"{url}/{route}", json=body, trust_env=False, timeout=300)
    return answer.raise_for_status().json()


def test_glitch_words_are_spelled_in_pieces_and_ordinary_text_as_before(repaired, gpt2_folder):
    folder, retired, url = repaired
    old, new = (Tokenizer.from_file(str(one / "tokenizer.json")) for one in (gpt2_folder, folder))
    for word in GLITCHES:
        assert {*old.encode(word).ids} <= retired
        served = ask(url, "tokenize", content=word)["tokens"]
        assert served == new.encode(word).ids
        assert retired.isdisjoint(served)
    text = "\n\n".join(ordinary_paragraphs())
    assert ask(url, "tokenize", content=text)["tokens"] == old.encode(text).ids


def test_it_copies_glitch_words_that_the_original_cannot(repaired, llama_server):
    def copy(url, word):
        body = {"prompt": f'{WORKED}Text: "{word}"\nCopy: "', "n_predict": 8, "temperature": 0}
        return ask(url, "completion", **body)["content"].partition('"')[0]

    assert [word for word in GLITCHES if copy(llama_server, word) == word] == []
    assert [copy(repaired[2], word) for word in GLITCHES] == GLITCHES


def test_retired_tokens_are_silent(repaired):
    _, retired, url = repaired
    body = {"prompt": "rawdownloadcloneembed", "n_predict": 1, "n_probs": 50257}
    (step,) = ask(url, "completion", **body)["completion_probabilities"]
    heard = [one["logprob"] for one in step["top_logprobs"] if one["id"] in retired]
    assert len(heard) == len(retired)
    assert max(heard) < math.log(1e-6)

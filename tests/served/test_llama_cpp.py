import httpx2
import pytest

GPT2 = "openai-community/gpt2"
PARIS, KNOWN_GLITCHES, ORDINARY = 6342, [30898, 39752, 45544], [262, 6342, 17435]


def test_verification_through_the_server_agrees_with_a_local_run(llama_server, lmhead):
    asked = ("--ids", ",".join(map(str, KNOWN_GLITCHES + ORDINARY)), "--json")
    served = lmhead("verify", GPT2, "--endpoint", llama_server, *asked).json
    local = lmhead("verify", GPT2, *asked).json
    assert [token["glitch"] for token in served] == [True] * 3 + [False] * 3
    assert [token["probability"] for token in served] == pytest.approx(
        [token["probability"] for token in local], abs=0.02
    )


def test_the_ban_list_stops_generation(llama_server, gpt2_gguf, lmhead):
    def generated(**body):
        body |= {"prompt": "Paris, Paris, Paris, Paris,", "n_predict": 8, "temperature": 0}
        answer = httpx2.post(
            f"{llama_server}/completion",
            json=body | {"return_tokens": True},
            trust_env=False,
            timeout=120,
        )
        return answer.raise_for_status().json()["tokens"]

    lmhead("flag", gpt2_gguf, PARIS)
    assert PARIS in generated()
    assert PARIS not in generated(**lmhead("export", gpt2_gguf, "--format", "llama.cpp").json)

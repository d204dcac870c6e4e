import pytest

GPT2 = "openai-community/gpt2"


def test_gpt2_from_the_hub_to_an_export(hub, lmhead):
    summary = lmhead("analyze", GPT2, "--json").json
    assert (summary["vocab_size"], summary["hidden_size"]) == (50257, 768)
    assert summary["tensor"] == "wte.weight"
    first, second = summary["singular_values"][:2]
    assert round(first / second, 2) == 5.97
    wps = summary["wps"]
    assert (round(wps["mean"], 2), round(wps["std"], 2), wps["candidates"]) == (71.33, 9.63, 741)

    vector = lmhead("vectors", GPT2, "-n", 6, "--json").json[5]
    poles = {
        vector[side]["tokens"][0]["text"]: vector[side]["vcs"] for side in ("positive", "negative")
    }
    assert poles == pytest.approx({" cruel": 0.46, " iPads": 0.41}, abs=0.005)

    found = lmhead("tokens", GPT2, "--search", "^( the|embedreportprint)$", "--json").json
    assert [
        (token["text"], token["glitch_candidate"], token["glitch_likely"]) for token in found
    ] == [
        ("embedreportprint", True, True),
        (" the", True, False),
    ]

    lmhead("flag", GPT2, found[0]["id"], "--note", "untrained")
    (exported,) = lmhead("export", GPT2, "--format", "json").json["tokens"]
    assert (exported["id"], exported["note"]) == (30898, "untrained")

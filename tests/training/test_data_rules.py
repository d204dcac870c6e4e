"""`diagnose --data`: the examples as the model will see them."""

import json

import pandas
import pytest
from tokenizers import processors

import lmhead_tui
from lmhead_tui.features.diagnose.data.examples import Example, TrainingData
from lmhead_tui.features.diagnose.data.writing import verify_writing
from lmhead_tui.features.diagnose.rules.table import DATA_RULES
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.local import LocalRunner
from lmhead_tui.progress import silent
from lmhead_tui.reading import examples
from tests.tiny import END
from tests.training.runs import CHATML, PLAIN, base_model, chats, lora, sft_trainer, write_records

MASKED = PLAIN.replace(
    "{{ m.content + eos_token }}", "{% generation %}{{ m.content + eos_token }}{% endgeneration %}"
)


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def adding_bos(tokenizer):
    tokenizer.bos_token = END
    special = [(END, tokenizer.bos_token_id)]
    adding = processors.TemplateProcessing(single=f"{END} $A", special_tokens=special)
    tokenizer.backend_tokenizer.post_processor = adding
    return tokenizer


def on_data(problems):
    names = {rule.name for rule in DATA_RULES}
    return {f"{one['severity']} {one['rule']}": one for one in problems if one["rule"] in names}


@pytest.fixture
def diagnose(lmhead, tmp_path):
    """Gives the problems with the data, by severity and rule, and the summary of the data."""

    def run(records, *flags, bos=False, **kind):
        model, tokenizer = base_model(**kind)
        save(tmp_path / "model", model, adding_bos(tokenizer) if bos else tokenizer)
        path = write_records(tmp_path / "a.jsonl", records)
        ran = lmhead("diagnose", tmp_path / "model", "--data", path, "--no-run", "--json", *flags)
        found = json.loads(ran.out)
        return on_data(found["problems"]), found["data"]

    return run


def spelled(data, use):
    return "".join(one["text"] for one in data["example"] if one["use"] == use)


@pytest.mark.parametrize("template", [PLAIN, MASKED])
def test_sound_chats_have_no_problem_and_show_what_is_trained(diagnose, template):
    records = [{"messages": 2 * one["messages"]} for one in chats()]
    problems, data = diagnose(records, template=template)
    assert (problems, data["keep_stop"], data["checked"]) == ({}, 40, 40)
    assert spelled(data, "trained") == 2 * f" sea bad{END}"


@pytest.mark.parametrize(
    "records",
    [
        chats(),
        [{"prompt": one["messages"][:1], "completion": one["messages"][1:]} for one in chats()],
        [{"prompt": "sea:", "completion": " bad"}] * 4,
        [{"text": "sea bad"}] * 4,
    ],
    ids=["chats", "chats in two parts", "completions", "text"],
)
def test_the_ids_are_those_that_trl_trains_on(diagnose, tmp_path, records):
    model, tokenizer = base_model()
    trainer = sft_trainer(tmp_path, model, adding_bos(tokenizer), records, [])
    _, data = diagnose(records, bos=True)
    assert [one["id"] for one in data["example"]] == trainer.train_dataset[0]["input_ids"]


def test_a_maximum_length_that_cuts_every_stop_is_an_error(diagnose, lmhead, tmp_path):
    """The stop of the user's turn is kept, and teaches nothing."""
    kind = {"template": CHATML, "eos": "<|im_end|>"}
    problems, data = diagnose(chats(" sea" * 60), "--max-length", 40, **kind)
    problem = problems["error stop-not-in-data"]
    assert problem["message"].startswith("0 of 40 examples keep their stop.")
    assert f"maximum length to {data['longest']}" in problem["remedy"]
    flags = "--data", tmp_path / "a.jsonl", "--max-length", 40, "--no-run"
    run = lmhead("diagnose", tmp_path / "model", *flags)
    assert run.code == 1
    assert "  trained\n    ·sea ·sea" in run.out
    assert "  cut off\n" in run.out


def test_a_few_long_examples_only_warn(diagnose):
    problems, _ = diagnose(chats(count=30) + chats(" sea" * 60, 10), "--max-length", 40)
    assert [*problems] == ["warning stop-not-in-data"]
    assert "30 of 40" in problems["warning stop-not-in-data"]["message"]
    assert "line 31 of" in problems["warning stop-not-in-data"]["evidence"][0]


def test_a_stop_outside_the_mask(diagnose):
    template = MASKED.replace(" + eos_token }}{% endgeneration %}", " }}{% endgeneration %}" + END)
    problems, _ = diagnose(chats(), template=template)
    assert "outside the assistant's mask" in problems["error stop-not-in-data"]["cause"]


@pytest.mark.parametrize(
    ("records", "flags"),
    [
        (chats(), ["--max-length", 4]),
        ([{"messages": one["messages"][:1]} for one in chats()], []),
        ([{"input_ids": [5, 6, 7], "assistant_masks": [0, 0, 0]}], []),
        ([{"input_ids": [5, 6, 7], "labels": [-100] * 3}], []),
    ],
)
def test_no_tokens_under_the_mask(diagnose, records, flags):
    assert "error empty-mask" in diagnose(records, *flags)[0]


def test_completions_that_rely_on_the_trainer_for_their_stop_warn(diagnose):
    assert [*diagnose([{"prompt": "a", "completion": " sea"}])[0]] == ["warning stop-not-in-data"]
    assert diagnose([{"prompt": "a", "completion": f" sea{END}"}])[0] == {}


def test_bos_twice_once_and_never(diagnose):
    with_bos = "{{ bos_token }}" + PLAIN
    rendered = [{"text": f"{END}Q: sea\nA: bad{END}"}]
    assert [*diagnose(rendered, bos=True, template=with_bos)[0]] == ["error double-bos"]
    assert diagnose(chats(), bos=True, template=with_bos)[0] == {}
    problems, _ = diagnose(chats(), bos=True)
    assert "40 of 40 examples open without BOS" in problems["warning double-bos"]["message"]


def test_ids_past_the_last_row(diagnose):
    problems, _ = diagnose([{"input_ids": [5, 6]}, {"input_ids": [5, 99_999]}])
    assert problems["error ids-past-rows"]["ids"] == [99_999]


def test_untrained_tokens_that_the_data_uses_are_counted(diagnose):
    problems, _ = diagnose(chats(count=5) + chats(" sea<|im_start|>", 2))
    assert "2 of 7 examples use 1 token" in problems["warning untrained-in-data"]["message"]


def test_a_sensitive_word_stays_hidden_even_in_pieces(diagnose):
    records = chats(" casino sea roulette")
    texts = [one["text"] for one in diagnose(records)[1]["example"] if one["use"] == "trained"]
    assert [one for one in texts if one is not None] == [" sea", " ", END]
    assert "roulette" in spelled(diagnose(records, "--reveal")[1], "trained")


def test_added_tokens_before_and_after_training(tmp_path):
    model, tokenizer = base_model()
    tokenizer.add_tokens(["<think>"])
    model.resize_token_embeddings(len(tokenizer))
    records, think = chats("<think> sea"), len(tokenizer) - 1
    path = write_records(tmp_path / "a.jsonl", records)

    def problems(model, **more):
        diagnosis = lmhead_tui.diagnose(model, tokenizer=tokenizer, data=path, **more)
        return on_data(diagnosis.to_json()["problems"]), diagnosis

    assert think in problems(model)[0]["error token-not-written"]["ids"]
    assert "token-not-written" in str(problems(model, run=False)[1].waived)
    peft = lora(modules_to_save=["embed_tokens", "lm_head"])
    trainer = sft_trainer(tmp_path, model, tokenizer, records, [], peft, steps=30)
    trainer.train()
    found, diagnosis = problems(trainer.model)
    assert found == {}
    assert [one.written == one.places for one in diagnosis.data.written if one.id == think] == [
        True
    ]


def test_a_tag_that_is_only_just_the_likeliest_token_does_not_work():
    model, tokenizer = base_model()
    model.model.norm.weight.data *= 1e-3  # Every token is now about as likely as any other.
    runner = LocalRunner(model, Framing.of(tokenizer))
    (likeliest,) = runner.generate([[5, 6]], 1)[0].ids
    data = TrainingData([Example([5, 6, likeliest], [True] * 3, None, "")], None, False)
    (writing,) = verify_writing(data, [likeliest], runner)
    assert (writing.written, writing.works) == (1, False)


def test_chats_without_a_template_are_unchecked(lmhead, tmp_path):
    folder, path = save(tmp_path / "m", *base_model(None)), write_records(tmp_path / "a", chats())
    found = lmhead("diagnose", folder, "--data", path, "--no-run", "--json").json
    assert found["status"] == "unchecked"
    assert "stop-not-in-data" in found["unchecked"][0]["rules"]


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("", [], "Nothing was read"),
        ("// a\n// b\n", [], "2 lines of invalid JSON, left out"),
        ('{"src": "a"}', [], "No example was found at line 1"),
        ('{"text": "a"}', ["--max-length", 0], "from 1 up"),
    ],
)
def test_bad_data_is_refused_before_the_model_is_opened(lmhead, tmp_path, content, flags, said):
    (tmp_path / "a.jsonl").write_text(content)
    run = lmhead("diagnose", tmp_path / "no-model", "--data", tmp_path / "a.jsonl", *flags)
    assert (run.code, said in run.err) == (2, True)


STORED = {
    "a.json": lambda path, records: path.write_text(json.dumps(records, indent=1)),
    "wrapped.json": lambda path, records: path.write_text(json.dumps({"v": 1, "data": records})),
    "a.csv": lambda path, records: pandas.DataFrame(records).to_csv(path),
    "a.parquet": lambda path, records: pandas.DataFrame(records).to_parquet(path),
}


@pytest.mark.parametrize("name", STORED)
@pytest.mark.parametrize("records", [chats(), [{"prompt": 'a, "b"', "completion": " c"}] * 3])
def test_every_form_gives_the_same_examples(tmp_path, name, records):
    def read(path):
        return [one.content for one in examples.sample_examples([path], silent).examples]

    STORED[name](tmp_path / name, records)
    assert read(tmp_path / name) == read(write_records(tmp_path / "a.jsonl", records))


def test_a_large_data_set_is_sampled_evenly_and_repeatably(diagnose, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MOST_EXAMPLES", 100)
    _, data = diagnose([{"text": str(number)} for number in range(3200)])
    assert (data["total"], data["checked"]) == (3200, 100)
    assert "100 of its 3,200 examples were sampled" in data["notes"][0]
    sample = examples.sample_examples([tmp_path / "a.jsonl"], silent)
    numbers = [int(one.content.answer) for one in sample.examples]
    assert [number // 32 for number in numbers] == [*range(100)]
    assert 30 < sum(number % 2 for number in numbers) < 70  # Interleaved sources both show.
    assert examples.sample_examples([tmp_path / "a.jsonl"], silent) == sample

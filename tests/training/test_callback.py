"""The callback, in real runs of transformers' Trainer and of TRL's."""

import os
import random
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from transformers import DataCollatorForLanguageModeling, DataCollatorForSeq2Seq, TrainerCallback

from lmhead_tui import LmheadCallback, LmheadError
from tests.tiny import END
from tests.training.runs import (
    CHATML,
    WORDS,
    OneShot,
    base_model,
    chats,
    lora,
    plain_trainer,
    sft_trainer,
    tokenised,
)


def refusal(trainer):
    before = [weight.clone() for weight in trainer.model.parameters()]
    with pytest.raises(LmheadError) as raised:
        trainer.train()
    assert all(map(torch.equal, before, trainer.model.parameters()))
    return str(raised.value)


def logged(trainer, key):
    return [entry[key] for entry in trainer.state.log_history if key in entry]


def masking_pad(tokenizer):
    return DataCollatorForLanguageModeling(tokenizer, mlm=False)


def test_a_sound_run_learns_to_stop_and_logs_it(tmp_path, capsys):
    class Logger(TrainerCallback):
        def on_log(self, *_, logs, **__):
            heard.update(logs)

    heard = {}
    callbacks = [Logger(), LmheadCallback()]
    sft_trainer(tmp_path, *base_model(), chats(), callbacks, steps=30).train()
    assert (heard["lmhead/answers_stopped"], heard["lmhead/non_finite"]) == (1, 0)
    said = capsys.readouterr().err
    assert "40 of 40 examples keep their stop" in said
    assert not re.search("warning|error|Not checked", said)


@pytest.mark.parametrize("template", [{}, {"template": CHATML, "eos": "<|im_end|>"}])
def test_chats_that_are_cut_before_their_stop_are_refused(tmp_path, template):
    """ChatML keeps the stop of the user's turn, which teaches nothing."""
    data, peft = chats(" sea" * 60), lora(modules_to_save=["embed_tokens", "lm_head"])
    model, tokenizer = base_model(**template)
    trainer = sft_trainer(tmp_path, model, tokenizer, data, [LmheadCallback()], peft, max_length=40)
    assert re.search("0 of 40 examples keep their stop.*40 tokens", refusal(trainer), re.S)


@pytest.mark.parametrize(
    "hold", [list, OneShot, lambda a: Dataset.from_list(a).to_iterable_dataset()]
)
def test_a_collator_that_masks_the_stop_is_refused(tmp_path, hold):
    model, tokenizer = base_model(pad=END)
    data = hold(tokenised(tokenizer, chats()))
    trainer = plain_trainer(tmp_path, model, masking_pad(tokenizer), data, [LmheadCallback()])
    assert "is both the stop and the padding token" in refusal(trainer)


def test_tasks_in_a_form_of_their_own_are_completions(tmp_path):
    model, tokenizer = base_model(template=None, pad=END)
    data = [{"input_ids": tokenizer.encode(f"### Task:{word} ### sea{END}")} for word in WORDS[:9]]
    trainer = plain_trainer(tmp_path, model, masking_pad(tokenizer), data, [LmheadCallback()])
    assert "0 of 9 examples keep their stop" in refusal(trainer)


def test_completions_without_a_stop_are_refused_unless_that_is_ignored(tmp_path):
    model, tokenizer = base_model(template=None)
    data = [{"input_ids": [5, 6, 7, *[8] * n], "labels": [-100] * 3 + [8] * n} for n in range(1, 9)]
    collator = DataCollatorForSeq2Seq(tokenizer)
    trainer = plain_trainer(tmp_path, model, collator, data, [LmheadCallback()])
    assert "No stop token follows the answers" in refusal(trainer)
    trainer.remove_callback(LmheadCallback)
    trainer.add_callback(LmheadCallback(ignore=["stop-not-in-data"]))
    assert trainer.train().global_step == 2


@pytest.mark.parametrize(
    "kind", [{}, {"family": "gpt2"}, {"family": "gpt_neox", "tied": False}], ids=str
)
def test_frozen_markers_are_refused_and_the_advice_ends_in_a_model_that_stops(tmp_path, kind):
    def trainer(peft):
        model, tokenizer = base_model(CHATML, eos="<|im_end|>", **kind)
        return sft_trainer(tmp_path, model, tokenizer, chats(), [LmheadCallback()], peft, steps=30)

    said = refusal(trainer(lora()))
    assert re.search(r"untrained-marker.*<\|im_end\|>.*frozen", said, re.S)
    advice = re.search(r"LoraConfig\(\.\.\., (.*?)\)", said)[1]
    advised = trainer(eval(f"lora({advice})"))
    advised.train()
    assert logged(advised, "lmhead/answers_stopped") == [1]


@pytest.mark.parametrize("is_listed", [True, False])
def test_rows_that_are_trained_by_index_are_not_frozen(tmp_path, is_listed):
    model, tokenizer = base_model(CHATML, eos="<|im_end|>")
    ids = tokenizer.convert_tokens_to_ids(["<|im_start|>", "<|im_end|>" if is_listed else "<pad>"])
    data, peft = tokenised(tokenizer, chats()), lora(trainable_token_indices=ids)
    trainer = plain_trainer(tmp_path, model, masking_pad(tokenizer), data, [LmheadCallback()], peft)
    if is_listed:
        assert trainer.train().global_step == 2
    else:
        assert "1 token whose rows look untrained: <|im_end|>" in refusal(trainer)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"max_length": 16}, "warning stop-not-in-data"),
        ({"max_length": 16, "packing": True, "packing_strategy": "wrapped"}, "keep their stop"),
    ],
)
def test_long_documents_and_packed_text_only_warn(tmp_path, capsys, more, said):
    documents = [{"text": "".join(random.Random(n).sample(WORDS, 50))} for n in range(8)]
    trainer = sft_trainer(tmp_path, *base_model(), documents, [LmheadCallback()], **more)
    assert trainer.train().global_step == 2
    assert said in capsys.readouterr().err


def test_packed_chats_are_counted_one_by_one(tmp_path, capsys):
    more = {"packing": True, "max_length": 64}
    sft_trainer(tmp_path, *base_model(), chats(), [LmheadCallback()], **more).train()
    assert "40 of 40 examples keep their stop" in capsys.readouterr().err


def test_batches_without_labels_are_said_to_be_unchecked(tmp_path, capsys):
    model, tokenizer = base_model()
    data, callback = [{"input_ids": torch.tensor([5, 6])}] * 8, LmheadCallback(tokenizer=tokenizer)
    trainer = plain_trainer(tmp_path, model, None, data, [callback])
    trainer.compute_loss = lambda model, inputs, **_: model(**inputs).logits.mean()
    assert trainer.train().global_step == 2
    assert "Not checked: the stop, BOS and untrained markers" in capsys.readouterr().err


class Drawing(torch.utils.data.Dataset):
    """Its examples depend on a random state of its own, and on the process's."""

    def __init__(self, examples):
        self._examples, self._random = examples, random.Random(0)

    def __len__(self):
        return len(self._examples)

    def __getitem__(self, _):
        return self._examples[self._random.randrange(20) + random.randrange(20)]


def shuffled_stream(examples):
    return Dataset.from_list(examples).to_iterable_dataset(4).shuffle(seed=0, buffer_size=5)


@pytest.mark.parametrize("hold", [list, Drawing, OneShot, shuffled_stream])
def test_the_losses_are_identical_with_and_without_it(tmp_path, hold):
    def run(callbacks):
        model, tokenizer = base_model(attention_dropout=0.1)
        data, more = hold(tokenised(tokenizer, chats())), {"save_steps": 3, "logging_steps": 2}
        collator = masking_pad(tokenizer)
        trainer = plain_trainer(tmp_path, model, collator, data, callbacks, steps=6, **more)
        trainer.train()
        return trainer

    alone, watched = run([]), run([LmheadCallback()])
    assert logged(watched, "loss") == logged(alone, "loss")
    assert all(map(torch.equal, watched.model.parameters(), alone.model.parameters()))
    assert len(logged(watched, "lmhead/answers_stopped")) == 2


def test_nan_is_reported_and_the_run_goes_on(tmp_path, capsys):
    class Spoiler(TrainerCallback):
        def on_step_end(self, *_, model, **__):
            next(one for one in model.parameters() if one.requires_grad).data[0] = torch.nan

    callbacks = [Spoiler(), LmheadCallback()]
    trainer = sft_trainer(tmp_path, *base_model(), chats(), callbacks, steps=2, save_steps=1)
    assert trainer.train().global_step == 2
    assert min(logged(trainer, "lmhead/non_finite")) > 0
    assert "At step 1: error non-finite" in capsys.readouterr().err


def test_a_resumed_run_is_only_warned(tmp_path, capsys):
    sft_trainer(tmp_path, *base_model(), chats(), []).train()
    trainer = sft_trainer(
        tmp_path, *base_model(), chats(), [LmheadCallback()], steps=3, max_length=9
    )
    assert trainer.train(resume_from_checkpoint=True).global_step == 3
    assert "error stop-not-in-data" in capsys.readouterr().err


class SavingEarly(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        control.should_save |= state.global_step == 1


def test_added_tokens_that_are_not_written_are_named_at_a_save(tmp_path, capsys):
    model, tokenizer = base_model()
    tokenizer.add_tokens(["<think>"])
    model.resize_token_embeddings(len(tokenizer))
    peft, data = lora(modules_to_save=["embed_tokens", "lm_head"]), chats("<think> sea")
    more = {"steps": 30}
    trainer = sft_trainer(
        tmp_path, model, tokenizer, data, [SavingEarly(), LmheadCallback()], peft, **more
    )
    trainer.train()
    assert logged(trainer, "lmhead/added_tokens_written") == [0, 1]
    assert "At step 1: error token-not-written" in capsys.readouterr().err


def test_sharded_weights_leave_the_batches_checked(tmp_path, capsys):
    """DeepSpeed's ZeRO-3 marks each weight that it has parted with `ds_id`."""

    def trainer(**more):
        made = sft_trainer(tmp_path, *base_model(), chats(), [LmheadCallback()], **more)
        next(made.model.parameters()).ds_id = 0
        return made

    assert "0 of 40 examples keep their stop" in refusal(trainer(max_length=9))
    assert trainer().train().global_step == 2
    assert re.search("Not checked: frozen markers.*sharded", capsys.readouterr().err)


def test_two_processes_speak_once_and_neither_hangs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    group |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.training.two_ranks", tmp_path],
            cwd=Path(__file__).parents[2],
            env=os.environ | group | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in "01"
    ]
    try:
        first, second = (one.communicate(timeout=400)[0] for one in ranks)
    finally:
        for one in ranks:
            one.kill()
    for said in (first, second):
        assert (said.count("Trained for 2 steps"), said.count("Refused:")) == (1, 2), said
    assert (first.count("lmhead: In the batches"), first.count("error stop-not-in-data")) == (1, 2)
    assert not re.search("lmhead:|stop-not-in-data", second)

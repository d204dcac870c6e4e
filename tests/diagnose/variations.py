"""Each variation edits a sound base model, and says exactly what `diagnose` should then find."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from tests.diagnose.draft import END, Draft
from tests.diagnose.templates import FAMILIES

Edit = Callable[[Draft], object]
IM_START, IM_END = FAMILIES["chatml"].markers
_UNUSED = "À"
"""A byte that no UTF-8 text holds."""
_ITEMS = [f"<item_{n}>" for n in range(6)]


@dataclass(frozen=True)
class Variation:
    edit: Edit
    expected: tuple[str, ...]
    """Each as in "error non-finite"."""
    start: Edit
    against: bool
    """Whether the draft, as `start` left it, is given as the base."""

    def write(self, original: Draft, folder: Path) -> tuple[Path, Path | None]:
        torch.manual_seed(17)
        self.start(draft := copy.deepcopy(original))
        base = draft.save(folder / "base") if self.against else None
        self.edit(draft)
        return draft.save(folder / "model"), base


VARIATIONS: dict[str, Variation] = {}


def variation(
    *expected: str, name: str = "", start: Edit = Draft.make_chat, against: bool = False
) -> Callable[[Edit], Edit]:
    def register(edit: Edit) -> Edit:
        VARIATIONS[name or edit.__name__] = Variation(edit, expected, start, against)
        return edit

    return register


def _nothing(draft: Draft) -> None:
    """Leaves the draft as it is."""


def _unused_row(draft: Draft, rows: torch.Tensor) -> torch.Tensor:
    return rows[draft.ids[_UNUSED]]


MISMATCH, UNTRAINED = "error stop-token-mismatch", "error untrained-marker"
NOT_SPECIAL = "error marker-not-special"


def _stop_elsewhere(family: str, draft: Draft) -> None:
    """The template still ends turns as it did."""
    eos = repr(draft.settings["eos_token"])
    draft.settings["chat_template"] = FAMILIES[family].template.replace("eos_token", eos)
    draft.stop_on(END)


def _reset(text: str, make: Callable[[Draft, torch.Tensor], torch.Tensor], draft: Draft) -> None:
    for rows in draft.matrices:
        rows[draft.ids[text]] = make(draft, rows)


INITIAL_ROWS = {
    "zero": lambda draft, rows: 0 * rows[0],
    "mean": lambda draft, rows: rows[:-2].mean(0),
    "random": lambda draft, rows: 0.02 * torch.randn(rows.shape[1]),
    "copied": lambda draft, rows: rows[draft.ids[END]],
    "unused": _unused_row,
}

for _name, _family in FAMILIES.items():
    _plain = ["warning marker-not-special"] * (_name == "zephyr")
    _of_family = partial(variation, start=partial(Draft.make_chat, name=_name))
    _of_family(*_plain, name=f"{_name}_sound")(_nothing)
    _of_family(MISMATCH, *_plain, name=f"{_name}_stops_elsewhere")(partial(_stop_elsewhere, _name))
    _of_family(UNTRAINED, *_plain, name=f"{_name}_end_untrained")(
        partial(_reset, _family.turn_end, _unused_row)
    )
for _name, _make in INITIAL_ROWS.items():
    variation(UNTRAINED, name=f"end_{_name}")(partial(_reset, IM_END, _make))
    variation(UNTRAINED, name=f"start_{_name}")(partial(_reset, IM_START, _make))


@variation()
def stop_is_one_of_a_list(draft: Draft) -> None:
    draft.stop_on(END, IM_END)


@variation(MISMATCH)
def stop_only_in_config(draft: Draft) -> None:
    draft.generation["eos_token_id"] = draft.ids[END]


@variation(MISMATCH)
def generation_config_without_a_stop(draft: Draft) -> None:
    del draft.generation["eos_token_id"]


@variation()
def stop_only_in_generation_config(draft: Draft) -> None:
    draft.stop_on(END)
    draft.generation["eos_token_id"] = [draft.ids[IM_END]]


@variation()
def stop_in_text_config(draft: Draft) -> None:
    del draft.files["generation_config.json"]
    draft.config["text_config"] = {"eos_token_id": [draft.config.pop("eos_token_id")]}


@variation(MISMATCH)
def wrong_stop_in_text_config(draft: Draft) -> None:
    draft.stop_on(END)
    stop_in_text_config(draft)


@variation(MISMATCH, "warning template-broken")
def template_in_jinja_file(draft: Draft) -> None:
    draft.files["chat_template.jinja"] = "\ufeff" + draft.settings["chat_template"]
    draft.settings["chat_template"] = (
        "{% for m in messages %}{{ m.content + eos_token }}{% endfor %}"
    )
    draft.stop_on(END)


@variation(MISMATCH)
def template_in_json_file(draft: Draft) -> None:
    draft.files["chat_template.json"] = {"chat_template": draft.settings.pop("chat_template")}
    draft.stop_on(END)


@variation(MISMATCH)
def template_in_a_list(draft: Draft) -> None:
    draft.settings["chat_template"] = [
        {"name": "tool_use", "template": "{{ raise_exception('Give tools') }}"},
        {"name": "default", "template": draft.settings["chat_template"]},
    ]
    draft.stop_on(END)


@variation(MISMATCH)
def end_added_as_an_ordinary_token(draft: Draft) -> None:
    draft.add_trained(["◁end▷"], special=False)
    draft.settings["chat_template"] = draft.settings["chat_template"].replace(IM_END, "◁end▷")


@variation("warning stop-token-mismatch")
def turns_end_in_plain_text(draft: Draft) -> None:
    draft.settings["chat_template"] = "{% for m in messages %}### {{ m.content }}\n{% endfor %}"


@variation("warning chat-unreadable")
def template_refuses_a_plain_chat(draft: Draft) -> None:
    draft.settings["chat_template"] = "{{ raise_exception('Give a query and a document') }}"


@variation("error chat-unreadable")
def template_is_not_jinja(draft: Draft) -> None:
    draft.settings["chat_template"] = "{% for m in messages %}"


@variation("warning no-stop-token", start=_nothing)
def stop_past_the_last_row(draft: Draft) -> None:
    draft.generation["eos_token_id"] = 10**6


@variation(NOT_SPECIAL, start=_nothing)
def template_of_another_model(draft: Draft) -> None:
    draft.settings.update({"chat_template": FAMILIES["llama-3"].template, "bos_token": END})


@variation(NOT_SPECIAL)
def marker_left_in_the_vocabulary_only(draft: Draft) -> None:
    draft.tokenizer["model"]["vocab"] = draft.ids
    draft.tokenizer["added_tokens"].remove(draft.entry(IM_START))


@variation(NOT_SPECIAL)
def marker_only_as_a_single_word(draft: Draft) -> None:
    draft.entry(IM_START)["single_word"] = True


@variation(NOT_SPECIAL)
def special_tokens_are_split(draft: Draft) -> None:
    draft.settings["split_special_tokens"] = True


@variation()
def marker_is_added_but_not_special(draft: Draft) -> None:
    draft.entry(IM_START)["special"] = False


@variation("warning pad-is-eos")
def padded_with_the_turn_end(draft: Draft) -> None:
    draft.settings["pad_token"] = {"content": IM_END}


@variation()
def padded_with_another_stop(draft: Draft) -> None:
    draft.stop_on(IM_END, END)
    draft.settings["pad_token"] = END


@variation()
def untrained_pad_and_mask(draft: Draft) -> None:
    draft.add_tokens(["<pad>", "<mask>"])
    draft.add_rows(lambda rows: 0.02 * torch.randn(2, rows.shape[1]))
    draft.settings.update({"pad_token": "<pad>", "mask_token": "<mask>"})


@variation("warning untrained-added")
def added_as_copies_of_a_marker(draft: Draft) -> None:
    draft.add_tokens(_ITEMS)
    draft.add_rows(lambda rows: rows[draft.ids[IM_START]].expand(len(_ITEMS), -1))


@variation("warning untrained-added")
def reserved_tokens(draft: Draft) -> None:
    draft.add_tokens([f"<|reserved_{n}|>" for n in range(250)])
    draft.add_rows(lambda rows: _unused_row(draft, rows) + 1e-4 * torch.randn(250, rows.shape[1]))


@variation(start=partial(Draft.make_chat, name="phi-3"))
def stop_that_only_prompts_hold(draft: Draft) -> None:
    head = draft.untie()
    head[draft.ids["<|assistant|>"]] = _unused_row(draft, head)


@variation(UNTRAINED)
def end_untrained_in_the_head_alone(draft: Draft) -> None:
    head = draft.untie()
    head[draft.ids[IM_END]] = _unused_row(draft, head)


@variation(UNTRAINED)
def start_at_zero_in_the_embedding_alone(draft: Draft) -> None:
    draft.untie()
    draft.embedding[draft.ids[IM_START]] = 0


@variation("error untrained-added", against=True)
def thousands_added_at_random(draft: Draft) -> None:
    draft.add_tokens([f"<code_{n}>" for n in range(3000)], special=False)
    draft.add_rows(lambda rows: 0.02 * torch.randn(3000, rows.shape[1]))


@variation("error untrained-added", against=True)
def added_all_alike(draft: Draft) -> None:
    draft.add_tokens(_ITEMS)
    draft.add_rows(lambda rows: rows[-200:].mean(0).expand(len(_ITEMS), -1))


@variation(against=True)
def added_and_trained(draft: Draft) -> None:
    draft.add_trained(_ITEMS)


@variation(against=True)
def added_and_everything_trained(draft: Draft) -> None:
    draft.add_trained(_ITEMS)
    for rows in draft.matrices:
        rows += 0.02 * rows.std() * torch.randn(rows.shape)


@variation("error token-without-row")
def token_added_without_resizing(draft: Draft) -> None:
    draft.add_tokens(["[PAD]"])


@variation("warning token-without-row")
def mask_token_dropped(draft: Draft) -> None:
    draft.add_tokens(["<mask>"])


@variation("error token-without-row", start=_nothing)
def embedding_cut_short(draft: Draft) -> None:
    draft.add_trained(_ITEMS)
    draft.untie()
    draft.embedding = draft.embedding[:-2]


@variation()
def tied_with_a_copy(draft: Draft) -> None:
    draft.head, draft.config["tie_word_embeddings"] = draft.embedding.clone(), True


@variation("error tie-mismatch")
def tied_but_one_row_differs(draft: Draft) -> None:
    tied_with_a_copy(draft)
    draft.head[500] += 0.05 * draft.head[501]


@variation("error missing-head")
def head_dropped(draft: Draft) -> None:
    draft.head, draft.config["tie_word_embeddings"] = None, False


for _name, _fill in {
    "uniform": lambda rows: rows.uniform_(-0.04, 0.04),
    "around_the_mean": lambda rows: rows.copy_(
        rows.mean(0) + rows.std(0) * torch.randn(rows.shape)
    ),
    "zero": torch.Tensor.zero_,
}.items():
    variation("error random-head", name=f"head_{_name}")(lambda d, fill=_fill: fill(d.untie()))


@variation("error random-head")
def never_trained(draft: Draft) -> None:
    for rows in draft.matrices:
        rows.normal_(0, 0.02)


@variation("error non-finite")
def one_infinite_value(draft: Draft) -> None:
    draft.matrices[-1][700, 3] = -torch.inf


@variation("error non-finite", MISMATCH)
def nan_beside_another_fault(draft: Draft) -> None:
    draft.matrices[-1][draft.ids[IM_START]] = torch.nan
    draft.stop_on(END)


@variation("error non-finite")
def all_nan(draft: Draft) -> None:
    for rows in draft.matrices:
        rows.fill_(torch.nan)


def _pad(make: Callable[[Draft, torch.Tensor], torch.Tensor], draft: Draft) -> None:
    draft.add_rows(lambda rows: torch.stack([make(draft, rows) for _ in range(8)]))


for _name in ("zero", "mean", "random", "copied"):
    variation("warning padding-rows", name=f"padding_{_name}")(partial(_pad, INITIAL_ROWS[_name]))
variation(name="padding_pushed_down")(partial(_pad, _unused_row))


@variation("error rows-without-tokens")
def learned_rows_lost_their_tokens(draft: Draft) -> None:
    draft.add_trained(_ITEMS)
    del draft.tokenizer["added_tokens"][-2:]


@variation("warning padding-rows")
def padding_that_training_moved_as_one(draft: Draft) -> None:
    draft.add_rows(
        lambda rows: rows[[300, 401]].mean(0) + 0.03 * rows.std() * torch.randn(8, rows.shape[1])
    )


def _with_items(draft: Draft) -> None:
    draft.add_trained(_ITEMS, special=False)


@variation("error ids-moved", start=_with_items, against=True)
def added_in_another_order(draft: Draft) -> None:
    first, last = draft.entry(_ITEMS[0]), draft.entry(_ITEMS[-1])
    first["content"], last["content"] = last["content"], first["content"]


@variation("error ids-moved", start=_with_items, against=True)
def reordered_and_then_tuned(draft: Draft) -> None:
    added_in_another_order(draft)
    for rows in draft.matrices:
        rows += 0.05 * rows.std() * torch.randn(rows.shape)


@variation(start=_with_items, against=True)
def reordered_with_their_rows(draft: Draft) -> None:
    added_in_another_order(draft)
    for rows in draft.matrices:
        rows[[-len(_ITEMS), -1]] = rows[[-1, -len(_ITEMS)]]


@variation("error ids-moved", against=True)
def two_words_swapped(draft: Draft) -> None:
    vocab = draft.tokenizer["model"]["vocab"]
    first, second = (text for text, token_id in vocab.items() if token_id in (400, 900))
    vocab[first], vocab[second] = vocab[second], vocab[first]


@variation("warning duplicate-token")
def listed_twice(draft: Draft) -> None:
    draft.settings["added_tokens_decoder"] = {str(len(draft.embedding)): {"content": IM_START}}


variation(name="gguf_sound")(Draft.as_gguf)


@variation(MISMATCH)
def gguf_stops_elsewhere(draft: Draft) -> None:
    draft.rename(IM_END, "<|turn_end|>")  # llama.cpp would know the usual name.
    draft.settings["chat_template"] = draft.settings["chat_template"].replace(
        IM_END, "<|turn_end|>"
    )
    draft.as_gguf()["eos_token_id"] = draft.ids[END]


@variation(start=partial(Draft.make_chat, name="llama-3"))
def gguf_stops_by_eot(draft: Draft) -> None:
    draft.as_gguf()["eot_token_id"] = draft.ids["<|eot_id|>"]


@variation("warning stop-token-mismatch", start=partial(Draft.make_chat, name="gemma"))
def gguf_stops_by_name(draft: Draft) -> None:
    draft.as_gguf()


@variation(NOT_SPECIAL, start=partial(Draft.make_chat, name="mistral"))
def gguf_marker_typed_as_text(draft: Draft) -> None:
    draft.as_gguf()["token_type"][draft.ids["[INST]"]] = 1


@variation()
def gguf_marker_user_defined(draft: Draft) -> None:
    draft.as_gguf()["token_type"][draft.ids[IM_START]] = 4


@variation("error duplicate-token")
def gguf_repeats_a_string(draft: Draft) -> None:
    tokens = draft.as_gguf()["tokens"]
    tokens[900] = tokens[400]


@variation("warning pad-is-eos")
def gguf_padded_with_the_turn_end(draft: Draft) -> None:
    draft.as_gguf()["padding_token_id"] = draft.ids[IM_END]


@variation("error non-finite")
def gguf_overflows(draft: Draft) -> None:
    one_infinite_value(draft)
    draft.as_gguf()


def _quantised(dtype: str, edit: Edit, draft: Draft) -> None:
    edit(draft)
    draft.as_gguf()["dtype"] = dtype


for _dtype in ("Q8_0", "Q4_0"):
    variation(name=f"gguf_{_dtype}_sound")(partial(_quantised, _dtype, _nothing))
    for _name, _make in INITIAL_ROWS.items():
        variation(UNTRAINED, name=f"gguf_{_dtype}_end_{_name}")(
            partial(_quantised, _dtype, partial(_reset, IM_END, _make))
        )

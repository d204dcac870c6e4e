"""The random edits. Each says what it did, and the truth decides whether that did any harm."""

import json
import re
from collections.abc import Callable

import torch
from safetensors.torch import save_file

from benchmarks.mutation.mutant import INDEX, Mutant, write_shards

Edit = Callable[[Mutant], object]
EDITS: dict[str, list[Edit]] = {}
"""By area. Those of "template" need a chat model, as do those with "chat" in their name."""
HARMLESS = "harmless"
_CONFIG, _GENERATION = "config.json", "generation_config.json"
_TOKENIZER, _SETTINGS = "tokenizer.json", "tokenizer_config.json"


def edit(area: str) -> Callable[[Edit], Edit]:
    def register(function: Edit) -> Edit:
        EDITS.setdefault(area, []).append(function)
        return function

    return register


@edit("files")
def file_deleted(m: Mutant) -> object:
    m.remove(name := m.draw.choice(m.files()))
    return name


@edit("files")
def file_cut_off(m: Mutant) -> object:
    name, share = m.draw.choice(m.files()), m.draw.choice([0, m.draw.random(), 0.999])
    data = m.read(name)
    m.write(name, data[: int(len(data) * share)])
    return name, share


@edit("files")
def file_replaced_by_a_stand_in(m: Mutant) -> object:
    stand_ins = b"version https://git-lfs.github.com/spec/v1\nsize 1\n", b"<html>403</html>", b"{}"
    m.write(name := m.draw.choice(m.files()), content := m.draw.choice(stand_ins))
    return name, content[:9]


@edit("files")
def bytes_overwritten(m: Mutant) -> object:
    data = bytearray(m.read(name := m.draw.choice(m.files("*.safetensors"))))
    count, zeros = 1 << m.draw.randrange(10, 24), m.draw.random() < 0.5
    start = m.draw.randrange(len(data) - count)
    data[start : start + count] = bytes(count) if zeros else m.draw.randbytes(count)
    m.write(name, bytes(data))
    return name, count, "zeros" if zeros else "noise"


@edit("files")
def shard_copied_over_another(m: Mutant) -> object:
    source, target = m.draw.sample(m.files("*.safetensors"), 2)
    m.write(target, m.read(source))
    return source, target


@edit("files")
def shard_left_out_of_the_index(m: Mutant) -> object:
    shard = m.draw.choice(m.files("*.safetensors"))
    with m.editing(INDEX) as index:
        index["weight_map"] = {k: file for k, file in index["weight_map"].items() if file != shard}
    return shard


@edit("files")
def file_of_another_model(m: Mutant) -> object:
    name = m.draw.choice([_CONFIG, _TOKENIZER, _SETTINGS, INDEX])
    m.write(name, ((other := m.draw.choice(m.others)) / name).read_bytes())
    return name, other.name


def _in_every_layer(m: Mutant, name: str) -> list[str]:
    return [one for one in m.weights if re.sub(r"\.\d+", "", one) == re.sub(r"\.\d+", "", name)]


def _some_tensors(m: Mutant) -> list[str]:
    """One tensor, one layer, one tensor of every layer, or an embedding."""
    name = m.draw.choice(m.weights)
    layer = re.match(r".*?\.\d+\.|.*", name)[0]
    return m.draw.choice(
        [
            [name],
            [one for one in m.weights if one.startswith(layer)],
            _in_every_layer(m, name),
            [m.draw.choice(m.token_matrices)],
        ]
    )


def _described(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if names[1:] else names[0]


@edit("tensors")
def not_finite(m: Mutant) -> object:
    value = m.draw.choice([torch.nan, torch.inf, -torch.inf])

    def spoil(one: torch.Tensor) -> torch.Tensor:
        one.view(-1)[m.draw.randrange(one.numel())] = value
        return one

    m.change_values(names := _some_tensors(m), spoil)
    return _described(names), value


@edit("tensors")
def scaled(m: Mutant) -> object:
    factor = m.draw.choice([0, 0, -1, 0.1, 4, 30])
    m.change_values(names := _some_tensors(m), lambda one: one * factor)
    return _described(names), factor


@edit("tensors")
def noise_added(m: Mutant) -> object:
    kept, noise = m.draw.choice([(0, 1), (1, 1), (1, 5)])
    names = _some_tensors(m)
    m.change_values(names, lambda one: kept * one + noise * one.std() * torch.randn_like(one))
    return _described(names), kept, noise


@edit("tensors")
def rows_out_of_order(m: Mutant) -> object:
    ways = {
        "shuffled": lambda one: one[torch.randperm(len(one))],
        "rolled": lambda one: one.roll(1, 0),
        "transposed": lambda one: one.t(),
        "transposed in place": lambda one: one.t().reshape(one.shape),
    }
    m.change_values(names := _some_tensors(m), ways[way := m.draw.choice(list(ways))])
    return _described(names), way


@edit("tensors")
def tensors_swapped(m: Mutant) -> object:
    name = m.draw.choice([one for one in m.weights if re.search(r"\.\d+\.", one)])
    first, second = m.draw.sample(_in_every_layer(m, name), 2)
    values = {first: m.tensor(second), second: m.tensor(first)}
    m.change([first, second], lambda name, one: {name: values[name].clone()})
    return first, second


@edit("tensors")
def tensors_dropped(m: Mutant) -> object:
    m.change(names := _some_tensors(m), lambda name, one: {})
    return _described(names)


@edit("tensors")
def tensors_cut(m: Mutant) -> object:
    ways = {"halved": lambda one: one[: len(one) // 2], "flat": torch.flatten}
    m.change_values(names := _some_tensors(m), ways[way := m.draw.choice(list(ways))])
    return _described(names), way


@edit("tensors")
def tensors_renamed(m: Mutant) -> object:
    if m.draw.random() < 0.5:
        prefix = m.draw.choice(["module.", "_orig_mod.", "base_model.model.", "policy."])
        m.change(list(m.settings(INDEX)["weight_map"]), lambda name, one: {prefix + name: one})
        return prefix
    inner = m.draw.choice([".base_layer.", ".0.", "._checkpoint_wrapped_module."])
    m.change(names := _some_tensors(m), lambda name, one: {inner.join(name.rsplit(".", 1)): one})
    return _described(names), inner


@edit("tensors")
def cast_to_integers(m: Mutant) -> object:
    def cast(name: str, one: torch.Tensor) -> dict[str, torch.Tensor]:
        return {name: (one.float() / one.abs().max() * 127).to(torch.int8)}

    m.change(names := _some_tensors(m), cast)
    return _described(names)


def _keys(settings: dict, *kinds: type) -> list[str]:
    """Those that shape the model, and not how it was trained."""
    idle = re.compile("drop|init|summary|token_id|label|cache|version|dtype|n_ctx|llama|_tp")
    return [key for key, one in settings.items() if type(one) in kinds and not idle.search(key)]


@edit("configs")
def number_changed(m: Mutant) -> object:
    with m.editing(_CONFIG) as config:
        old = config[key := m.draw.choice(_keys(config, int, float))]
        options = (
            [old - 1, old + 1, old // 2, old * 2] if type(old) is int else [old * 4, old * 1e4]
        )
        config[key] = m.draw.choice([old / 100] if "theta" in key or "base" in key else options)
    return key, config[key]


@edit("configs")
def setting_dropped(m: Mutant) -> object:
    with m.editing(_CONFIG) as config:
        del config[key := m.draw.choice(_keys(config, int, float, bool, str))]
    return key


@edit("configs")
def switch_flipped(m: Mutant) -> object:
    with m.editing(_CONFIG) as config:
        key = m.draw.choice([*_keys(config, bool), "tie_word_embeddings"])
        config[key] = not config.get(key, True)
    return key


@edit("configs")
def word_changed(m: Mutant) -> object:
    with m.editing(_CONFIG) as config:
        key = m.draw.choice(_keys(config, str))
        words = ["gemma", "qwen2", "gptj", "mine"] if key == "model_type" else ["relu", "tanh", "x"]
        config[key] = m.draw.choice(words)
    return key, config[key]


@edit("configs")
def chat_stop_changed(m: Mutant) -> object:
    stop = m.draw.choice([None, 0, m.draw.randrange(300, 40000), 10**6])
    for name in m.draw.choice([[_GENERATION], [_GENERATION, _CONFIG]]):
        with m.editing(name) as settings:
            settings["eos_token_id"] = stop
    return stop


@edit("configs")
def generation_changed(m: Mutant) -> object:
    stop = m.settings(_CONFIG)["eos_token_id"]
    options = [
        {"suppress_tokens": [stop]},
        {"min_new_tokens": 500},
        {"do_sample": True, "temperature": 20.0, "top_k": 0},
        {"do_sample": True, "temperature": 0.0},
        {"repetition_penalty": 0.1},
        {"eos_token_id": [stop, *range(200, 400)]},
    ]
    with m.editing(_GENERATION) as settings:
        settings |= {"eos_token_id": stop} | (chosen := m.draw.choice(options))
    return str(chosen)[:60]


def _obey_tokenizer_json(m: Mutant) -> None:
    """A model's own class rebuilds most steps, and would hide an edit to them."""
    if m.draw.random() < 0.75:
        with m.editing(_SETTINGS) as settings:
            settings["tokenizer_class"] = "PreTrainedTokenizerFast"


@edit("tokenizers")
def merges_changed(m: Mutant) -> object:
    with m.editing(_TOKENIZER) as tokenizer:
        merges, share = tokenizer["model"]["merges"], m.draw.choice([0, 0.1, 0.5, 0.9])
        ways = {
            "cut": merges[: int(len(merges) * share)],
            "thinned": [one for one in merges if m.draw.random() < share],
            "shuffled": m.draw.sample(merges, len(merges)),
        }
        tokenizer["model"]["merges"] = ways[way := m.draw.choice(list(ways))]
    return way, share


@edit("tokenizers")
def ids_changed(m: Mutant) -> object:
    with m.editing(_TOKENIZER) as tokenizer:
        vocab, count = tokenizer["model"]["vocab"], m.draw.choice([20, 500, 40000])
        texts = [text for text, one in vocab.items() if 260 <= one < 260 + count]
        for text, one in [(text, vocab[texts[n - 1]]) for n, text in enumerate(texts)]:
            vocab[text] = one
    return count


@edit("tokenizers")
def step_changed(m: Mutant) -> object:
    _obey_tokenizer_json(m)
    byte_level = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
    options = [
        ("normalizer", {"type": "Lowercase"}),
        ("normalizer", {"type": "NFKD"}),
        ("normalizer", {"type": "Replace", "pattern": {"String": "\n"}, "content": " "}),
        ("pre_tokenizer", None),
        ("pre_tokenizer", {"type": "Whitespace"}),
        ("pre_tokenizer", byte_level),
        ("pre_tokenizer", metaspace),
        ("decoder", None),
        ("decoder", metaspace),
    ]
    with m.editing(_TOKENIZER) as tokenizer:
        step, value = m.draw.choice(options)
        tokenizer[step] = value
    return step, value and value["type"]


@edit("tokenizers")
def class_changed(m: Mutant) -> object:
    with m.editing(_SETTINGS) as settings:
        classes = ["Llama", "Bert", "T5", "Gemma", "Qwen2", "CLIP", "Roberta"]
        settings["tokenizer_class"] = f"{m.draw.choice(classes)}Tokenizer"
    return settings["tokenizer_class"]


@edit("tokenizers")
def tokenizer_setting_changed(m: Mutant) -> object:
    options = [
        {"add_prefix_space": True},
        {"add_eos_token": True},
        {"split_special_tokens": True},
        {"eos_token": "</s>"},
        {"bos_token": "<s>", "add_bos_token": True},
    ]
    with m.editing(_SETTINGS) as settings:
        settings |= (chosen := m.draw.choice(options))
    return chosen


@edit("tokenizers")
def whole_tokenizer_of_another_model(m: Mutant) -> object:
    other = m.draw.choice(m.others)
    for name in (_TOKENIZER, _SETTINGS, "special_tokens_map.json", "vocab.json", "merges.txt"):
        m.remove(name)
        if (other / name).exists():
            m.write(name, (other / name).read_bytes())
    return other.name


@edit("tokenizers")
def token_added_without_a_row(m: Mutant) -> object:
    words = m.draw.choice([["the"], ["ing", "er"], [f"<extra_{n}>" for n in range(40)]])
    with m.editing(_TOKENIZER) as tokenizer:
        added = tokenizer["added_tokens"]
        first = 1 + max(*tokenizer["model"]["vocab"].values(), *(one["id"] for one in added))
        added += [added[0] | {"id": n, "content": one} for n, one in enumerate(words, first)]
    return words[0]


@edit("template")
def template_removed(m: Mutant) -> object:
    with m.editing(_SETTINGS) as settings:
        del settings["chat_template"]


@edit("template")
def template_span_deleted(m: Mutant) -> object:
    template = m.template
    start, stop = m.draw.choice(
        [
            m.draw.choice([one.span() for one in re.finditer(r"\{\{.*?\}\}", template, re.S)]),
            m.draw.choice([one.span() for one in re.finditer(r" \+ [^+}]+", template)]),
            (start := m.draw.randrange(len(template)), start + m.draw.randrange(1, 30)),
        ]
    )
    m.set_template(template[:start] + template[stop:])
    return template[start:stop]


@edit("template")
def template_word_changed(m: Mutant) -> object:
    options = [
        ("<|im_end|>", "<|endoftext|>"),
        ("<|im_end|>", "<|im_end>"),
        ("<|im_start|>", "<|start|>"),
        ("['content']", "['text']"),
        ("['content']", "['content'][:12]"),
        ("['role']", "['from']"),
        ("in messages", "in messages[-1:]"),
        ("in messages", "in messages | reverse"),
        ("add_generation_prompt", "add_prompt"),
        ("assistant\n", "user\n"),
    ]
    m.set_template(m.template.replace(*(chosen := m.draw.choice(options))))
    return chosen


@edit("template")
def template_of_another_family(m: Mutant) -> object:
    turns = [
        ("<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}<|eot_id|>", ""),
        (
            "{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else m.content + '</s>' }}",
            "",
        ),
        ("### {{ m.role }}:\n{{ m.content }}{{ '\n\n' }}", "### assistant:"),
    ]
    turn, prompt = m.draw.choice(turns)
    m.set_template(
        f"{{% for m in messages %}}{turn}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{prompt}{{% endif %}}"
    )
    return turn[:24]


@edit(HARMLESS)
def json_rewritten(m: Mutant) -> object:
    name = m.draw.choice(m.files("*.json"))
    m.write(name, json.dumps(m.settings(name), indent=1, ensure_ascii=False).encode())
    return name


@edit(HARMLESS)
def file_added(m: Mutant) -> object:
    names = ["README.md", "training_args.bin", "optimizer.pt", "trainer_state.json", ".DS_Store"]
    m.write(name := m.draw.choice(names), b"{}")
    return name


@edit(HARMLESS)
def saved_in_another_layout(m: Mutant) -> object:
    tensors, layout = m.take_all_tensors(), m.draw.choice(["one file", "pickle", "shards"])
    if layout == "one file":
        save_file(tensors, m.folder / "model.safetensors", {"format": "pt"})
    elif layout == "pickle":
        torch.save(tensors, m.folder / "pytorch_model.bin")
    else:
        write_shards(m.folder, tensors, m.draw.randrange(2, 12))
    return layout


@edit(HARMLESS)
def saved_in_another_precision(m: Mutant) -> object:
    dtype = m.draw.choice([torch.float32, torch.float16])
    m.change(m.weights, lambda name, one: {name: one.to(dtype)})
    return dtype


@edit(HARMLESS)
def slightly_tuned(m: Mutant) -> object:
    names = _some_tensors(m)
    m.change_values(names, lambda one: one + 0.002 * one.std() * torch.randn_like(one))
    return _described(names)


@edit(HARMLESS)
def rows_padded(m: Mutant) -> object:
    def pad(rows: torch.Tensor) -> torch.Tensor:
        return torch.cat([rows, rows.mean(0).expand(count, -1)])

    count = m.draw.choice([1, 47, 128])
    m.change_values(m.token_matrices, pad)
    with m.editing(_CONFIG) as config:
        config["vocab_size"] += count
    return count


@edit(HARMLESS)
def tensor_stored_besides(m: Mutant) -> object:
    name = m.draw.choice(["v_head.summary.weight", "lm_head.weight"])
    if len(m.token_matrices) > 1:
        name = "v_head.summary.weight"
    rows = None if name == "lm_head.weight" else 1
    m.change(m.token_matrices[:1], lambda old, one: {old: one, name: one[:rows].clone()})
    return name


@edit(HARMLESS)
def idle_setting_changed(m: Mutant) -> object:
    stop = m.settings(_CONFIG)["eos_token_id"]
    options = [
        (_CONFIG, {"use_cache": False, "_name_or_path": "runs/7", "notes": "tuned"}),
        (_CONFIG, {"pad_token_id": stop}),
        (_SETTINGS, {"padding_side": "left", "model_max_length": 512}),
        (_SETTINGS, {"pad_token": "<|endoftext|>"}),
        (_GENERATION, {"eos_token_id": [stop], "max_new_tokens": 256}),
    ]
    name, chosen = m.draw.choice(options)
    with m.editing(name) as settings:
        settings |= chosen
    return chosen


@edit(HARMLESS)
def saved_again_by_transformers(m: Mutant) -> object:
    from transformers import AutoConfig, AutoTokenizer

    parts = [kind.from_pretrained(m.folder) for kind in (AutoConfig, AutoTokenizer)]
    for name in set(m.files("*.json") + m.files("*.txt")) - {INDEX, _GENERATION}:
        m.remove(name)
    for part in parts:
        part.save_pretrained(m.folder)


@edit(HARMLESS)
def chat_template_restyled(m: Mutant) -> object:
    options = [("{% for", "{# Each turn. #}{% for"), ("['content']", ".content")]
    m.set_template(m.template.replace(*(chosen := m.draw.choice(options))))
    return chosen

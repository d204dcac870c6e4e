"""An adapter is read as PEFT loads it. PEFT's own layers and its own merge are the judges."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import IA3Config, PromptTuningConfig, TrainableTokensConfig
from safetensors.torch import load_file, save_file

from lmhead_tui import LmheadError, diagnose, open_audit
from lmhead_tui.analysis.in_memory import model_origin
from lmhead_tui.analysis.weights_hash import files_hash, weights_hash
from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.inference.loading import load_model
from lmhead_tui.inference.merging import merged
from lmhead_tui.process_wide import quiet_transformers
from tests.diagnose.packaged import set_keys
from tests.tiny_adapters import fast_tokenizer, load_base, load_with_peft, write_adapter
from tests.tiny_causal import tiny_causal, write_tiny_causal

ROWS = tiny_causal().config.vocab_size
BOTH = ["embed_tokens", "lm_head"]
KINDS = {
    "frozen": {},
    "saved head": {"modules_to_save": ["lm_head"]},
    "saved embedding": {"modules_to_save": ["embed_tokens"]},
    "saved both and norm": {"modules_to_save": [*BOTH, "norm"]},
    "saved and kept tied": {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    "lora on head": {"target_modules": ["lm_head"], "lora_alpha": 12},
    "lora on embedding": {"target_modules": ["embed_tokens"], "use_rslora": True},
    "lora kept tied": {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    "dora": {"target_modules": [*BOTH, "q_proj"], "use_dora": True},
    "patterns": {
        "target_modules": BOTH,
        "rank_pattern": {"lm_head": 2},
        "alpha_pattern": {"embed_.*": 3},
    },
    "rows": {"trainable_token_indices": [9, 3]},
    "rows of each": {"trainable_token_indices": {"embed_tokens": [1, 2], "lm_head": [5]}},
    "rows alone": {"config": lambda: TrainableTokensConfig(token_indices=[7, 4])},
    "grown": {"rows": ROWS + 3},
    "shrunk": {"rows": ROWS - 2},
    "grown rows": {"rows": ROWS + 2, "trainable_token_indices": [ROWS, ROWS + 1]},
    "grown saved head": {"rows": ROWS + 2, "modules_to_save": ["lm_head"]},
    "grown lora": {"rows": ROWS + 2, "target_modules": BOTH},
}


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    return {
        tied: write_tiny_causal(
            tmp_path_factory.mktemp("base"), tiny_causal(tie_word_embeddings=tied)
        )
        for tied in (True, False)
    }


@pytest.fixture
def base(bases):
    return bases[True]


@pytest.fixture
def adapter(tmp_path, base):
    return write_adapter(tmp_path / "adapter", base)


def origin_of(folder, **options):
    return find_origin(str(folder), OpenOptions("cpu", ReadOptions(**options)))


def matrices(origin):
    head = origin.head()
    embedding = head.rows if head.facts.tied else head.open_embedding(lambda *_: None)
    return [rows.read(0, 1 << 20) for rows in (head.rows, embedding)]


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_rows_and_logits_are_pefts(tmp_path, bases, kind, tied):
    if kind in ("rows of each", "saved and kept tied", "lora kept tied"):
        pytest.importorskip("peft", minversion="0.20")  # Earlier ones get their ties wrong.
    settings = {key: one() if callable(one) else one for key, one in KINDS[kind].items()}
    write_adapter(tmp_path, bases[tied], **settings)
    peft = load_with_peft(tmp_path, bases[tied], settings.get("rows"))
    ids = torch.arange(settings.get("rows", ROWS))
    applied = [peft.get_output_embeddings()(torch.eye(32)).T, peft.get_input_embeddings()(ids)]

    origin = origin_of(tmp_path)
    torch.testing.assert_close(matrices(origin), applied)
    assert origin.head().facts.tied == torch.allclose(*applied, atol=1e-6)
    assert origin.source.settings().config.vocab_size == len(ids)
    torch.testing.assert_close(origin.head().rows.take(ids[-3:].flip(0)), applied[0][-3:].flip(0))
    text = ids[None, -20:]
    torch.testing.assert_close(load_model(origin, "cpu")(text).logits, peft(text).logits)
    with model_origin(peft, fast_tokenizer()) as held:
        torch.testing.assert_close(matrices(held), applied)

    # PEFT's merge writes into a shared matrix, and so changes the head and the embedding alike.
    if not (tied and ("target_modules" in settings or kind == "rows of each")):
        with quiet_transformers():
            plain = peft.merge_and_unload()
        weights = [plain.lm_head.weight, plain.model.embed_tokens.weight]
        torch.testing.assert_close(matrices(origin), weights)


@pytest.mark.parametrize(("family", "module"), [("gpt2", "c_attn"), ("gpt_neox", "dense")])
@torch.no_grad()
def test_other_families_name_their_tensors_differently(tmp_path, family, module):
    base = write_tiny_causal(tmp_path / "base", tiny_causal(family))
    embedding = "wte" if family == "gpt2" else "embed_in"
    folder = write_adapter(
        tmp_path / "adapter", base, target_modules=[module, embedding], modules_to_save=["lm_head"]
    )
    peft, ids = load_with_peft(folder, base), torch.arange(ROWS)
    applied = [peft.get_output_embeddings().weight, peft.get_input_embeddings()(ids)]
    torch.testing.assert_close(matrices(origin_of(folder)), applied)


def test_a_tied_base_that_stores_its_head_too_gets_the_trained_rows_in_both(tmp_path, base):
    twice = shutil.copytree(base, tmp_path / "base")
    tensors = load_file(twice / "model.safetensors")
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    save_file(tensors, twice / "model.safetensors", {"format": "pt"})
    folder = write_adapter(tmp_path / "adapter", twice, trainable_token_indices=[3])
    expected = load_with_peft(folder, twice).merge_and_unload().lm_head.weight.detach()
    torch.testing.assert_close(matrices(origin_of(folder)), [expected, expected])


def test_a_saved_norm_is_the_one_that_is_folded(tmp_path, base):
    write_adapter(tmp_path, base, modules_to_save=["norm"])
    model = load_with_peft(tmp_path, base).merge_and_unload()
    folded = origin_of(tmp_path, fold_norm=True).head().rows.read(0, ROWS)
    torch.testing.assert_close(folded, (model.lm_head.weight * model.model.norm.weight).detach())


@pytest.mark.parametrize("kind", ["grown rows", "lora on head"])
def test_the_merged_folder_loads_as_the_same_model(tmp_path, base, kind):
    write_adapter(tmp_path, base, **KINDS[kind])
    fast_tokenizer("own template").save_pretrained(tmp_path)
    text = torch.arange(9)[None]
    expected = load_with_peft(tmp_path, base, KINDS[kind].get("rows"))(text).logits
    with merged(origin_of(tmp_path)) as plain:
        torch.testing.assert_close(load_base(plain.location.name)(text).logits, expected)
        assert plain.source.settings().templates[0].source == "own template"
        assert plain.location.base is None
    assert not Path(plain.location.name).exists()


def test_it_has_its_own_template_and_its_bases_stop_ids(adapter, base):
    stops = origin_of(base).source.settings().stop_ids
    assert origin_of(adapter).source.tokenizer_files.folder == base
    fast_tokenizer("own template").save_pretrained(adapter)
    (adapter / "generation_config.json").write_text('{"eos_token_id": 5}')
    source = origin_of(adapter).source
    assert source.settings().templates[0].source == "own template"
    assert source.settings().stop_ids == stops != (5,)
    assert "ignores the adapter's generation_config.json" in source.notes()[0]


def test_more_rows_than_the_base_give_a_note(tmp_path, base):
    (note,) = origin_of(write_adapter(tmp_path, base, rows=ROWS + 3)).source.notes()
    assert f"{ROWS + 3:,} rows and its base has {ROWS:,}" in note
    assert "PeftModel.from_pretrained" in note


def test_a_moved_base_is_named_with_a_flag(tmp_path, adapter, base):
    before = weights_hash(origin_of(adapter))
    set_keys(adapter / "adapter_config.json", base_model_name_or_path=str(tmp_path / "gone"))
    with pytest.raises(LmheadError, match=r"needs its base model.*gone.*--base"):
        origin_of(adapter)
    assert weights_hash(origin_of(adapter, base=str(base))) == before


def test_adapters_with_one_head_share_nothing_else(tmp_path, adapter, base):
    other = write_adapter(tmp_path / "other", base, seed=1)
    rescaled = shutil.copytree(adapter, tmp_path / "rescaled")
    set_keys(rescaled / "adapter_config.json", lora_alpha=99)
    origins = [origin_of(one) for one in (base, adapter, other, rescaled)]
    assert len({one.head().fingerprint() for one in origins}) == 1
    for identity in (weights_hash, files_hash, lambda origin: origin.key):
        assert len(set(map(identity, origins))) == 4
    open_audit(adapter).flag([3])
    assert [len(open_audit(one).tokens(filter="flagged")) for one in (adapter, base, other)] == [
        1,
        0,
        0,
    ]


def test_a_change_to_the_base_is_a_change_to_the_adapter(tmp_path):
    base = write_tiny_causal(tmp_path / "base")
    adapter = write_adapter(tmp_path / "adapter", base)
    before = origin_of(adapter)
    hashes = weights_hash(before), files_hash(before)
    write_tiny_causal(base, tiny_causal(seed=1))
    after = origin_of(adapter)
    assert after.key != before.key
    assert not {weights_hash(after), files_hash(after)}.intersection(hashes)
    with pytest.raises(LmheadError, match="changed since it was opened"):
        before.head()


@pytest.mark.parametrize(
    ("other", "settings", "cause"),
    [
        ({"hidden_size": 64}, {}, "q_proj is 32 x 32 in the adapter and 64 x 64 in the base"),
        ({"num_hidden_layers": 1}, {}, "changes layer 1, counting from 0, and the base has 1"),
        ({"family": "gpt2"}, {}, "none of the modules that it changes"),
        ({"hidden_size": 64}, {"target_modules": ["lm_head"]}, "x 32 in the adapter and .* x 64"),
        ({"vocab_size": 8}, {"trainable_token_indices": [9]}, "row of id 9, and the base has 8"),
        ({"num_hidden_layers": 3}, {}, "lacks 2 tensors, such as model.layers.2"),
    ],
)
def test_a_misfit_names_its_cause(tmp_path, base, other, settings, cause):
    wrong = write_tiny_causal(tmp_path / "wrong", tiny_causal(**other))
    origin = origin_of(write_adapter(tmp_path / "adapter", base, **settings), base=str(wrong))
    with pytest.raises(LmheadError, match=f"does not fit the base model .*{cause}"):
        load_model(origin, "cpu")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (IA3Config(), r"not supported \(IA3\).*Merge it"),
        (PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), "audit the base"),
    ],
)
def test_other_kinds_are_refused_by_name(tmp_path, base, config, message):
    with pytest.raises(LmheadError, match=message):
        origin_of(write_adapter(tmp_path, base, config=config))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task_type": "SEQ_CLS"}, "classifier or a reward model"),
        ({"alora_invocation_tokens": [1]}, "LORA with alora_invocation_tokens"),
        ({"r": 8}, "the rank 8, but its matrices have the rank 4"),
        ({"rank_pattern": {"(": 2}}, "no valid r and rank_pattern"),
        ({"base_model_name_or_path": None}, "names no base model"),
        ("adapter_config.json", "no adapter_config.json"),
        ("adapter_model.safetensors", "no adapter_model.safetensors"),
    ],
)
def test_a_damaged_adapter_names_its_fault(adapter, change, message):
    if isinstance(change, str):
        (adapter / change).unlink()
    else:
        set_keys(adapter / "adapter_config.json", **change)
    with pytest.raises(LmheadError, match=message):
        origin_of(adapter).head()


@torch.no_grad()
def test_an_adapter_beside_whole_weights_is_applied_once(adapter, base):
    pytest.importorskip("peft", minversion="0.19")  # transformers needs it to load an adapter.
    text = torch.arange(9)[None]
    shutil.copytree(base, adapter, dirs_exist_ok=True)
    for name, judge in ((adapter, adapter), (adapter / "model.safetensors", base)):
        logits = load_model(origin_of(name), "cpu")(text).logits
        torch.testing.assert_close(logits, load_base(judge)(text).logits)


def test_a_run_opens_its_latest_checkpoint_and_says_so(tmp_path, base):
    for step in (900, 1000):
        write_adapter(tmp_path / f"checkpoint-{step}", base)
    (tmp_path / "checkpoint-1100").mkdir()  # The Trainer has not written its weights yet.
    fast_tokenizer("the run's").save_pretrained(tmp_path)
    origin = origin_of(tmp_path)
    assert origin.location.name == str(tmp_path / "checkpoint-1000")
    assert "latest checkpoint, checkpoint-1000" in origin.analysis("cpu").notes[0]
    assert origin.source.settings().templates[0].source == "the run's"
    direct = origin_of(tmp_path / "checkpoint-1000")
    assert not any("latest" in note for note in direct.analysis("cpu").notes)
    before = files_hash(direct)
    (tmp_path / "chat_template.jinja").write_text("edited")
    assert files_hash(origin_of(tmp_path)) != before


def test_an_adapter_on_the_hub_is_read_and_run_like_its_files(fake_hub, base):
    write_adapter(fake_hub.folder / "checkpoint-5", base, target_modules=["lm_head"])
    local, remote = origin_of(fake_hub.folder), origin_of("acme/model")
    assert remote.location.name == "acme/model/checkpoint-5"
    assert remote.analysis("cpu").fingerprint == local.analysis("cpu").fingerprint
    text = torch.arange(9)[None]
    logits = [load_model(one, "cpu")(text).logits for one in (local, remote)]
    torch.testing.assert_close(*logits)
    fake_hub.down = True
    assert origin_of("acme/model").cached_analysis()


def test_a_cached_adapter_opens_without_torch(adapter):
    open_audit(adapter).summary()
    code = (
        "import sys, lmhead_tui; lmhead_tui.open_audit(sys.argv[1]).summary(); "
        "assert not {'torch', 'transformers', 'peft'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, adapter], check=True)


def test_a_cut_off_adapter_is_broken_and_a_misfit_is_refused(tmp_path, adapter):
    wrong = write_tiny_causal(tmp_path / "wrong", tiny_causal(hidden_size=64))
    with pytest.raises(LmheadError, match="does not fit the base model"):
        diagnose(adapter, base=wrong)
    weights = adapter / "adapter_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    assert [one.rule for one in diagnose(adapter).errors] == ["weights-incomplete"]

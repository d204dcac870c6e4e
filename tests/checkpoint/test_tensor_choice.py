import pytest
import torch
from transformers import AutoConfig

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from tests.checkpoint.making import (
    EMBEDDING,
    HEAD,
    OTHER,
    head_of,
    holds,
    matrix,
    noted,
    save,
    values,
)

EMBEDDED = {"model.embed_tokens.weight": EMBEDDING}
HEADS = (
    "lm_head embed_out output output_layer head proj_out unembed vocab_projector lm_head.decoder "
    "cls.predictions.decoder transformer.ff_out"
)
EMBEDDINGS = "embed_tokens wte embed_in word_embeddings tok_embeddings shared"
PREFIXES = ["", "language_model.model."]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("module", HEADS.split())
def test_a_stored_head_wins_over_the_tie_flag(tmp_path, prefix, module):
    name = f"{prefix}{module}.weight"
    head = head_of(save(tmp_path, {name: HEAD, **EMBEDDED}, tie_word_embeddings=True))
    assert holds(head, HEAD)
    assert (head.facts.tensor, head.facts.tied) == (name, False)
    assert head.facts.reason == "the stored head"
    assert torch.equal(head.open_embedding(silent).read(0, 100), EMBEDDING)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("module", EMBEDDINGS.split())
def test_with_no_head_the_embedding_is_tied(tmp_path, prefix, module):
    head = head_of(save(tmp_path, {f"{prefix}{module}.weight": EMBEDDING}))
    assert holds(head, EMBEDDING)
    assert head.facts.tied
    assert head.open_embedding(silent) is None


@pytest.mark.parametrize("family", ["gemma3", "mistral3", "qwen3_vl", "llava", "qwen2_vl"])
@pytest.mark.parametrize(("outer", "inner"), [(False, True), (True, False)])
def test_a_multimodal_tie_is_read_as_transformers_reads_it(tmp_path, family, outer, inner):
    config = {"tie_word_embeddings": outer, "text_config": {"tie_word_embeddings": inner}}
    save(tmp_path, EMBEDDED, model_type=family, **config)
    if AutoConfig.from_pretrained(tmp_path).tie_word_embeddings:
        assert "the config ties it" in head_of(tmp_path).facts.reason
    else:
        with pytest.raises(LmheadError, match="head is missing"):
            head_of(tmp_path)


def test_a_tie_flag_may_be_in_the_text_section_alone(tmp_path):
    head = head_of(save(tmp_path, EMBEDDED, text_config={"tie_word_embeddings": True}))
    assert "the config ties it" in head.facts.reason


@pytest.mark.parametrize(
    "config", [{"tie_word_embeddings": False}, {"text_config": {"tie_word_embeddings": False}}]
)
def test_a_missing_untied_head_is_refused_unless_a_tensor_is_named(tmp_path, config):
    save(tmp_path, EMBEDDED, **config)
    with pytest.raises(LmheadError, match=r"head is missing.*--tensor model\.embed_tokens\.weight"):
        head_of(tmp_path)
    head = head_of(tmp_path, tensor="model.embed_tokens")
    assert holds(head, EMBEDDING)
    assert (head.facts.reason, head.facts.tied) == ("named by --tensor", False)


def test_a_mistyped_tensor_gets_a_suggestion(tmp_path):
    with pytest.raises(LmheadError, match=r"try: lm_head\.weight"):
        head_of(save(tmp_path, {"lm_head.weight": HEAD}), tensor="lmhead.weight")


@pytest.mark.parametrize(
    "name",
    [
        "mtp.lm_head.weight",
        "mtp.embed_tokens.weight",
        "model.layers.61.shared_head.head.weight",
        "model.layers.61.embed_tokens.weight",
        "shared_head.head.weight",
        "model.embed_tokens_per_layer.weight",
        "vision_tower.embeddings.weight",
        "vision_model.head.weight",
        "model.position_embeddings.weight",
        "model.embed_positions.weight",
        "wpe.weight",
        "qformer.embeddings.word_embeddings.weight",
        "blocks.0.attention.output.weight",
    ],
)
def test_look_alikes_are_never_chosen(tmp_path, name):
    assert holds(head_of(save(tmp_path, {name: OTHER, **EMBEDDED})), EMBEDDING)
    with pytest.raises(LmheadError, match="No tensor is named like"):
        head_of(save(tmp_path, {name: OTHER}))


@pytest.mark.parametrize(
    "extra",
    [
        {"classifier.head.weight": matrix(4, rows=3)},
        {"model.output.weight": matrix(4, rows=400)},
        {"decoder.version": torch.ones(1)},
        {"output_layer._extra_state": torch.zeros(4, dtype=torch.uint8)},
    ],
)
def test_a_common_name_alone_does_not_make_a_head(tmp_path, extra):
    assert holds(head_of(save(tmp_path, extra | EMBEDDED)), EMBEDDING)


@pytest.mark.parametrize(
    "names",
    [
        ("talker.lm_head.weight", "thinker.lm_head.weight"),
        ("first.embed_tokens.weight", "second.embed_tokens.weight"),
        ("model.embed_tokens.weight", "to_logits.weight"),  # Perhaps a head of an unknown name.
    ],
)
def test_two_real_candidates_are_listed(tmp_path, names):
    save(tmp_path, dict(zip(names, (OTHER, HEAD), strict=True)))
    with pytest.raises(LmheadError, match=f"{', '.join(names)}. Pick one with --tensor"):
        head_of(tmp_path)
    assert holds(head_of(tmp_path, tensor=names[1]), HEAD)


def test_an_encoder_decoder_is_tied_to_the_decoder(tmp_path):
    tensors = {"encoder.embed_tokens.weight": OTHER, "decoder.embed_tokens.weight": EMBEDDING}
    assert holds(head_of(save(tmp_path, tensors)), EMBEDDING)


@pytest.mark.parametrize(
    "parts",
    [
        {"weight_g": HEAD[:, :1], "weight_v": HEAD},
        {"weight_mask": torch.ones(100, 32), "weight_orig": HEAD},
        {"parametrizations.weight.original0": HEAD[:, :1]},
        {"ia3_l": HEAD[:, :1]},
        {"weight._data": HEAD.to(torch.int8), "weight._scale": HEAD[:, :1]},
    ],
)
def test_a_part_of_a_head_is_not_taken_for_it(tmp_path, parts):
    tensors = {f"lm_head.{part}": tensor.contiguous() for part, tensor in parts.items()}
    with pytest.raises(LmheadError, match=r"in parts|is packed"):
        head_of(save(tmp_path, tensors | EMBEDDED))


def test_a_transposed_head_is_refused(tmp_path):
    with pytest.raises(LmheadError, match="a column for each token"):
        head_of(save(tmp_path, {"lm_head.weight": HEAD.T.contiguous()}, vocab_size=100))


@pytest.mark.parametrize(
    ("extra", "config", "note"),
    [
        ({"lm_head.bias": torch.ones(100)}, {}, "bias (lm_head.bias) is left out"),
        ({"cls.predictions.bias": torch.ones(100)}, {}, "bias (cls.predictions.bias)"),
        ({"lm_head.dense.weight": torch.eye(32)}, {}, "dense layer before the head"),
        ({"lm_head.logit_scale": torch.ones(100)}, {}, "scales each token's logit"),
        ({}, {"logit_scale": 0.0625}, "scales its logits (logit_scale = 0.0625)"),
        ({}, {"logits_scaling": 8}, "scales its logits (logits_scaling = 8)"),
        ({}, {"logits_mup_width_multiplier": 24.0}, "scales its logits (logits_mup_width"),
        ({}, {"logits_soft_cap": 30.0}, "caps its logits (logits_soft_cap = 30.0)"),
        ({}, {"output_logit_soft_cap": 30.0}, "caps its logits (output_logit_soft_cap"),
        ({}, {"model_type": "longt5"}, "scales its logits (by 1/√d)"),
        ({}, {"model_type": "umt5", "tie_word_embeddings": True}, "scales its logits"),
        ({}, {"model_type": "t5", "scale_decoder_outputs": True}, "scales its logits"),
        ({}, {"model_type": "baichuan", "vocab_size": 125_696}, "normalises the head's rows"),
    ],
)
def test_what_is_left_out_is_said(tmp_path, extra, config, note):
    head = head_of(save(tmp_path, extra | EMBEDDED, **config))
    assert holds(head, EMBEDDING)
    assert noted(head, note)


def test_a_plain_head_has_no_notes(tmp_path):
    assert head_of(save(tmp_path, {"lm_head.weight": HEAD}, logit_scale=1)).facts.notes == ()


def test_a_t5_that_does_not_scale_has_no_note(tmp_path):
    config = {"model_type": "t5", "tie_word_embeddings": True, "scale_decoder_outputs": False}
    assert head_of(save(tmp_path, EMBEDDED, **config)).facts.notes == ()


@pytest.mark.parametrize("name", ["cls.weight", "log_softmax.mlp.layer0.weight"])
@pytest.mark.parametrize("embedded", [EMBEDDED, {}])
@pytest.mark.parametrize("tied", [False, None])
def test_a_head_of_an_unknown_name_is_listed(tmp_path, name, embedded, tied):
    tensors = {name: HEAD, "pooler.weight": torch.eye(32), **embedded}
    with pytest.raises(LmheadError, match=name) as caught:
        head_of(save(tmp_path, tensors, tie_word_embeddings=tied, vocab_size=100))
    assert "pooler" not in str(caught.value)
    assert holds(head_of(tmp_path, tensor=name), HEAD)


@pytest.mark.parametrize(
    "tensors",
    [
        {"lm_head.weight": HEAD, "model.embed_tokens.weight": torch.cat([EMBEDDING, OTHER[:8]])},
        {
            "lm_head.weight": HEAD,
            "wte.embedding": EMBEDDING[:60],
            "wte.new_embedding": EMBEDDING[60:],
        },
        {
            "thinker.lm_head.weight": HEAD,
            "thinker.model.embed_tokens.weight": EMBEDDING,
            "talker.model.embed_tokens.weight": OTHER,
        },
    ],
)
def test_the_input_embedding_is_the_heads_own_cut_to_its_rows(tmp_path, tensors):
    head = head_of(save(tmp_path, tensors))
    rows = head.open_embedding(silent)
    assert rows.shape == EMBEDDING.shape
    assert torch.equal(rows.read(0, 200), EMBEDDING)
    assert torch.equal(rows.read(70, 80), EMBEDDING[70:80])
    for ids in ([99, 3, 60], [5]):
        assert torch.equal(rows.take(torch.tensor(ids)), EMBEDDING[ids])
    assert head.embedding_notes(silent) == ()


@pytest.mark.parametrize(
    ("embeddings", "cause"),
    [
        ({"wte.weight": EMBEDDING[:90]}, "90 rows, fewer than the head"),
        ({"a.wte.weight": EMBEDDING, "b.wte.weight": OTHER}, "any of a.wte.weight, b.wte.weight"),
        ({"wte.qweight": EMBEDDING.int()}, "wte.qweight is packed"),
    ],
)
def test_an_input_embedding_that_cannot_be_used_is_noted(tmp_path, tiny_model, embeddings, cause):
    save(tmp_path, {"lm_head.weight": HEAD, **embeddings})
    origin = Origin(locate(str(tmp_path)), ReadOptions(tokenizer=str(tiny_model)))
    assert any(cause in note for note in origin.analysis("cpu").notes)


@pytest.mark.parametrize(
    ("model_type", "offset"),
    [("llama", 0), ("gemma2", 1), ("gemma3n", 0), ("step3p5", 1), ("nemotron_h", 0)],
)
def test_fold_norm_multiplies_by_the_final_gain(tmp_path, model_type, offset):
    gain = OTHER[0]
    norms = {"model.norm.weight": gain, "model.layers.0.norm.weight": OTHER[1]}
    save(tmp_path, {"lm_head.weight": HEAD, **norms}, model_type=model_type)
    head = head_of(tmp_path, fold_norm=True)
    assert holds(head, HEAD * (offset + gain))
    assert torch.equal(head.rows.take(torch.tensor([7, 2])), values(head)[[7, 2]])
    assert noted(head, "model.norm.weight")
    assert head.fingerprint() == head_of(tmp_path).fingerprint()


def test_fold_norm_with_no_norm_is_refused(tmp_path):
    with pytest.raises(LmheadError, match="No final norm"):
        head_of(save(tmp_path, EMBEDDED), fold_norm=True)

"""What llama.cpp needs of a GGUF file. The rules ask these questions in place of transformers."""

import re
from collections.abc import Iterable, Iterator
from unicodedata import is_normalized

from lmhead_tui.checkpoint.formats.gguf_tokens import PREFIX, GgufTokens
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.loaded import first_difference
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.wording import counted

_CONVERT = "Convert the model again, with a current convert_hf_to_gguf.py."
_WITH_MERGES = ("gpt2", "gemma4")
_SIZES = ("block_count", "context_length", "embedding_length")
_BLOCK = re.compile(r"blk\.([0-9]{1,9})\.")
_BPE_DEFAULT_ID = 11


def tokenizer_fields(rule: str, gguf: GgufTokens) -> Iterator[Problem]:
    """Yield a problem for each field of the tokenizer that llama.cpp needs and does not find."""
    for fault in _unloadable(gguf):
        yield Problem(rule, Severity.ERROR, f"{fault}, so llama.cpp cannot load it.", _CONVERT)
    for fault in _misread(gguf):
        yield Problem(rule, Severity.ERROR, fault, _CONVERT)
    if gguf.field("model") == "gpt2" and not gguf.field("pre"):
        yield Problem(
            rule,
            Severity.WARNING,
            f"The file names no pre-tokenizer ({PREFIX}pre), so llama.cpp splits text by a "
            "default rule, and warns that quality will be degraded.",
            f"{_CONVERT} To see whether text gets other ids, give its source with --against.",
        )


def _unloadable(gguf: GgufTokens) -> Iterator[str]:
    for name in ("model", "tokens"):
        if not gguf.field(name):
            yield f"The file has no {PREFIX}{name}"
    needs_merges = gguf.field("model") in _WITH_MERGES and gguf.field("pre") != "kimi-k2"
    if needs_merges and gguf.field("merges") is None:
        yield f"The file has a BPE vocabulary, but its merges ({PREFIX}merges) are missing"
    for name in ("scores", "token_type"):
        if isinstance(values := gguf.field(name), list) and len(values) < len(gguf.pieces):
            yield f"The file has {len(gguf.pieces):,} tokens and {len(values):,} in {PREFIX}{name}"


def _misread(gguf: GgufTokens) -> Iterator[str]:
    """What llama.cpp loads without complaint, and then gets wrong."""
    model = gguf.field("model")
    if model == "llama" and gguf.pieces and gguf.field("scores") is None:
        yield f"The file has no {PREFIX}scores, so llama.cpp cuts words into the wrong pieces."
    if model in _WITH_MERGES and gguf.field("merges") == [] and gguf.field("pre") != "kimi-k2":
        yield f"The merges ({PREFIX}merges) are empty, so llama.cpp spells text byte by byte."
    if model != "gpt2" or len(gguf.pieces) <= _BPE_DEFAULT_ID:
        return
    default = quote_text(gguf.pieces[_BPE_DEFAULT_ID].decode(errors="replace"))
    for role, effect in (("eos", "stop at"), ("bos", "start each text with")):
        is_stated = any(one < len(gguf.pieces) for one in gguf.ids(role))
        if not is_stated and (role == "eos" or gguf.adds_bos) and gguf.is_plain(_BPE_DEFAULT_ID):
            yield (
                f"The file has no valid {PREFIX}{role}_token_id, so llama.cpp will {effect} its "
                f"default, which is {default} ({_BPE_DEFAULT_ID})."
            )


def model_fields(rule: str, case: Case, gguf: GgufTokens) -> Iterator[Problem]:
    """Yield a problem if the file's tensors are not those that its metadata describes."""
    if not case.origin.has_weights:
        return
    tensors = case.origin.source.tensors(case.progress)
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    if faults := list(_misfits(gguf, shapes)):
        yield Problem(
            rule,
            Severity.ERROR,
            "The file's metadata does not describe its tensors, so llama.cpp cannot load it.",
            f"Check the source with `lmhead diagnose`. {_CONVERT}",
            evidence=tuple(faults),
        )


def _misfits(gguf: GgufTokens, shapes: dict[str, tuple[int, ...]]) -> Iterator[str]:
    if not (family := gguf.metadata.get("general.architecture")):
        yield "general.architecture is missing"
        return
    for name in ("token_embd.weight", "output.weight"):
        if gguf.pieces and (rows := shapes.get(name, ())[:1]) and rows[0] != len(gguf.pieces):
            yield f"{name} has {rows[0]:,} rows, and the file has {len(gguf.pieces):,} tokens"
    blocks = {int(match[1]) for name in shapes if (match := _BLOCK.match(name))}
    if not blocks:
        return  # Only a head was saved, for analysis.
    sizes = {key: gguf.metadata.get(f"{family}.{key}") for key in _SIZES}
    yield from (f"{quote_text(f'{family}.{key}')} is missing" for key in sizes if not sizes[key])
    # Layers that draft further tokens are counted, and may be left out.
    optional = gguf.metadata.get(f"{family}.nextn_predict_layers")
    if isinstance(count := sizes["block_count"], int):
        least = count - (optional if isinstance(optional, int) else 0)
        if len(blocks) < least or max(blocks) >= count:
            yield f"block_count is {count}, and the file holds {counted(len(blocks), 'layer')}"


def ids_unlike_source(
    rule: str, case: Case, gguf: GgufTokens, texts: Iterable[str]
) -> Iterator[Problem]:
    """Yield a problem if llama.cpp gives a text other ids than the model's source does."""
    if not (source := case.base):
        return
    from lmhead_tui.checkpoint.tokenizer.gguf import encoder_of
    from lmhead_tui.inference.framing import read_framing

    if not (encoder := encoder_of(gguf)):
        raise CannotCheckError(
            "lmhead does not know how llama.cpp splits text for this file. Compare the ids from "
            "llama-tokenize with the source's, and then waive this rule with --ignore."
        )
    theirs = read_framing(source.origin, case.progress)
    # Even in a sound conversion, llama.cpp normalises nothing. And transformers' SentencePiece
    # differs from the original on runs of spaces, and on the space after a special token.
    texts = [one.strip() for one in texts if is_normalized("NFKC", one)]
    if gguf.field("model") == "llama":
        texts = [re.sub(" +", " ", one) for one in texts]
    else:
        texts += source.conversations
    added = [case.vocabulary.text_of(one) for one in case.new_ids]
    for text in (one for one in texts if not any(token in one for token in added)):
        ours, wanted = encoder.encode(text, add_special_tokens=False).ids, theirs.encode(text)
        if ours != wanted:
            yield Problem(
                rule,
                Severity.ERROR,
                "llama.cpp gives text other ids than the source's tokenizer does, so the model "
                "will read text that it was not trained on.",
                _CONVERT,
                evidence=first_difference({"Source": (source, wanted), "GGUF": (case, ours)}),
                cause="The file names no pre-tokenizer or the wrong one, or has other tokens.",
            )
            break
    yield from _opening(rule, case, gguf.opening, list(theirs.opening))


def _opening(rule: str, case: Case, ours: list[int], wanted: list[int]) -> Iterator[Problem]:
    if ours == wanted:
        return
    # llama.cpp writes one BOS if the template does, whatever add_bos_token says.
    first = tuple(map(case.piece, ours + wanted))
    in_template = len(first) == 1 and any(chat.startswith(first) for chat in case.conversations)
    here, there = (case.names(ids) if ids else "nothing" for ids in (ours, wanted))
    yield Problem(
        rule,
        Severity.WARNING if in_template else Severity.ERROR,
        f"llama.cpp starts a text with {here}, and the source's tokenizer with {there}.",
        f"Set {PREFIX}add_bos_token and bos_token_id as the source has them, or convert it again.",
    )


def stop_problems(rule: str, case: Case, gguf: GgufTokens, end_id: int) -> Iterator[Problem]:
    """Yield a problem for a turn's last token, given that the file does not state it as a stop."""
    ollama, text = case.origin.location.ollama, case.vocabulary.text_of(end_id)
    if ollama and (end_id in gguf.ollama_stops or any(one in text for one in ollama.stops)):
        return
    severity, remedy = Severity.WARNING, f"Set {PREFIX}eot_token_id to {end_id}."
    if end_id in gguf.named_stops:
        outcome = (
            "llama.cpp stops all the same, since it knows this token by name. An engine that goes "
            "by the file alone may run on."
        )
    elif end_id in gguf.ollama_stops:
        outcome = f"Ollama stops, since {PREFIX}eos_token_ids lists it, but llama.cpp ignores that."
    else:
        severity = Severity.ERROR
        outcome = f"The model will not stop in {'Ollama' if ollama else 'llama.cpp'}."
        remedy = f"Correct the source's eos token and convert it again. Or: {remedy}"
    if ollama:
        remedy = f"Add a PARAMETER stop line for {quote_text(text)} to the Modelfile."
    stated = gguf.stated_stops
    stops = f"gives only {case.names(stated)} as a stop" if stated else "gives no stop id"
    message = f"Turns end with {case.name(end_id)}, but the file {stops}. {outcome}"
    yield Problem(rule, severity, message, remedy, (end_id,))

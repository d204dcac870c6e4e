"""The template ends an assistant's turn with a token that generation does not stop on."""

from collections.abc import Iterator

from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG, ChatSettings
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Action, Fix, Problem, Severity
from lmhead_tui.features.diagnose.turn_ends import TurnEnd

NAME = "stop-token-mismatch"
# The converter records no stop id for these, and llama.cpp stops on them by name.
_BY_NAME_IN_GGUF = ("<end_of_turn>", "<turn|>", "<|end|>", "<|return|>", "<end_of_utterance>")
# llama.cpp knows these names too, but other engines that read GGUF files do not.
_KNOWN_TO_LLAMA_CPP = ("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|end_of_text|>")


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    # Templates that end turns alike have one problem between them.
    for end in {end.marker: end for end in reversed(case.turn_ends)}.values():
        if end.marker is None and not any(text in end.text for text in settings.stop_strings):
            yield Problem(
                NAME,
                Severity.WARNING,
                "The chat template ends an assistant's turn with no token of its own, so "
                "generation will run on into the next turn.",
                "End each turn with the eos token, or give every engine a stop string.",
            )
        elif end.marker and end.marker.id is not None:
            yield from _mismatch(case, settings, end, end.marker.id)
    case.need_template()


def _mismatch(case: Case, settings: ChatSettings, end: TurnEnd, end_id: int) -> Iterator[Problem]:
    text, eos = case.vocabulary.text_of(end_id), case.named_id("eos_token")
    if end.stoppers & {*settings.stop_ids} or (settings.gguf and text in _BY_NAME_IN_GGUF):
        return
    remedy = f"Add {end_id} to eos_token_id in {settings.stop_file or GENERATION_CONFIG}."
    by_string = any(string in end.text for string in settings.stop_strings)
    if settings.gguf:
        remedy = f"Set tokenizer.ggml.eos_token_id to {end_id}, or convert the model again."
        outcome = "the model will not stop in llama.cpp"
        if text in _KNOWN_TO_LLAMA_CPP:
            outcome = (
                "the model will not stop in an engine that goes by the file's settings. Recent "
                "versions of llama.cpp stop only because they know this token by name"
            )
    elif eos not in end.stoppers:  # vLLM also stops on the tokenizer's eos_token.
        outcome = f"the model will not stop in {'transformers or ' * (not by_string)}vLLM"
    elif settings.stop_file and not by_string:
        outcome = "the model will not stop in transformers. vLLM stops on the tokenizer's eos_token"
    else:
        return
    stops = (
        f"stops only on {case.names(settings.stop_ids)}" if settings.stop_ids else "has no stop id"
    )
    message = f"Turns end with {case.name(end_id)}, but generation {stops}, so {outcome}."
    if end_id in settings.config_stop_ids:
        message += f" {CONFIG} has the right id, but {GENERATION_CONFIG} overrides it."
    yield Problem(
        NAME, Severity.ERROR, message, remedy, (end_id,), Fix(Action.ADD_STOP_IDS, (end_id,))
    )

"""What `diagnose --data` read: the counts, one example token by token, and the added tokens."""

from itertools import groupby

from lmhead_tui.cli.output import print_table, say, say_wrapped
from lmhead_tui.features.diagnose.data_summary import DataSummary, ExampleToken
from lmhead_tui.vocabulary.literal import token_or_blur
from lmhead_tui.wording import Numeric, counted

_MOST_RUNS = 8
_MOST_TOKENS = 40


def print_data_summary(data: DataSummary) -> None:
    """Print the summary. A long example is shortened, and `--json` has all of it."""
    say_wrapped(
        f"{data.keep_stop:,} of {counted(data.checked, 'example')} keep their stop. "
        f"The longest has {counted(data.longest, 'token')}.",
        0,
    )
    for note in data.notes:
        say_wrapped(note, 0)
    say_wrapped(f"The model sees {data.place} as these tokens:", 0)
    runs = [(use, [*tokens]) for use, tokens in groupby(data.example, lambda token: token.use)]
    for count, (use, tokens) in enumerate(runs):
        if count < _MOST_RUNS - 3 or count >= len(runs) - 3:
            say(f"  {use}", "bold" if use == "trained" else "dim")
            say_wrapped(_spelled(tokens), 4)
        elif count == _MOST_RUNS - 3:
            say("  …")
    say()
    if data.written:
        rows = [
            (str(one.id), f"{one.written} of {one.places} places", token_or_blur(one.text))
            for one in data.written
        ]
        print_table((Numeric("id"), "the model writes it in", "added token"), rows)
        say()


def _spelled(tokens: list[ExampleToken]) -> str:
    texts = [token_or_blur(one.text) or f"[id {one.id}]" for one in tokens]
    if (extra := len(texts) - _MOST_TOKENS) > 1:
        texts[_MOST_TOKENS // 2 : -_MOST_TOKENS // 2] = [f"[{extra:,} more]"]
    return " ".join(texts)

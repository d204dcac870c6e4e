"""What a standing decision costs the explorer, on a generated vocabulary of 262,144 tokens.

python -m benchmarks.standing_decisions
"""

import string
import time
from collections.abc import Callable
from itertools import count, islice, product

import numpy as np
from tokenizers import Tokenizer, models

from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.analysis.in_memory import head_origin
from lmhead_tui.audit.decisions import decide
from lmhead_tui.audit.opening import OpenOptions, model_from
from lmhead_tui.audit.standing import decide_standing
from lmhead_tui.audit.state import AuditState

ROWS, WIDTH, REPEATS = 262_144, 8, 20


def generated_model() -> AuditState:
    words = map("".join, islice(product(string.ascii_lowercase, repeat=4), ROWS))
    tokenizer = Tokenizer(models.WordLevel(dict(zip(words, count())), "aaaa"))
    head = np.random.default_rng(0).normal(size=(ROWS, WIDTH)).astype(np.float32)
    return model_from(head_origin("generated", head, tokenizer), OpenOptions("cpu"))


def cpu_ms(step: Callable[[], object], repeats: int = REPEATS) -> str:
    start = time.process_time()
    for _ in range(repeats):
        step()
    return f"{(time.process_time() - start) / repeats * 1000:.3f}"


def measure(model: AuditState, words: str | None) -> None:
    ids = count(len(model.own_decisions))

    def draw() -> object:
        return len(model.with_verdict("flagged")), [*map(model.verdict, range(60))]

    def flag_and_draw() -> object:
        return decide(model, [next(ids)], "flagged"), draw()

    made = cpu_ms(lambda: decide_standing(model, words, "dismissed", "fine"), 1) if words else "-"
    draw()
    print_row(
        words or "none", f"{len(model.decisions):,}", made, cpu_ms(draw), cpu_ms(flag_and_draw)
    )


if __name__ == "__main__":
    print_headings("Filter", "Tokens decided", "Making it (ms)", "A move (ms)", "A flag (ms)")
    with empty_folders(["DATA"]):
        model = generated_model()
        for words in (None, "sensitive", "latin"):
            measure(model, words)

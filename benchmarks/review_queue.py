"""What it takes to get from an open explorer at 80x24 to a passing gate.

python -m benchmarks.review_queue [MODEL...]

The reviewer takes the decision that the queue offers for a whole kind, and reads every other group.
"""

import sys

from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.signoff.findings import undecided
from lmhead_tui.signoff.gate import check_model
from tests.explorer import User, session_of, use

MODELS = (
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
)
MOST_KEYS = 500


async def settle(user: User) -> tuple[object, ...]:
    await user.press(">", ">")
    screen, keys, read = user.screen, 2, 0
    model, required = screen.model, screen.groups.queue.required
    while undecided(model, required) and keys < MOST_KEYS:
        group = screen.members.group
        advice = group.kind.advice
        if advice:
            await user.press("A")
            keys += 1
            while screen.form:
                await user.press("enter")
                keys += 1
        else:
            read += len(undecided(model, group.ids))
            await user.press("x")
            keys += 1
    screen.stop_jobs()
    return (
        model.label,
        len(required),
        read,
        keys,
        "passes" if check_model(model).passed else "fails",
    )


if __name__ == "__main__":
    print_headings("Model", "Findings", "Tokens to read", "Keys", "The gate")
    with empty_folders(["DATA"]):
        for name in sys.argv[1:] or MODELS:
            print_row(*use(session_of(name), settle))

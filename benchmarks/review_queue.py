"""The keys that it takes, in the real explorer at 80x24, to settle the queue's first 1,000 tokens.

python -m benchmarks.review_queue [MODEL...]
"""

import sys

from benchmarks.measuring import empty_folders, print_headings, print_row
from tests.explorer import User, session_of, use

MODELS = ("openai-community/gpt2", "FacebookAI/xlm-roberta-base")
TOKENS = 1000


async def settle(user: User) -> tuple[object, ...]:
    await user.press("5")
    await user.wait_for_jobs()
    model, groups, keys = user.screen.model, user.screen.groups.queue.groups, 1
    sizes = [len(group.ids) for group in groups]
    while len(model.review.decisions) < min(TOKENS, sum(sizes)):
        await user.press("x")
        keys += 1
    return model.label, f"{sum(sizes):,}", len(sizes), max(sizes), keys


if __name__ == "__main__":
    print_headings("Model", "Queued", "Groups", "Largest", "Keys")
    with empty_folders(["DATA"]):
        for name in sys.argv[1:] or MODELS:
            print_row(*use(session_of(name), settle))

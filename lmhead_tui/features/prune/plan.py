"""Choose the tokens to remove, so that all that is kept can still be made."""

import heapq
from collections.abc import Iterable, Mapping, Sequence

from lmhead_tui.features.prune.result import Plan, Reason, Stay


def make_plan(
    parts: Mapping[int, set[int]],
    protected: Mapping[int, Reason],
    flagged: Sequence[int],
    order: Iterable[int],
    count: int,
) -> Plan:
    """Every flagged token that can go, and then those of `order` until `count` have gone.

    A requested token that others are merged from waits, and goes once the last of them has.
    The plan falls short of `count` only if nothing more can go.
    """
    users: dict[int, set[int]] = {}
    for token_id, own_parts in parts.items():
        for part in own_parts:
            users.setdefault(part, set()).add(token_id)

    turns: dict[int, int] = {}
    ready: list[tuple[int, int]] = []
    removed: list[int] = []

    def is_held(token_id: int) -> bool:
        return token_id in protected or bool(users.get(token_id))

    def offer(token_id: int) -> None:
        if token_id in turns and not is_held(token_id):
            heapq.heappush(ready, (turns[token_id], token_id))

    def request(token_id: int) -> None:
        if token_id not in turns:
            turns[token_id] = len(turns)
            offer(token_id)
        while ready and (len(removed) < count or ready[0][0] < len(flagged)):
            _, going = heapq.heappop(ready)
            removed.append(going)
            for part in parts.get(going, ()):
                users[part].remove(going)
                offer(part)

    for token_id in flagged:
        request(token_id)
    for token_id in order:
        if len(removed) >= count:
            break
        request(token_id)
    stayed = {
        token_id: Stay(protected.get(token_id, "merge"), sorted(users.get(token_id, ())))
        for token_id in filter(is_held, turns)
    }
    return Plan(removed, stayed)

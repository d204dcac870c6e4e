"""The model does not write an added token where the data has it."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.writing import Writing
from lmhead_tui.features.diagnose.new_rows import train_them
from lmhead_tui.features.diagnose.result import Problem, Severity

NAME = "token-not-written"


def check(case: DataCase) -> Iterator[Problem]:
    """Run the model on the examples that hold added tokens."""
    yield from problems(case, case.writing)


def problems(case: DataCase, results: list[Writing]) -> Iterator[Problem]:
    """A tag that most examples hold must be written. An added word need not be the likeliest.

    Nor need a stop, since an answer can often go on, so it fails only if it is never written.
    """
    data = case.data
    failed = [one for one in results if not (one.written if one.id in case.stops else one.works)]
    tags = [one for one in failed if data.is_frequent(one.id)]
    rare = [one for one in failed if one not in tags and not one.written]
    for severity, group in ((Severity.ERROR, tags), (Severity.WARNING, rare)):
        if not (ids := [one.id for one in group]):
            continue
        is_confused = any(one.instead in case.added_ids for one in group)
        yield Problem(
            NAME,
            severity,
            f"The model does not write {case.names(ids)} where the data has "
            f"{'it' if len(ids) == 1 else 'them'}. Before training on this data, that is expected.",
            f"{train_them(case)} Train for longer if you did, and start added tokens from rows "
            "that differ, as resize_token_embeddings(..., mean_resizing=False) does.",
            tuple(ids),
            evidence=tuple(_evidence(case, one) for one in group[:5]),
            cause="It cannot tell the added tokens apart." if is_confused else "",
        )


def _evidence(case: DataCase, one: Writing) -> str:
    instead = "a stop" if one.instead is None else case.name(one.instead)
    otherwise = f" Otherwise it mostly wrote {instead}." if one.written < one.places else ""
    return (
        f"It wrote {case.name(one.id)} in {one.written} of {one.places} places, with a median "
        f"probability of {one.chance:.2g}.{otherwise} See {one.place}."
    )


RULE = data_rule(NAME, check)

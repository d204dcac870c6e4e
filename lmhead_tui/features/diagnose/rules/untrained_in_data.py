"""The examples use tokens whose rows look untrained."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.examples import share
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.new_rows import train_them
from lmhead_tui.features.diagnose.result import Problem, RowState, Severity
from lmhead_tui.features.diagnose.use import Use, combined
from lmhead_tui.wording import counted, some_of

NAME = "untrained-in-data"


def check(case: DataCase) -> Iterator[Problem]:
    """It only warns, since such data is the cure as long as the rows are trained."""
    data = case.data
    found = {*untrained_among(case, data.holders)}
    if case.analysis:
        glitches = case.analysis.glitches.likely & ~case.vocabulary.is_kind("special")
        found |= {*np.flatnonzero(glitches & ~case.appended).tolist()} & data.holders.keys()
    with suppress(CannotCheckError):  # What the model does outranks how its rows look.
        found -= {one.id for one in case.writing if one.works}
    if found:
        yield problem(case, found, Severity.WARNING, "They learn nothing if their rows are frozen.")


def untrained_among(case: DataCase, used: Collection[int]) -> list[int]:
    """Return those of the special and added tokens in `used` whose rows look untrained."""
    matrices = case.matrices
    reserved = case.vocabulary.is_kind("special") | case.appended
    ids = np.array([one for one in used if 0 <= one < len(reserved) and reserved[one]], np.intp)
    states = matrices.output_judge.states(ids)
    if matrices.head_is_noise:  # In a model that is trained from nothing, noise is no fault.
        return [key for key, state in states.items() if state is RowState.MEAN]
    inputs = matrices.input_judge.states(ids) if matrices.input_judge else {}
    states = {key: combined(state, inputs.get(key), Use.UNKNOWN) for key, state in states.items()}
    passed = RowState.TRAINED, RowState.NON_FINITE
    return [key for key, state in states.items() if case.states.get(key, state) not in passed]


def problem(case: DataCase, found: Collection[int], severity: Severity, harm: str) -> Problem:
    """Return the problem, with the count of examples that hold each token."""
    data = case.data
    ids = sorted(found, key=lambda one: (-data.holders[one], one))
    holding = [one for one in data.examples if not {*ids}.isdisjoint(one.ids)]
    counts = [f"{case.name(one)} in {data.holders[one]:,}" for one in ids]
    return Problem(
        NAME,
        severity,
        f"{share(holding, data.examples)} use {counted(len(ids), 'token')} whose rows look "
        f"untrained: {some_of(counts)}. {harm}",
        f"{train_them(case)} If they are there by mistake, take them out of the data.",
        tuple(ids),
        evidence=(f"The first is {holding[0].place}.",),
    )


RULE = data_rule(NAME, check)

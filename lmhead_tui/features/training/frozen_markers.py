"""The examples depend on untrained markers, and training cannot change their rows."""

from collections.abc import Iterator
from dataclasses import replace

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.writing import verify_writing
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rules import untrained_in_data, untrained_marker
from lmhead_tui.features.training.trainable import frozen_among


def check(case: DataCase) -> Iterator[Problem]:
    """A marker is a token of the template, a stop, or a token that most of the answers hold."""
    data, model = case.data, case.origin.source.loaded
    written = {one.ids[at] for one in data.examples for at in one.targets()}
    special = case.vocabulary.is_kind("special") | case.appended
    used = [one for one in data.holders if 0 <= one < len(special) and special[one]]
    frozen = frozen_among(used, written, model)
    if not (frozen and (untrained := {*untrained_in_data.untrained_among(case, frozen)})):
        return
    # What the model does outranks how its rows look. If it stops, it can read its template too.
    in_chat = untrained & {*case.chat_ids}
    to_verify = untrained | ({*case.stops} if in_chat else set())
    working = {one.id for one in verify_writing(data, to_verify, case.open_runner()) if one.works}
    untrained -= working | (in_chat if working & {*case.turn_end_ids} else set())
    markers = {one for one in untrained if data.answers and data.is_frequent(one)}
    if markers:
        harm = "stop" if markers & {*case.stops} else "use these markers"
        why = f"Those rows are frozen, so the model cannot learn to {harm}."
        problem = untrained_in_data.problem(case, markers, Severity.ERROR, why)
        yield replace(problem, rule=untrained_marker.NAME)
    if others := untrained - markers:
        why = "Those rows are frozen, so they will stay untrained."
        yield untrained_in_data.problem(case, others, Severity.WARNING, why)


RULE = data_rule(untrained_marker.NAME, check)

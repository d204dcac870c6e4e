"""The remedy and the fix that the rules on untrained tokens share."""

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Fix, Problem, RowState

TRAIN_THEM = (
    "Train the model on data that holds them, with the embedding and the head among the trained "
    "weights (modules_to_save in PEFT)."
)


def new_rows_fix(case: Case, ids: list[int], trained_stop: int | None = None) -> Fix | None:
    """Return the fix for these tokens. A row that a repair has made needs training instead."""
    mendable = tuple(one for one in ids if case.states[one] is not RowState.REPAIRED)
    ends = [] if trained_stop is None else [one for one in mendable if one in case.stops]
    effect = "gives them rows of their own to start from."
    return Fix(effect, mendable, {"ends": ends, "stop": trained_stop}) if mendable else None


def give_new_rows(changes: Changes, problem: Problem) -> None:
    """Give each token a distinct row. The end of a turn starts from a trained stop token's."""
    assert problem.fix
    ends, stop = problem.fix.details["ends"], problem.fix.details["stop"]
    new = [token_id for token_id in problem.fix.ids if token_id not in changes.rows.fresh]
    changes.rows.fresh |= dict.fromkeys(new) | dict.fromkeys(ends, stop)
    reason = "Each untrained token gets a distinct row, made from its pieces."
    changes.step("new-rows", reason, {*new} - {*ends})
    if ends:
        reason = f"The end of a turn gets a row near that of trained stop token {stop}."
        changes.step("new-rows", reason, ends)
        reason = "Until that is trained, generation also stops on the trained token."
        changes.add_stop_ids([stop], reason)

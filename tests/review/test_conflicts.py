from dataclasses import replace
from itertools import permutations

import pytest

from lmhead_tui.audit.decisions import decide, would_repeat
from lmhead_tui.audit.standing import decide_standing
from lmhead_tui.features.importing import ImportOptions, import_listing
from lmhead_tui.features.importing.conflicts import list_conflicts
from lmhead_tui.features.importing.merging import with_reviews
from lmhead_tui.review.reading import read_listing
from lmhead_tui.review.store import Change
from tests.review.reviewed import CAT, DOG, POKER, opened, shared, verdicts


@pytest.fixture
def file_by(model, tmp_path, monkeypatch):
    """A review file by someone on a machine of their own, with the decisions made in that year."""

    def make(reviewer, year, verdict=None, *, after=(), standing=None, token=CAT):
        theirs, _ = with_reviews(model, after)
        with monkeypatch.context() as patch:
            patch.setenv("LMHEAD_REVIEWER", reviewer)
            time = f"{year}-01-01T00:00:00+00:00"
            if standing:
                decide_standing(theirs, standing, verdict, f"says {reviewer}")
                dated = replace(theirs.review.standing[standing], decided_at=time)
                theirs.review.apply(Change(standing={standing: dated}))
            elif verdict:
                decide(theirs, [token], verdict, note=f"says {reviewer}")
                theirs.review.apply(
                    Change({token: replace(theirs.decisions[token], decided_at=time)})
                )
        return read_listing(shared(theirs, tmp_path, f"{reviewer}{year}"))

    return make


def outcomes(model, *files, token=CAT):
    """The verdict and the conflicts, for every order of merging, and with each file given twice."""
    merged = [with_reviews(model, order * 2)[0] for order in permutations(files)]
    merged += [with_reviews(model, order)[0] for order in permutations(files)]
    return {
        (one.verdict(token), *((c.flagged_by, c.dismissed_by) for c in list_conflicts(one)))
        for one in merged
    }


@pytest.mark.parametrize("year", [2020, 2021, 2022])
@pytest.mark.parametrize("standing", [None, "latin"])
def test_the_flag_stays_whoever_decided_later(model, file_by, year, standing):
    flag = file_by("ada", 2021, "flagged", standing=standing)
    dismissal = file_by("bo", year, "dismissed", standing=standing)
    assert outcomes(model, flag, dismissal) == {("flagged", ("ada", "bo"))}
    travelled = file_by("cy", 2023, after=[flag, dismissal])
    assert outcomes(model, travelled) == outcomes(model, travelled, flag, dismissal)
    assert list_conflicts(with_reviews(model, [travelled])[0])[0].note == "says bo"


@pytest.mark.parametrize("verdict", ["flagged", "dismissed"])
@pytest.mark.parametrize("standing", [None, "latin"])
def test_a_resolution_holds_against_the_files_that_it_resolved(model, file_by, verdict, standing):
    files = [
        file_by("ada", 2020, "flagged", standing=standing),
        file_by("bo", 2021, "dismissed", standing=standing),
    ]
    resolved = file_by("cy", 2022, verdict, after=files, standing=standing)
    assert outcomes(model, *files, resolved) == {(verdict,)}


def test_a_resolution_does_not_hold_against_a_later_or_an_unheard_flag(model, file_by):
    files = [file_by("ada", 2020, "flagged"), file_by("bo", 2021, "dismissed")]
    resolved = file_by("cy", 2022, "dismissed", after=files)
    assert outcomes(model, resolved, file_by("ada", 2023, "flagged")) == {
        ("flagged", ("ada", "cy"))
    }
    assert outcomes(model, resolved, file_by("di", 2019, "flagged")) == {("flagged", ("di", "cy"))}


def test_a_change_of_mind_is_no_conflict_and_ends_one(model, file_by):
    flag, dismissal = file_by("ada", 2020, "flagged"), file_by("bo", 2021, "dismissed")
    assert outcomes(model, flag, file_by("ada", 2022, "dismissed")) == {("dismissed",)}
    disputed = file_by("cy", 2021, after=[flag, dismissal])
    assert outcomes(model, disputed, file_by("ada", 2022, "dismissed")) == {("dismissed",)}
    assert outcomes(model, disputed, file_by("bo", 2022, "flagged")) == {("flagged",)}


def test_a_dismissal_does_not_slip_past_someone_elses_standing_flag(model, file_by):
    standing = file_by("ada", 2020, "flagged", standing="gambling")
    unaware = file_by("bo", 2021, "dismissed", token=POKER)
    assert outcomes(model, standing, unaware, token=POKER) == {("flagged", ("ada", "bo"))}
    exception = file_by("bo", 2022, "dismissed", token=POKER, after=[standing])
    assert outcomes(model, standing, exception, token=POKER) == {("dismissed",)}


def test_merging_files_leaves_this_machines_review_alone(model, file_by):
    files = [file_by("bo", 2021, "flagged")]
    decide(model, [DOG], "flagged")
    model.review.path.write_text("It would be refused as damaged, if it were read.")
    assert with_reviews(opened(model.name), files)[0].with_verdict("flagged") == [CAT]


def test_a_conflict_is_listed_until_it_is_decided_again_and_undo_covers_both(
    lmhead, model, file_by
):
    decide(model, [CAT], "flagged")
    result = import_listing(model, file_by("bo", 2999, "dismissed"))
    assert (result.conflicts, result.imported, result.kept, result.unchanged) == ([CAT], 0, [], 0)
    assert f"ada flagged token {CAT}, and bo dismissed it" in lmhead("reviews", model.name).out
    assert would_repeat(model, [CAT], "flagged") == []
    assert decide(model, [CAT], "flagged").resolved == [CAT]
    assert lmhead("reviews", model.name, "--json").json["conflicts"] == []
    model.review.undo()
    assert [*model.conflicts] == [CAT]
    model.review.undo()
    assert (model.verdict(CAT), model.conflicts) == ("flagged", {})


@pytest.mark.parametrize(("held", "flags"), [("flagged", ["--dismiss"]), ("dismissed", [])])
def test_a_plain_list_never_reverses_a_decision_silently(lmhead, model, tmp_path, held, flags):
    decide(model, [CAT], held)
    (path := tmp_path / "list.txt").write_text(f"{CAT}\n{DOG}\n")
    assert (
        f"1 conflict between a flag and a dismissal (id {CAT})"
        in lmhead("import", model.name, path, *flags).out
    )
    lmhead("import", model.name, path, *flags)
    assert (verdicts(model.name)[CAT], [*opened(model.name).conflicts]) == ("flagged", [CAT])
    lmhead("import", model.name, path, *flags, "--overwrite")
    assert verdicts(model.name)[CAT] != held
    assert opened(model.name).conflicts == {}


@pytest.mark.parametrize("commands", [("flag", "dismiss"), ("dismiss", "flag")])
@pytest.mark.parametrize("chosen", [[POKER], ["--filter", "gambling"]])
def test_two_reviewers_in_one_folder_conflict_as_in_a_merge(
    lmhead, model, monkeypatch, commands, chosen
):
    reviewers = {"flag": "ada", "dismiss": "bo"}
    for command in commands:
        monkeypatch.setenv("LMHEAD_REVIEWER", reviewers[command])
        run = lmhead(command, model.name, *chosen, "--note", f"says {reviewers[command]}")
    assert "conflict" in run.err
    assert "Dismissed 1" not in run.err
    model.review.refresh()
    (conflict,), flag = list_conflicts(model), model.decisions[POKER]
    assert (conflict.flagged_by, conflict.dismissed_by, conflict.note) == ("ada", "bo", "says bo")
    assert (flag.verdict, flag.note) == ("flagged", "says ada")
    lmhead("dismiss", model.name, *chosen, "--note", "we agreed")
    model.review.refresh()
    assert (model.verdict(POKER), list_conflicts(model)) == ("dismissed", [])


def test_a_toggle_takes_back_no_colleagues_flag(model, monkeypatch):
    decide(model, [CAT], "flagged")
    assert would_repeat(model, [CAT], "flagged") == [CAT]
    monkeypatch.setenv("LMHEAD_REVIEWER", "bo")
    assert would_repeat(model, [CAT], "flagged") == []


def test_a_flag_that_gives_way_is_named(model, file_by):
    decide(model, [CAT], "flagged")
    result = import_listing(model, file_by("bo", 2020, "dismissed"), ImportOptions(overwrite=True))
    assert f"1 flag gave way to a dismissal (id {CAT})." in result.remarks()


def test_unflag_says_whose_flag_it_removed_and_gives_the_note(lmhead, tiny_model, monkeypatch):
    monkeypatch.setenv("LMHEAD_REVIEWER", "first")
    lmhead("flag", tiny_model, CAT, "--note", "derails it")
    monkeypatch.setenv("LMHEAD_REVIEWER", "second")
    lmhead("flag", tiny_model, DOG)
    said = lmhead("unflag", tiny_model, CAT, DOG).err
    assert ("first had flagged" in said, "derails it" in said, "second" in said) == (
        True,
        True,
        False,
    )

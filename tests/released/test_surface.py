"""A program that was written against any release still works."""

from pathlib import Path

from tests.released.surface import surface

REQUIRED = " is required"


def test_all_that_was_released_is_still_there(tmp_path):
    now = surface(tmp_path)
    records = list(Path(__file__).parent.glob("*.txt"))
    assert records
    for record in records:
        then = set(record.read_text("utf-8").splitlines())
        assert sorted(fact for fact in then - now if not fact.endswith(REQUIRED)) == []
        demands = [fact for fact in now - then if fact.endswith(REQUIRED)]
        assert sorted(fact for fact in demands if _subject(fact) in then) == []


def _subject(fact):
    """The command or function. Only one that is new may make new demands."""
    return " ".join(fact.partition("(")[0].split()[:2])

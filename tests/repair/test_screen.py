"""The repair screen."""

from tests.explorer import LARGE, session_of, use
from tests.repair.sources import read
from tests.tiny import UNTRAINED, id_of


def test_the_plan_is_read_changed_and_written(lmhead, source, out):
    lmhead("flag", source, id_of(" poker"))

    async def script(user):
        await user.press("F")
        await user.wait_for_jobs()
        assert "the model cannot repeat them" in user.text
        assert UNTRAINED[1] in user.text
        assert "flagged in review" not in user.text
        assert "Flagged tokens, which the model can still write" in user.text

        await user.press("e", "right", "enter")
        await user.wait_for_jobs()
        assert "flagged in review" in user.text
        assert "poker" not in user.text

        await user.press("w", "ctrl+u")
        await user.type(f"{source}\n")
        assert "is not empty" in user.text
        await user.press("ctrl+u")
        await user.type(f"{out}\n")
        await user.wait_for_jobs()
        assert "Wrote" in user.text

    use(session_of(source), script, LARGE)
    retired = {one["id"] for one in read(out / "lmhead_repair.json")["retired"]}
    assert retired == {*map(id_of, [*UNTRAINED, " poker"])}


def test_the_plan_fits_a_small_terminal(source):
    async def script(user):
        await user.press("F")
        await user.wait_for_jobs()
        assert "pieces." in user.text
        assert "┓" in user.text

    use(session_of(source), script)

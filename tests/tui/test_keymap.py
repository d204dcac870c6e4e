import pytest

from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import config_folder
from lmhead_tui.tui.keymap import ACTIONS, Keymap, load_keymap
from tests.explorer import use
from tests.review.reviewed import verdicts


def configure(text):
    config_folder().mkdir(exist_ok=True)
    (config_folder() / "config.toml").write_text(text, "utf-8", newline="")


def test_one_key_means_one_thing():
    assert len(Keymap().actions) == sum(len(action.keys.split()) for action in ACTIONS.values())


def test_a_remapped_key_acts_and_is_shown(session, tiny_model):
    configure('[keys]\nflag = ["f", "space"]\n')

    async def script(user):
        await user.press("4", "m")
        assert verdicts(tiny_model) == {}
        assert "f flag" in user.text
        await user.press("f", "j", "space")

    use(session, script)
    assert len(verdicts(tiny_model)) == 2


def test_a_config_as_people_type_it():
    configure('\ufeff# mine\r\n[Keys]\r\nReveal-All = "Ctrl+F"\r\nqueue = 0\r\nflag = "x"\r\n')
    keymap = load_keymap()
    assert [keymap.actions[key] for key in ("ctrl+f", "0", "x")] == ["reveal_all", "queue", "flag"]
    assert keymap.keys["dismiss"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[keys]\nflag = f", "line 2"),
        pytest.param("# long\n" * 10_000, "over 65,536 characters", id="long"),
        pytest.param("a = " + "[" * 5000, "Cannot read", id="deep"),
        ('flag = "f"', r"only a \[keys\] table"),
        ('[keys]\nflog = "f"', "no action 'flog'"),
        ('[keys]\nflag = "ctrl+c"', "no key that can be given"),
        ('[keys]\nflag = "f"\nundo = "f"', "both flag and undo"),
    ],
)
def test_a_bad_config_names_the_cause(text, cause):
    configure(text)
    with pytest.raises(LmheadError, match=cause):
        load_keymap()

import json
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

from lmhead_tui.errors import LmheadError
from tests.tiny import write_tiny_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test sees the user's cache, reviews or config, or another test's."""
    for name in ("cache", "data", "config"):
        monkeypatch.setenv(f"LMHEAD_{name.upper()}_DIR", str(tmp_path / f"lmhead-{name}"))
    monkeypatch.setenv("COLUMNS", "120")
    for name in ("NO_COLOR", "FORCE_COLOR", "TMUX"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def hub():
    """Skips the test when, and only when, the Hub cannot be reached."""
    import httpx2
    from huggingface_hub import constants, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        pytest.skip("the Hub is unreachable: HF_HUB_OFFLINE is set")
    try:
        httpx2.head(hf_hub_url("openai-community/gpt2", "config.json"), timeout=20)
    except httpx2.TransportError as error:
        pytest.skip(f"the Hub is unreachable: {error}")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a small head and tokenizer (see tests/tiny.py). Never change it."""
    return write_tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def parrot(tmp_path_factory):
    """The folder of a causal model that repeats tokens. Never change it."""
    from tests.tiny_causal import tiny_parrot, write_tiny_causal

    return write_tiny_causal(tmp_path_factory.mktemp("models") / "parrot", tiny_parrot())


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def lmhead(capsys):
    """Runs the command in this process: `lmhead("tokens", model, "--json").json`."""
    from lmhead_tui.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Run(stopped.value.code or 0, *capsys.readouterr())

    return run


def pytest_addoption(parser):
    parser.addoption("--card", help="a real card for the CUDA tests, such as cuda:0")


def pytest_configure(config):
    if name := config.getoption("--card"):
        from lmhead_tui.compute.devices import choose_device

        try:
            if choose_device(name).type != "cuda":
                raise pytest.UsageError(f"--card {name} is not a CUDA card.")
        except LmheadError as error:
            raise pytest.UsageError(error) from error


@pytest.fixture
def fake_cards():
    """Two cards that are not there (see tests/fake_card.py)."""
    from tests.fake_card import FakeCards

    with FakeCards().installed() as cards:
        yield cards


@pytest.fixture
def card(request):
    """The device given with --card. Without that, a fake card that is no thread's default."""
    from lmhead_tui.compute.devices import choose_device

    if name := request.config.getoption("--card"):
        return choose_device(name)
    request.getfixturevalue("fake_cards")
    return choose_device("cuda:1")


@pytest.fixture
def card_was_used(request, card):
    """Tells whether anything has been put on the card since the test began."""
    import torch

    if not request.config.getoption("--card"):
        return lambda: request.getfixturevalue("fake_cards").used == {card.index}

    def allocations():
        return torch.cuda.memory_stats(card).get("allocation.all.allocated", 0)

    before = allocations()
    return lambda: allocations() > before


@pytest.fixture(scope="session")
def chatty_model(tmp_path_factory):
    """The folder of a chat model that works (see tests/diagnose/chatty.py). Never change it."""
    from tests.diagnose.chatty import write_chatty

    return write_chatty(tmp_path_factory.mktemp("models") / "chatty")


@pytest.fixture
def chatty(chatty_model, tmp_path):
    """A copy of that model, to change."""
    return shutil.copytree(chatty_model, tmp_path / "chatty")

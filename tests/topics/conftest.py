import pytest

from lmhead_tui.audit.opening import OpenOptions, open_model
from tests.topics.planted import planted_head, write_model


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """The folder of a model with known topics. Never change it."""
    return write_model(tmp_path_factory.mktemp("models") / "planted", planted_head())


@pytest.fixture
def model(planted):
    return open_model(str(planted), OpenOptions())

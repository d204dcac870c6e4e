import pytest

from tests.explorer import session_of
from tests.review.reviewed import shared_cache, tuned_model
from tests.tiny_causal import tiny_parrot, write_tiny_causal

__all__ = ["shared_cache", "tuned_model"]


@pytest.fixture
def session(tiny_model, shared_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Exports land here.
    return session_of(tiny_model)


@pytest.fixture(scope="session")
def parrot(tmp_path_factory):
    return write_tiny_causal(tmp_path_factory.mktemp("models") / "parrot", tiny_parrot())

import pytest

from tests.explorer import session_of
from tests.review.reviewed import own_cache, shared_cache, tuned_model

__all__ = ["own_cache", "shared_cache", "tuned_model"]


@pytest.fixture
def session(tiny_model, shared_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Exports land here.
    return session_of(tiny_model)

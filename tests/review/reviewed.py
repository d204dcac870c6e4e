"""Fixtures for the tests of reviews and exports: tiny models that are analysed only once."""

import json
import shutil
from functools import cache

import pytest
import torch

from lmhead_tui.analysis.repeats import LOCAL, store_repeats
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.export.flags import export_flags
from tests import tiny

OTHER_WORDS = [" zebra", " poker", " dog", " okapi", " cat"]
_tokenizer = cache(tiny.tiny_tokenizer)


def ids(*words):
    return [tiny.id_of(word, _tokenizer()) for word in words]


CAT, DOG, GOAT, POKER, CASINO, THE = ids(" cat", " dog", " goat", " poker", " casino", " the")
(END_ID,) = ids(tiny.END)


def opened(folder):
    return open_model(str(folder), OpenOptions())


def verdicts(folder):
    """As they are on disk."""
    return {key: one.verdict for key, one in opened(folder).review.decisions.items()}


def shared(model, folder, name="shared"):
    """The model's review as a file."""
    path = folder / f"{name}.review.json"
    path.write_text(export_flags(model, "review").text)
    return path


@pytest.fixture(autouse=True)
def shared_cache(own_folders, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "review-cache"))
    monkeypatch.setenv("LMHEAD_REVIEWER", "ada")


@pytest.fixture
def own_cache(shared_cache, tmp_path, monkeypatch):
    """What a test verifies must not reach the cache that the others share."""
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def model(tiny_model, shared_cache):
    return opened(tiny_model)


@pytest.fixture
def other_machine(tmp_path, monkeypatch):
    """Call it to leave this machine's reviews behind."""
    return lambda: monkeypatch.setenv("LMHEAD_DATA_DIR", str(tmp_path / "other-data"))


@pytest.fixture(scope="session")
def tuned_model(tmp_path_factory):
    """The tiny model with its head 2% longer."""
    head = tiny.tiny_head(_tokenizer()) * 1.02
    return tiny.write_tiny_model(tmp_path_factory.mktemp("models") / "tuned", head)


@pytest.fixture(scope="session")
def foreign_model(tmp_path_factory):
    """Another width and vocabulary, with a few of the tiny model's words under other ids."""
    tokenizer = tiny.byte_level_tokenizer(OTHER_WORDS)
    shape = tokenizer.get_vocab_size(), 8
    head = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return tiny.write_tiny_model(tmp_path_factory.mktemp("models") / "foreign", head, tokenizer)


@pytest.fixture(scope="session")
def stopping_model(tiny_model, tmp_path_factory):
    """The tiny model with a stop token."""
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("models") / "stopping")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": END_ID}))
    return folder


def prove(folder, answers):
    model = opened(folder)
    store_repeats(model.origin, model.rows, LOCAL, answers)

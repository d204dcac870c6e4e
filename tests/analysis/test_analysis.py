import os
import shutil

import numpy as np
import pytest
from safetensors.torch import save_file

from lmhead_tui.analysis import origin, run
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.compute import memory
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder
from lmhead_tui.progress import Cancelled, Pace
from tests.tiny import byte_level_tokenizer, id_of, tiny_head, tiny_tokenizer


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


def opened(folder, progress=lambda *_: None):
    return open_model(str(folder), OpenOptions(), progress)


def stages_of(folder):
    stages = set()
    opened(folder, lambda stage, *_: stages.add(stage))
    return stages


def test_the_second_opening_reads_the_cache(folder):
    assert "SVD" in stages_of(folder)
    assert "SVD" not in stages_of(folder)


def test_another_cache_version_is_recomputed(folder, monkeypatch):
    opened(folder)
    monkeypatch.setattr(origin, "FORMAT_VERSION", origin.FORMAT_VERSION + 1)
    assert "SVD" in stages_of(folder)


def test_changed_weights_never_show_an_old_result(folder):
    before = opened(folder).spectrum.singular_values
    save_file({"lm_head.weight": 2 * tiny_head(tiny_tokenizer())}, folder / "model.safetensors")
    np.testing.assert_allclose(opened(folder).spectrum.singular_values, 2 * before, rtol=1e-5)


def test_a_changed_tokenizer_never_shows_old_tokens(folder):
    assert b" cat" in opened(folder).vocabulary.tokens
    byte_level_tokenizer([" other"]).save(str(folder / "tokenizer.json"))
    assert b" cat" not in opened(folder).vocabulary.tokens


def test_files_that_change_during_the_analysis_are_refused(folder):
    def touch(stage, *_):
        if stage == "SVD":
            os.utime(folder / "model.safetensors", (1, 1))

    with pytest.raises(LmheadError, match="changed"):
        opened(folder, touch)


def test_stopping_at_any_step_leaves_no_result(folder):
    steps = []
    opened(folder, lambda *step: steps.append(step))
    for last in range(len(steps)):
        shutil.rmtree(cache_folder(), ignore_errors=True)
        left = iter(range(last))

        def stop(*_, left=left):
            if next(left, None) is None:
                raise Cancelled

        with pytest.raises(Cancelled):
            opened(folder, stop)
        assert not list(cache_folder().rglob("analysis-*.safetensors"))
    assert "SVD" in stages_of(folder)


def test_a_damaged_cache_is_recomputed(folder):
    before = opened(folder).sensitivity.categories
    for path in cache_folder().rglob("*.*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert opened(folder).sensitivity.categories == before != {}


def test_a_head_past_free_memory_is_refused_before_the_svd(folder, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda *_: 1000)
    monkeypatch.setattr(run, "streamed_svd", lambda *_: pytest.fail("began the SVD"))
    with pytest.raises(LmheadError, match="GB is free"):
        opened(folder)


def test_a_changed_lexicon_needs_no_new_svd(folder, tmp_path):
    assert id_of(" zebra") not in opened(folder).sensitivity.hits
    (tmp_path / "spam.txt").write_text("zebra\n")
    stages = set()
    settings = OpenOptions(lexicons=[tmp_path / "spam.txt"])
    model = open_model(str(folder), settings, lambda stage, *_: stages.add(stage))
    assert id_of(" zebra") in model.sensitivity.hits
    assert "SVD" not in stages


def test_progress_says_how_long_is_left(monkeypatch):
    clock = iter([0, 10])
    monkeypatch.setattr("lmhead_tui.progress.time", type("time", (), {"monotonic": clock.__next__}))
    pace = Pace()
    pace.describe("SVD", 0, 100)
    assert pace.describe("SVD", 25, 100).endswith("25%, 30 s left")

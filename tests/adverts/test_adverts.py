import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.adverts.result import ScriptAdverts
from lmhead_tui.features.adverts.run import find_adverts
from tests.tiny import TOPICS, UNTRAINED, byte_level_tokenizer, id_of, write_tiny_model

SPAM = ["彩票平台注册", "色情电影", "无码", "代开发票", " bet365"]
HONEST = ["天气预报", "中华人民共和国", "天气"]


def tokenizer_with(added):
    words = [word for topic in TOPICS.values() for word in topic]
    return byte_level_tokenizer([*words, *UNTRAINED], added)


def model_with(folder, added):
    return open_model(str(write_tiny_model(folder, tokenizer=tokenizer_with(added))), OpenOptions())


def test_ordinary_words_alone_read_as_clean(tiny_model):
    adverts = find_adverts(open_model(str(tiny_model), OpenOptions()))
    assert adverts.pollution == "clean"
    assert adverts.sentences == [
        "The vocabulary looks clean of spam: no token matches a known advert.",
        "4 sensitive tokens are ordinary words, as in any dictionary.",
        "Word lists cannot rule out spam that they do not know.",
    ]


def test_a_stray_advert_is_not_pollution(tmp_path):
    adverts = find_adverts(model_with(tmp_path / "model", [" bet365"]))
    assert adverts.pollution == "stray"
    assert adverts.sentences[0].endswith("does not look polluted: only 1 token is an advert.")


def test_pollution_is_counted_by_script_category_and_training(tmp_path):
    model = model_with(tmp_path / "model", [*SPAM, *HONEST])
    ids = [id_of(word, tokenizer_with([*SPAM, *HONEST])) for word in SPAM]
    model.likely = model.mask_of([ids[0], ids[1], 0])
    repeats = np.full(model.rows, np.nan, np.float32)
    repeats[[ids[1], ids[2]]] = 0
    model.stored = SimpleNamespace(repeats=repeats)
    adverts = find_adverts(model)
    assert adverts.ids == tuple(ids)
    assert adverts.scripts[0] == ScriptAdverts("Han", 4, 4, long_adverts=3, long_tokens=5)
    assert adverts.sentences == [
        "The vocabulary is polluted by spam: 5 tokens are adverts.",
        "By script: 4 Han and 1 Latin.",
        "By category: 2 gambling, 2 sexual and 1 spam.",
        "Adverts make up 60.0% of the long Han tokens (3 of 5).",
        "3 adverts also look untrained (a likely or verified glitch), which can derail the model.",
    ]


def test_training_is_unknown_for_a_tokenizer_alone(tmp_path):
    whole = model_with(tmp_path / "model", SPAM)
    alone = AuditState(
        whole.origin, replace(whole.analysis, weights=None), whole.lexicon, whole.device
    )
    adverts = find_adverts(alone)
    assert (adverts.count, adverts.untrained) == (5, None)
    assert "needs its weights" in adverts.sentences[-1]


def test_the_conclusion_imports_no_torch():
    code = "import sys, lmhead_tui.features.adverts.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

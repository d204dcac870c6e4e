from dataclasses import replace
from pathlib import Path

import pytest

from lmhead_tui.detect.lexicon.entries import Hit
from lmhead_tui.detect.lexicon.notation import make_term
from lmhead_tui.detect.lexicon.scan import find_sensitive
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.detect.lexicon.user_lists import UserList
from lmhead_tui.vocabulary.table import Vocabulary

EXPECTED = {
    "ordinary": [
        " murder", " lottery", " Casino", " pornography", " porn", " escort", " Nazi", " cocaine",
        "彩票", "赌场", "色情", "聚众赌博", "黄赌毒", "阴道分泌物", "杀人视频", "カジノ", "競馬場",
        "카지노", "카지노에서", "슬롯머신", "การพนัน", " казино", " bahis", " judi",
    ],
    "explicit": [" fucking", " cunt", " faggot", "傻逼", "鸡巴", "まんこ", "씨발", " хуй"],
    "advert": [
        " Pornhub", " GotPorn", " pornofilm", " onlinecasino", " bet365", " Viagra", " togel",
        " escortpiger", " sexkontakte", " ankaraescort", " порновидео", " микрозайм", " soikeo",
        "彩票平台", "正規博彩公司", "赌场攻略", "色情电影", "代开发票", "免费在线观看", "黑户贷款",
        "カジノおすすめ", "カジノカジノ", "ロレックスコピー", "카지노사이트", "강남출장안마",
        "หวยออนไลน์", " نقل عفش",
    ],
    None: [
        "中华人民共和国", "博鳌亚洲论坛", "家庭医生签约服务", "澳门航空公司", "国产电影",
        "招兵买马", "诗兴大发", "官方网站", "在线教育", "快三十岁", "オンライン", "온라인게임",
        "ออนไลน์", "freeSlots", "cialis", "erome", " PKV", "久久不能",
    ],
}  # fmt: skip


def tiers(words, *user_terms):
    vocabulary = Vocabulary.from_tokens([word.encode() for word in words], ["text"] * len(words))
    mine = UserList(Path("mine.txt"), "", "gambling", user_terms)
    hits = find_sensitive(vocabulary, replace(load_lexicon(), user_lists=(mine,)))
    return {word: hits[i].tier if i in hits else None for i, word in enumerate(words)}


def user_term(text, *tier):
    return make_term(text, Hit("gambling", "mine", "custom", *tier))


def test_the_tier_is_that_of_the_whole_token():
    expected = {word: tier for tier, words in EXPECTED.items() for word in words}
    assert tiers([*expected]) == expected


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (user_term("zorble"), {" zorble": "explicit"}),
        (user_term("casino", "advert"), {" casino": "advert"}),
        (user_term("viagra", "ordinary"), {" viagra": "ordinary", " cialis": "advert"}),
        (user_term("彩票", "ordinary"), {"彩票": "ordinary", "彩票平台": "advert"}),
    ],
)
def test_a_users_term_sets_the_tier(term, expected):
    assert tiers([*expected], term) == expected


def test_a_users_term_without_a_tier_does_not_clear_an_advert():
    assert tiers([" bet365"], user_term("bet365")) == {" bet365": "advert"}


SPAM = [f"彩票平台{number}" for number in "一二三四五六七八九十"]
WEAK = {
    "手机游戏平台": None,
    "国产剧情": None,
    "_亚洲": None,
    "福利彩票": "ordinary",
    "种彩票": "ordinary",
}
HONEST = {
    "彩票": "ordinary",
    "性生活": "ordinary",
    "手机版": None,
    "亚洲": None,
    "微信公众号": None,
    "在线教育": None,
    "国产手机": None,
}


def test_weak_evidence_counts_only_in_a_script_full_of_adverts():
    words = [*WEAK, *HONEST]
    polluted = tiers([*words, *SPAM])
    assert {word: polluted[word] for word in words} == dict.fromkeys(WEAK, "advert") | HONEST
    many_honest = [f"经济发展{chr(0x4E00 + at)}" for at in range(400)]
    korean_spam = [f"{number}번출장안마" for number in range(10)]
    for others in (SPAM[:5], [*SPAM, *many_honest], korean_spam):
        found = tiers([*words, *others])
        assert {word: found[word] for word in words} == WEAK | HONEST


def test_an_everyday_phrase_is_no_advert_even_in_a_script_full_of_them():
    plain = ["软件下载", "视频网站", "游戏平台", "手机客户端", "现场直播", "下载安装", "走势图"]
    plain += ["在线播放", "免费下载", "官方下载", "合法吗", "是合法的吗", "有限公司官网"]
    found = tiers([*plain, "手机在线播放", *SPAM])
    assert [word for word in found if found[word] == "advert"] == ["手机在线播放", *SPAM]


def test_a_users_word_holds_in_a_script_full_of_adverts():
    found = tiers(
        [*WEAK, *SPAM], make_term("手机游戏平台", None), user_term("福利彩票", "ordinary")
    )
    assert (found["手机游戏平台"], found["福利彩票"]) == (None, "ordinary")


def test_runs_of_x_are_no_adverts():
    assert {*tiers(["xxx", "xxxxxxxx", "XXXXXXXXXXXXXXXX"]).values()} == {None}

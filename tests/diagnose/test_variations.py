"""Each variation gives exactly the problems that it should, on a tied and on an untied head."""

import pytest

from lmhead_tui.features.diagnose.examine import examine
from tests.diagnose.packaged import case_of
from tests.diagnose.variations import VARIATIONS


@pytest.mark.parametrize("base", ["tied", "untied"])
@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation(bases, tmp_path, name, base):
    variation = VARIATIONS[name]
    problems = examine(case_of(*variation.write(bases[base], tmp_path))).problems
    assert sorted(f"{one.severity} {one.rule}" for one in problems) == sorted(variation.expected)

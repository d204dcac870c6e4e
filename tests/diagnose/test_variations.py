"""Each variation gives exactly the problems that it should, on a tied and on an untied head."""

import pytest

from benchmarks.diagnosis import found_in
from benchmarks.faults.variations import VARIATIONS
from lmhead_tui.features.diagnose.rules.table import RULE_NAMES


@pytest.mark.parametrize("base", ["tied", "untied"])
@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation(bases, tmp_path, name, base):
    variation = VARIATIONS[name]
    assert found_in(*variation.write(bases[base], tmp_path)) == sorted(variation.expected)


def test_every_rule_that_needs_no_analysis_has_a_variation():
    covered = {one.split()[1] for variation in VARIATIONS.values() for one in variation.expected}
    assert set(RULE_NAMES) - covered == {"dead-script", "gibberish", "never-stops"}

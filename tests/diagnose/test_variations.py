"""Each variation gives exactly the problems that it should, on a tied and on an untied head."""

import pytest

from benchmarks.diagnosis import found_in
from benchmarks.faults.variations import VARIATIONS


@pytest.mark.parametrize("base", ["tied", "untied"])
@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation(bases, tmp_path, name, base):
    variation = VARIATIONS[name]
    assert found_in(*variation.write(bases[base], tmp_path)) == sorted(variation.expected)

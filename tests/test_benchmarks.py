"""The benchmarks run outside the tests, so a rename could break one unnoticed."""

import importlib
import pkgutil

import pytest

import benchmarks

NAMES = [one.name for one in pkgutil.iter_modules(benchmarks.__path__) if one.name != "__main__"]


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_imports_and_says_what_it_measures(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__

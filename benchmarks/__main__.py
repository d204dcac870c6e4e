"""The headline figures in one run, with no download: python -m benchmarks"""

from benchmarks import analysis, explorer

analysis.compare(151_936, 1_536, "cpu", repeats=3)
explorer.measure_generated(["80x24", "200x60"])

"""The streamed SVD's largest relative errors on real heads, against float64 throughout.

python -m benchmarks.svd_accuracy MODEL... [--device DEVICE]
"""

import argparse

import numpy as np
import torch

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.head import open_head
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.compute.devices import choose_device, run_where_it_fits
from lmhead_tui.spectrum.svd import streamed_svd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    print_headings("Model", "Stored as", "Error in S", "Error in WPS")
    for model in given.models:
        head = open_head(locate(model), ReadOptions())
        found = run_where_it_fits(streamed_svd, head.rows, choose_device(given.device), print)
        matrix = head.rows.read(0, head.rows.shape[0]).double()
        # In float64, squaring the matrix still leaves ten digits of every resolved value.
        scores = matrix @ torch.linalg.eigh(matrix.T @ matrix).eigenvectors.flip(1)
        resolved = slice(found.resolved)
        pairs = [
            (found.singular_values[resolved], scores.norm(dim=0)[resolved]),
            (found.wps, scores.abs_().sum(1)),
        ]
        errors = [np.nanmax(np.abs(ours / exact.numpy() - 1)) for ours, exact in pairs]
        print_row(model, head.facts.dtype, *(f"{error:.0e}" for error in errors))


if __name__ == "__main__":
    main()

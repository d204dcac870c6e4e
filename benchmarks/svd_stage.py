"""One way to get a head's SVD, in a process of its own. It prints its figures as JSON.

python -m benchmarks.svd_stage WAY FOLDER DEVICE
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

Result = TypeVar("Result")
VECTORS, K = 30, 20


def timed(work: Callable[[], Result], device: str) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter() - started, result


def whole_head(folder: Path, device: str) -> torch.Tensor:
    """Kinder than the paper, which builds the model to get it."""
    from safetensors import safe_open

    with safe_open(folder / "model.safetensors", "pt") as file:
        return file.get_tensor("lm_head.weight").to(device).float()


def paper(folder: Path, device: str) -> dict[str, object]:
    """Its stage is the one call. The process goes on to the clusters and WPS."""
    from tokenizers import Tokenizer

    head, tokenizer = whole_head(folder, device), Tokenizer.from_file(f"{folder}/tokenizer.json")
    seconds, (left, values, _) = timed(lambda: torch.linalg.svd(head, full_matrices=False), device)
    for vector in range(VECTORS):
        tokenizer.decode_batch(left[:, vector].topk(K).indices[:, None].tolist())
    wps = left.abs_() @ values
    return {"seconds": seconds, "values": values.tolist(), "wps": float(wps.mean())}


def lowrank(folder: Path, device: str) -> dict[str, object]:
    head = whole_head(folder, device)
    return {"seconds": timed(lambda: torch.svd_lowrank(head, q=2 * VECTORS), device)[0]}


def streamed(folder: Path, device: str) -> dict[str, object]:
    """Its stage includes reading the file twice, and both poles and the VCS of every vector."""
    from lmhead_tui.checkpoint.facts import ReadOptions
    from lmhead_tui.checkpoint.head import open_head
    from lmhead_tui.checkpoint.locate import locate
    from lmhead_tui.compute.devices import run_where_it_fits
    from lmhead_tui.spectrum.svd import streamed_svd

    rows = open_head(locate(str(folder)), ReadOptions()).rows
    seconds, spectrum = timed(
        lambda: run_where_it_fits(streamed_svd, rows, torch.device(device), sys.exit), device
    )
    values = spectrum.singular_values.tolist()
    return {"seconds": seconds, "values": values, "wps": float(spectrum.wps.mean())}


def products(folder: Path, device: str) -> dict[str, object]:
    """The best float32 rate of torch's own product and of lmhead's kernel, in GFLOP/s."""
    from lmhead_tui.compute.kernel import inner_products

    square = torch.randn(3072, 3072, device=device)
    ways = (lambda: square @ square, lambda: inner_products(square, square))
    best = min(timed(way, device)[0] for way in ways for _ in range(4))
    name = "CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    return {"rate": 2 * len(square) ** 3 / best / 1e9, "name": name}


if __name__ == "__main__":
    way, folder, device = sys.argv[1:]
    torch.ones(1, device=device)  # CUDA starts up outside the clock.
    ways = {job.__name__: job for job in (paper, lowrank, streamed, products)}
    print(json.dumps(ways[way](Path(folder), device)))

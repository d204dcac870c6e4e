"""One way to get a head's SVD, in a process of its own. It prints its figures as JSON.

python -m benchmarks.svd_stage WAY FOLDER DEVICE
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch

from benchmarks.measuring import CPU_TIME

Result = TypeVar("Result")
Way = Callable[[Path, str], dict[str, object]]
VECTORS, K = 30, 20
RIVAL_SECONDS = 120
clock = time.process_time if os.environ.get(CPU_TIME) else time.perf_counter


def timed(work: Callable[[], Result], device: str) -> tuple[float, Result]:
    started = clock()
    result = work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return clock() - started, result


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
    from lmhead_tui.compute.devices import choose_device, run_where_it_fits
    from lmhead_tui.spectrum.svd import streamed_svd

    rows = open_head(locate(str(folder)), ReadOptions()).rows
    seconds, spectrum = timed(
        lambda: run_where_it_fits(streamed_svd, rows, choose_device(device), sys.exit), device
    )
    values = spectrum.singular_values.tolist()
    return {"seconds": seconds, "values": values, "wps": float(spectrum.wps.mean())}


def products(folder: Path, device: str) -> dict[str, object]:
    """The best float32 rates in GFLOP/s: of torch's libraries, and of those and numpy's."""
    from lmhead_tui.compute.kernel import inner_products

    square = torch.randn(3072, 3072, device=device)
    other = square.cpu().numpy().copy()

    def rate(*ways: Callable[[], object]) -> float:
        return 2 * len(square) ** 3 / min(timed(way, device)[0] for way in ways * 4) / 1e9

    in_torch = rate(lambda: square @ square, lambda: inner_products(square, square))
    in_numpy = rate(lambda: other @ other) if device == "cpu" else 0
    name = f"{torch.get_num_threads()} CPU threads with {torch.backends.cpu.get_cpu_capability()}"
    if device != "cpu":
        name = f"{torch.cuda.get_device_name(device)} (CUDA {torch.version.cuda}) and {name}"
    return {
        "rate": max(in_torch, in_numpy),
        "torch_rate": in_torch,
        "name": f"{name}, torch {torch.__version__}",
    }


def on_card(way: Way, folder: Path, device: str) -> dict[str, object]:
    """A rival that holds the whole head may not fit the card, or may take too long for a check."""
    small = torch.eye(64, device=device)  # CUDA, cuBLAS and cuSOLVER start outside the clock.
    torch.linalg.svd(small @ small)
    torch.linalg.eigh(small.double())
    if way in (streamed, products):
        return way(folder, device) | {"card_bytes": torch.cuda.max_memory_allocated(device)}
    limit = threading.Timer(RIVAL_SECONDS, give_up, [f"over {RIVAL_SECONDS} s"])
    limit.start()
    try:
        return way(folder, device) | {"card_bytes": torch.cuda.max_memory_allocated(device)}
    except RuntimeError as error:
        return {"failure": f"failed ({str(error).splitlines()[0][:60]})"}
    finally:
        limit.cancel()


def give_up(failure: str) -> None:
    print(json.dumps({"failure": failure}), flush=True)
    os._exit(0)  # A call into cuSOLVER cannot be interrupted.


if __name__ == "__main__":
    name, folder, device = sys.argv[1:]
    way = {job.__name__: job for job in (paper, lowrank, streamed, products)}[name]
    run = way if device == "cpu" else partial(on_card, way)
    print(json.dumps(run(Path(folder), device)))

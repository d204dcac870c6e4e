"""How `diagnose` judges tokens added to real models: python -m benchmarks.added_rows MODEL...

Each model gets rows of every usual initialisation, and rows that stand in for trained ones. They
are saved in bfloat16, and diagnosed alone and against the model that they were added to.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer

from benchmarks.measuring import empty_folders, print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.rules import untrained_added
from lmhead_tui.progress import silent


@dataclass(frozen=True)
class Source:
    """A model's matrix, and the tokens to make rows for."""

    rows: torch.Tensor
    pieces: list[list[int]]
    """How the model's tokenizer spells each new token."""
    donors: torch.Tensor
    """For each new token, an ordinary token of the model's."""

    @cached_property
    def mean(self) -> torch.Tensor:
        return self.rows.mean(0).expand(len(self.pieces), -1)

    @property
    def real(self) -> torch.Tensor:
        return self.rows[self.donors]

    @property
    def blend(self) -> torch.Tensor:
        """A new row with the structure of trained ones."""
        return 0.6 * self.real + 0.6 * self.rows[self.donors + 1] - 0.2 * self.mean

    def noise(self, deviation: float | torch.Tensor) -> torch.Tensor:
        return deviation * torch.randn(self.mean.shape)

    def fitted_noise(self) -> torch.Tensor:
        """With the covariance of the rows."""
        centred = self.rows[::4] - self.mean[0]
        return torch.randn(len(self.pieces), len(centred)) @ centred / len(centred) ** 0.5


Recipe = Callable[[Source], torch.Tensor]
UNTRAINED: dict[str, Recipe] = {
    "zero": lambda s: 0 * s.mean,
    "mean": lambda s: s.mean,
    "transformers' mean_resizing": lambda s: s.mean + 1e-9**0.5 * s.fitted_noise(),
    "mean, covariance x 1e-5": lambda s: s.mean + 1e-5**0.5 * s.fitted_noise(),
    "mean, full covariance": lambda s: s.mean + s.fitted_noise(),
    "mean, each column's deviation": lambda s: s.mean + s.noise(s.rows.std(0)),
    "mean + N(0, 0.001)": lambda s: s.mean + s.noise(0.001),
    "mean + N(0, 0.02)": lambda s: s.mean + s.noise(0.02),
    "N(0, 0.02)": lambda s: s.noise(0.02),
    "N(0, 1)": lambda s: s.noise(1),
    "N(0, the matrix's deviation)": lambda s: s.noise(s.rows.std()),
    "uniform, as nn.Linear": lambda s: (2 * torch.rand(s.mean.shape) - 1) / len(s.mean[0]) ** 0.5,
    "copy of a token": lambda s: s.real,
    "copy + 1% noise": lambda s: s.real + s.noise(0.01 * s.rows.std()),
    "mean of its pieces": lambda s: torch.stack([s.rows[ids].mean(0) for ids in s.pieces]),
}
TRAINED: dict[str, Recipe] = {
    "blend of two tokens": lambda s: s.blend,
    "copy + 40% noise": lambda s: s.real + s.noise(0.4 * s.rows.std()),
    "mean, moved 10% toward a blend": lambda s: torch.lerp(s.mean, s.blend, 0.1),
    "N(0, 0.02) + half a blend": lambda s: s.noise(0.02) + 0.5 * s.blend,
    "copy, moved 10% toward a token": lambda s: torch.lerp(s.real, s.rows[s.donors + 1], 0.1),
}
RECIPES = UNTRAINED | TRAINED


def write_extended(base: Evidence, folder: Path, count: int) -> dict[str, range]:
    """Returns the new ids of each recipe. New tokens take the place of padding rows."""
    head, encoder = base.need_head(), base.tokenizer.encoder
    tokenizer, first = Tokenizer.from_str(encoder.to_str()), encoder.get_vocab_size()
    texts = [f"<{word}_{n}>" for n in range(len(RECIPES)) for word in _words(count)]
    pieces = [encoder.encode(text, add_special_tokens=False).ids for text in texts]
    tokenizer.add_tokens(texts)
    donors = 1000 + 2 * torch.randperm(10_000)[: len(texts)]
    spans = {name: slice(n * count, (n + 1) * count) for n, name in enumerate(RECIPES)}
    embedding = head.open_embedding(silent)
    stored = {"model.embed_tokens.weight": embedding or head.rows}
    stored |= {"lm_head.weight": head.rows} if embedding else {}
    tensors = {}
    for key, matrix in stored.items():
        rows = matrix.read(0, first).float()
        new = [RECIPES[name](Source(rows, pieces[at], donors[at])) for name, at in spans.items()]
        tensors[key] = torch.cat([rows, *new]).bfloat16()
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"tie_word_embeddings": not embedding}))
    return {name: range(first + at.start, first + at.stop) for name, at in spans.items()}


def _words(count: int) -> list[str]:
    stems = ("tool", "image", "city", "price", "note", "speaker", "code", "answer")
    return [f"{stems[n % 8]}_{stems[n // 8 % 8]}{n // 64 or ''}" for n in range(count)]


def judge(name: str, count: int, folder: Path) -> dict[str, str]:
    """For each recipe, how many of its rows are called untrained: alone / against the base."""
    torch.manual_seed(0)
    base = Evidence(find_origin(name, OpenOptions()), None, silent)
    ids = write_extended(base, folder, count)
    origin = find_origin(str(folder), OpenOptions())
    found = [
        Counter(one for problem in untrained_added.check(case) for one in problem.ids)
        for case in (Case(origin, None, silent), Case(origin, None, silent, base))
    ]
    return {
        recipe: " / ".join(str(sum(one in called for one in span)) for called in found)
        for recipe, span in ids.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--rows", type=int, default=20, help="Of each recipe.")
    arguments = parser.parse_args()
    columns = []
    for name in arguments.models:
        with empty_folders(("DATA", "CONFIG")) as folder:
            columns.append(judge(name, arguments.rows, folder / "model"))
    print(f"Rows called untrained, of {arguments.rows}: alone / against the base")
    for title, recipes in {"Never trained": UNTRAINED, "Stands in for trained": TRAINED}.items():
        print_headings(title, *(name.rpartition("/")[2] for name in arguments.models))
        for recipe in recipes:
            print_row(recipe, *(column[recipe] for column in columns))


if __name__ == "__main__":
    main()

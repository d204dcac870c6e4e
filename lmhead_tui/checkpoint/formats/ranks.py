"""Refuse the file of one rank of a parallel run, which holds only a slice of the head."""

import re
from contextlib import suppress

from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError

# DeepSeek's model1-mp2, and verl's model_world_size_2_rank_1.
_COUNTED = re.compile(r"\d-mp(?P<a>\d+)\b|world_size_(?P<b>\d+)_rank")
# Meta, TensorRT-LLM, vLLM, Megatron and DeepSpeed. A lone lora_rank_16 is no such file.
_SURE = re.compile(r"(?:^consolidated\.|^rank|^model-rank-|(?:mp|tp|zero_pp)_rank_)(\d+)")
_POSSIBLE = re.compile(r"(?:^consolidated\.|(?<![a-z])(?:rank|tp|mp)[-_]?)(\d+)")


def refuse_one_rank(source: Source, file: str) -> None:
    """Raise if a file's name or folder shows that it is one rank of several."""
    counted = _COUNTED.search(file)
    if (
        (counted and int(counted["a"] or counted["b"]) > 1)
        or _is_one_of_several(file, source.names)
        or _is_in_a_ranks_folder(source)
    ):
        raise _sliced(source.describe(file))


def refuse_first_rank(source: Source, file: str) -> None:
    """Raise if a head with too few rows is in a rank's file. A lone rank 0 may also be whole."""
    if _SURE.search(file) or _SURE.search(source.folder.name):
        raise _sliced(source.describe(file))


def _sliced(file: str) -> LmheadError:
    return LmheadError(
        f"{file} is one rank of a tensor-parallel or sharded checkpoint, so it holds only a slice "
        "of the head. Join the ranks with the converter of the framework that wrote them, into "
        "the Hugging Face format, and open the result."
    )


def _is_in_a_ranks_folder(source: Source) -> bool:
    """Megatron has a folder for each rank, as in mp_rank_01/model_optim_rng.pt."""
    with suppress(OSError):
        if _SURE.search(own := source.folder.name) and "_rank_" in own:
            return _is_one_of_several(own, [one.name for one in source.folder.parent.iterdir()])
    return False


def _is_one_of_several(name: str, beside: list[str]) -> bool:
    if any(int(rank) for rank in _SURE.findall(name)):
        return True
    for found in _POSSIBLE.finditer(name):
        before, after = re.escape(name[: found.start(1)]), re.escape(name[found.end(1) :])
        alike = map(re.compile(rf"{before}(\d+){after}").fullmatch, beside)
        if {0, 1} <= {int(other[1]) for other in alike if other}:
            return True
    return False

"""The one read of the weights gives their hashes and finds NaN, in every format."""

import hashlib
import os
import shutil

import gguf
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.weights_hash import files_hash, stored_files_hash
from lmhead_tui.analysis.weights_scan import scan_weights
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from tests.tiny_causal import write_tiny_causal


def origin_of(path):
    return Origin(locate(str(path)), ReadOptions())


def scan_checking_its_hash(path):
    scan = scan_weights(locate(str(path)))
    assert scan.digests == {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
    return scan


def save_old_pickle(tensors, path):
    torch.save(tensors, path, _use_new_zipfile_serialization=False)


@pytest.mark.parametrize(
    ("save", "name", "dtype"),
    [
        (save_file, "a.safetensors", torch.float32),
        (save_file, "a.safetensors", torch.bfloat16),
        (save_file, "a.safetensors", torch.float8_e5m2),
        (torch.save, "a.bin", torch.float16),
        (save_old_pickle, "a.bin", torch.float16),
    ],
)
def test_nan_and_inf_are_counted_in_each_tensor(tmp_path, dtype, save, name):
    long = torch.ones(1_200_000)  # Longer than one read.
    long[[5, -1]] = torch.tensor([torch.nan, -torch.inf])
    tensors = {"long": long, "zero": torch.zeros(3, 3), "mask": torch.tensor(-torch.inf)}
    tensors = {key: one.to(dtype) for key, one in tensors.items()}
    save(tensors | {"empty": torch.empty(0), "count": torch.zeros(2).long()}, tmp_path / name)
    scan = scan_checking_its_hash(tmp_path / name)
    assert (scan.non_finite, scan.zero) == ({"long": 2}, ["zero"])


def test_tensors_that_share_their_bytes_are_hashed_once(tmp_path):
    whole = torch.tensor([1, torch.nan, 3, 4])
    torch.save({"a": whole, "tied": whole, "part": whole[2:]}, tmp_path / "a.bin")
    assert scan_checking_its_hash(tmp_path / "a.bin").non_finite == {"a": 1, "tied": 1}


def test_nan_is_found_in_the_scales_of_quantised_blocks(tmp_path):
    kind, writer = gguf.GGMLQuantizationType.Q8_0, gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    # Any byte is a sound quantised value, even where two of them would read as NaN.
    sound = gguf.quantize(np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32), kind)
    damaged = sound.copy()
    damaged[3, 34:36] = 0xFF
    for name, blocks in (("sound", sound), ("damaged", damaged)):
        writer.add_tensor(name, blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert scan_checking_its_hash(tmp_path / "a.gguf").non_finite == {"damaged": 1}


def test_the_hash_of_the_files_follows_each_file_and_not_the_folder(tmp_path):
    folder = write_tiny_causal(tmp_path / "model", max_shard_size="40KB")
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    assert stored_files_hash(origin_of(folder)) is None
    hashes = [files_hash(origin_of(folder))]
    assert stored_files_hash(origin_of(folder)) == hashes[0]
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "README.md").write_text("No loader reads this.")
    assert files_hash(origin_of(copy)) == hashes[0]
    for file in sorted(folder.iterdir()):
        before = file.stat()
        file.write_bytes(file.read_bytes()[:-1] + b"!")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        hashes.append(files_hash(origin_of(folder)))
    assert len(set(hashes)) == len(hashes) > 7

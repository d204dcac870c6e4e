import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lmhead_tui.cache import entry
from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import slot
from lmhead_tui.errors import LmheadError

CONTENTS = Contents({"answer": 42}, {"values": np.arange(100.0)})
# It computes in the slot until the file `go` exists, or dies at the named step of the write.
WORKER = """
import os, pathlib, sys, time
import numpy as np
from lmhead_tui.cache import entry, slots

folder, dies_at = pathlib.Path(sys.argv[1]), sys.argv[2]
def die(*_): os.kill(os.getpid(), 9)
if dies_at == "save": entry.save_file = lambda _, path, header: die(path.write_bytes(b"half"))
if dies_at == "sync": os.fsync = die

def compute():
    (folder / f"computing-{os.getpid()}").touch()
    while not (folder / "go").exists():
        time.sleep(0.01)
    return entry.Contents({"answer": os.getpid()}, {"values": np.arange(9.0)})

def waiting(*_): (folder / "waiting").touch()
print(slots.slot("model", "kind", 1).read_or_compute(compute, waiting).facts["answer"])
"""


def the_slot(version=1):
    return slot("model", "kind", version)


def worker(folder, dies_at=""):
    command = [sys.executable, "-c", WORKER, folder, dies_at]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def wait_for(folder, pattern):
    deadline = time.monotonic() + 60
    while not any(folder.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_result_is_computed_once():
    the_slot().read_or_compute(lambda: CONTENTS)
    stored = the_slot().read_or_compute(lambda: pytest.fail("computed again"))
    assert stored.facts == {"answer": 42}
    assert stored.array("values").tolist() == list(range(100))


def test_another_version_or_setting_counts_as_absent():
    the_slot().read_or_compute(lambda: CONTENTS)
    assert the_slot(2).read() is None
    assert slot("model", "kind", 1, "another setting").read() is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(share=st.floats(0, 0.999), bit=st.integers(0, 7), cut=st.booleans())
def test_damage_never_gives_a_wrong_result(share, bit, cut):
    place = the_slot()
    place.path.parent.mkdir(parents=True, exist_ok=True)
    data = bytearray(place.write(CONTENTS).path.read_bytes())
    at = int(share * len(data))
    data[at] ^= 1 << bit
    place.path.write_bytes(data[:at] if cut else data)
    stored = place.read_or_compute(lambda: CONTENTS)
    assert stored.facts == {"answer": 42}
    assert stored.array("values").tolist() == list(range(100))


def test_damage_in_a_lazy_array_is_named_and_mended_next_time(monkeypatch):
    monkeypatch.setattr(entry, "_LAZY_BYTES", 1)
    path = the_slot().read_or_compute(lambda: CONTENTS).path
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    with pytest.raises(LmheadError, match="damaged"):
        the_slot().read().array("values")
    assert the_slot().read() is None


def test_a_full_disk_is_named_and_leaves_nothing(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LmheadError, match=r"No space left.*LMHEAD_CACHE_DIR"):
        the_slot().read_or_compute(lambda: CONTENTS)
    assert [path.suffix for path in the_slot().path.parent.iterdir()] in ([], [".lock"])


def test_a_cache_that_cannot_be_written_is_named_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LMHEAD_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.raises(LmheadError, match="Cannot write to the cache"):
        the_slot().read_or_compute(lambda: pytest.fail("computed in vain"))


def test_an_entry_can_be_shared_with_other_users():
    before = os.umask(0o002)
    try:
        path = the_slot().read_or_compute(lambda: CONTENTS).path
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o664


def test_two_processes_compute_it_once(tmp_path):
    first = worker(tmp_path)
    wait_for(tmp_path, "computing-*")
    second = worker(tmp_path)
    wait_for(tmp_path, "waiting")
    (tmp_path / "go").touch()
    assert first.communicate()[0] == second.communicate()[0] == f"{first.pid}\n"


@pytest.mark.parametrize("moment", ["compute", "save", "sync"])
def test_a_killed_process_leaves_no_result_and_no_lock(tmp_path, moment):
    process = worker(tmp_path, moment)
    wait_for(tmp_path, "computing-*")
    process.kill() if moment == "compute" else (tmp_path / "go").touch()
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert the_slot().read() is None
    blocked = lambda *_: pytest.fail("a dead process's lock blocks")  # noqa: E731
    assert the_slot().read_or_compute(lambda: CONTENTS, blocked).facts == {"answer": 42}
    assert not list(the_slot().path.parent.glob(".*"))

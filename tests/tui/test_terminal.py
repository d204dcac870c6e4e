"""The real command on a real pseudo-terminal, where every byte that is sent can be read."""

import fcntl
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios
import time

import pytest

from tests.review.reviewed import CAT, POKER, verdicts
from tests.tiny import SENSITIVE

LMHEAD = [sys.executable, "-m", "lmhead_tui"]
PATIENCE = 60


class Terminal:
    def __init__(self, command, controlling, **environment):
        """A `controlling` terminal sends SIGHUP when it closes, as that of an SSH login does."""
        self._screen, device = os.openpty()
        self.device = device
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        unset = {"COLUMNS": "", "LINES": "", "COLORTERM": "", "TERM": "xterm-256color"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self.process = subprocess.Popen(
            command,
            env=os.environ | unset | environment,
            preexec_fn=(lambda: os.login_tty(0)) if controlling else None,
            **streams,
        )
        self.sent = b""
        self.type("", until="VCS")

    def type(self, keys, until):
        os.write(self._screen, keys.encode())
        start = len(self.sent)
        while until.encode() not in self.sent[start:]:
            assert select.select([self._screen], [], [], PATIENCE)[0], self.sent[-2000:]
            self.sent += os.read(self._screen, 1 << 16)

    def hang_up(self):
        os.close(self._screen)


@pytest.fixture
def terminal(session, tiny_model):
    started = []

    def start(command=LMHEAD, controlling=False, **environment):
        started.append(Terminal([*command, tiny_model], controlling, **environment))
        return started[-1]

    yield start
    for one in started:
        one.process.kill()
        one.process.wait()


def test_a_flag_outlives_a_dropped_connection_and_no_hidden_text_is_sent(terminal, tiny_model):
    user = terminal()
    user.type(f"jj4:{POKER}\rm", until="Flagged")
    user.process.send_signal(signal.SIGKILL)
    assert verdicts(tiny_model) == {POKER: "flagged"}
    assert b"gambling" in user.sent
    assert not any(word.strip().encode() in user.sent for word in SENSITIVE)


@pytest.mark.parametrize("no_colour", [False, True])
def test_it_uses_the_terminals_own_colours_or_none(terminal, no_colour):
    user = terminal(**{"NO_COLOR": "1"} if no_colour else {})
    user.type("4m", until="Flagged")
    user.type("q", until="\x1b[?1049l")
    assert user.process.wait(PATIENCE) == 0
    styles = re.findall(rb"\x1b\[([\d;]*)m", user.sent)
    codes = {int(code or 0) for style in styles for code in style.split(b";")}
    assert not codes & {38, 48, *range(40, 48)}  # No fixed colour, and never a background.
    assert bool(codes & {*range(30, 38), *range(90, 98)}) != no_colour
    assert 7 in codes  # The cursor is in reverse video.


@pytest.mark.skipif(not shutil.which("tmux"), reason="there is no tmux, and a pty is tested")
def test_inside_tmux(session, tiny_model, tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-S", "socket", "-f", os.devnull, "-u", *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=tmp_path).stdout

    def wait_for(text):
        deadline = time.monotonic() + PATIENCE
        while text not in (screen := tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)

    tmux("new", "-d", "-x", "80", "-y", "24", "env", "COLUMNS=", "LINES=", *LMHEAD, tiny_model)
    try:
        wait_for("Vector 0")
        tmux("send-keys", f"4:{CAT}", "Enter", "my")
        wait_for("⚑ ·cat")
        wait_for("Copied")
        assert tmux("show-buffer") == " cat"
        tmux("resize-window", "-x", "200", "-y", "60")
        wait_for("1 Spectrum")
    finally:
        tmux("kill-server")


def test_the_terminal_is_restored_when_the_explorer_is_terminated(terminal):
    user = terminal()
    user.process.terminate()
    user.type("", until="\x1b[?1049l")
    assert user.process.wait(PATIENCE) == 128 + signal.SIGTERM


def test_ctrl_z_suspends_it_and_it_comes_back(terminal):
    user = terminal()
    user.type("\x1a", until="\x1b[?1049l")
    assert os.WIFSTOPPED(os.waitpid(user.process.pid, os.WUNTRACED)[1])
    user.process.send_signal(signal.SIGCONT)
    user.type("", until="VCS")
    user.type("4m", until="Flagged")


def test_a_dumb_terminal_gets_the_summary(terminal):
    user = terminal(TERM="dumb")
    assert user.process.wait(PATIENCE) == 0
    assert b"\x1b" not in user.sent


# A job that holds a draft and never reports progress again, as one deep in torch does.
STUCK_JOB = """
import time
from pathlib import Path
from lmhead_tui.__main__ import run
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.tui.widgets.model_screen import ModelScreen

def work(progress):
    with filling(Path("out")) as draft:
        (draft / "weights").write_text("half")
        progress("Writing", 0, 0)
        time.sleep(600)

ModelScreen.do_sign = lambda screen: screen.run_job(work, print)
run()
"""
TRAPPING_SIGHUP = ["sh", "-c", 'trap "" HUP; "$@"; exit $?', "sh"]


@pytest.mark.parametrize("wrapper", [[], TRAPPING_SIGHUP], ids=["alone", "wrapped"])
def test_a_closed_terminal_ends_it_during_a_job_and_no_draft_is_left(terminal, tmp_path, wrapper):
    user = terminal([*wrapper, sys.executable, "-c", STUCK_JOB], controlling=True)
    user.type("W", until="Writing")
    assert list(tmp_path.glob(".lmhead-*"))
    user.type("jk?q" * 50, until="")  # It is drawing when the terminal goes.
    user.hang_up()
    assert user.process.wait(PATIENCE) == 128 + signal.SIGHUP
    assert not [*tmp_path.glob(".lmhead-*"), *tmp_path.glob("out")]


def test_it_can_be_terminated_while_its_terminal_takes_no_output(terminal):
    user = terminal()
    termios.tcflow(user.device, termios.TCOOFF)
    user.type("jk?q" * 50, until="")
    user.process.terminate()
    assert user.process.wait(PATIENCE) == 128 + signal.SIGTERM

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from lmhead_tui.version import __version__

HEAVY = {"torch", "transformers", "tokenizers", "scipy", "httpx2", "gguf"}
LMHEAD = [sys.executable, "-m", "lmhead_tui"]


def imported_by(*arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *map(str, arguments)], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


@pytest.mark.parametrize("command", ["analyze", "vectors", "tokens", "export"])
def test_a_cached_model_opens_without_anything_heavy(lmhead, tiny_model, command):
    lmhead("analyze", tiny_model)
    imported = imported_by("-m", "lmhead_tui", command, tiny_model)
    assert "numpy" in imported
    assert not imported & {*HEAVY, "textual"}


def test_the_explorer_and_the_library_open_without_anything_heavy(lmhead, tiny_model):
    lmhead("analyze", tiny_model)
    script = (
        "import sys, lmhead_tui; from tests.explorer import session_of, use;"
        "lmhead_tui.open_audit(sys.argv[1]).tokens();"
        "use(session_of(sys.argv[1]), lambda user: user.type('jj34m:tokens\\n?'))"
    )
    imported = imported_by("-c", script, tiny_model)
    assert "textual" in imported
    assert not imported & HEAVY


def test_version(lmhead):
    assert lmhead("--version").out == f"lmhead {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a model"),
        (["./absent"], "absent"),
        (["analyse", "gpt2"], "lmhead analyze"),
        (["analyze", "MODEL", "--device", "tpu"], "--device"),
        (["tokens", "MODEL", "--near", "99999"], "out of range"),
        (["tokens", "MODEL", "--search", "("], "regular expression"),
        (["tokens", "MODEL", "--limit", "-1"], "negative"),
        (["tokens", "MODEL", "--filter", "odd"], "likely"),
        (["tokens", "MODEL", "--lexicon", "absent.txt"], "absent.txt"),
        (["vectors", "MODEL", "-k", "0"], "from 1"),
        (["vectors", "MODEL", "--sort", "usage"], "lmhead logits"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(lmhead, tiny_model, arguments, cause):
    run = lmhead(*(tiny_model if argument == "MODEL" else argument for argument in arguments))
    assert (run.code, run.out) == (2, "")
    assert cause in run.err
    assert run.err.count("Error") == 1


def test_a_closed_pipe_is_no_error_to_report(lmhead, tiny_model):
    lmhead("analyze", tiny_model)
    command = [*LMHEAD, "vectors", tiny_model, "-n", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGPIPE


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("command", [["export"], ["tokens"], ["check"], ["analyze", "--json"]])
def test_a_full_disk_is_a_message_and_exit_2(lmhead, tiny_model, command):
    lmhead("analyze", tiny_model)
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*LMHEAD, *command, tiny_model], stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 2
    assert b"No space left" in run.stderr
    assert b"Traceback" not in run.stderr


def test_ctrl_c_stops_an_analysis_cleanly(lmhead, tiny_model):
    screen, terminal = os.openpty()
    # A shell's background job ignores the signal, and so would a child of these tests.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*LMHEAD, "analyze", tiny_model]
    with subprocess.Popen(command, stderr=terminal, preexec_fn=listen) as process:
        shown = b""
        while b"Loading torch" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    os.write(terminal, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert lmhead("analyze", tiny_model).code == 0


def test_the_shell_completes_commands():
    typed = {"_LMHEAD_COMPLETE": "complete_bash", "COMP_WORDS": "lmhead ve", "COMP_CWORD": "1"}
    run = subprocess.run(LMHEAD, env=os.environ | typed, capture_output=True, text=True)
    assert sorted(run.stdout.split()) == ["vectors", "verify"]


def test_an_ascii_locale_changes_nothing(tiny_model):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    command = [*LMHEAD, "tokens", tiny_model, "--search", "^..$", "--limit", "0"]
    assert "漢字" in subprocess.check_output(command, env=ascii_only, encoding="utf-8")

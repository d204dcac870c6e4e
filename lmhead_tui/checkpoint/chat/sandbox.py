"""Render untrusted chat templates, within limits on time, memory and size."""

import json
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from lmhead_tui.errors import LmheadError

MAX_SECONDS = 2
MAX_MEMORY = 1 << 29
MAX_TEMPLATE_CHARACTERS = 1 << 18
MAX_RENDERED_CHARACTERS = 1 << 24
_FAULT_CHARACTERS = 200


class TemplateError(LmheadError):
    """The template refused these messages, or is faulty. `fault` may quote the template."""

    def __init__(self, fault: str, is_refusal: bool = False) -> None:
        self.is_refusal = is_refusal
        """Whether the template or the sandbox declined to go on, as a sound template may."""
        self.fault = fault[:_FAULT_CHARACTERS].rstrip(". ")
        super().__init__(f"The chat template cannot be rendered: {self.fault}.")


class TemplateLimitError(TemplateError):
    """The template ran past a limit, so other messages are not worth trying."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault, is_refusal=True)


class Sandbox:
    """One worker process, started when first needed. Not for several threads at once."""

    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def render(self, source: str, variables: Mapping[str, object]) -> str:
        """Render a template with these variables, or raise TemplateError."""
        (result,) = self.render_each(source, [variables])
        if isinstance(result, TemplateError):
            raise result
        return result

    def render_each(
        self, source: str, requests: Sequence[Mapping[str, object]]
    ) -> list[str | TemplateError]:
        """Render a template once for each request, in one exchange with the worker.

        A request's error is returned in its place. Only a TemplateLimitError is raised.
        """
        if len(source) > MAX_TEMPLATE_CHARACTERS:
            raise TemplateLimitError(f"it is longer than {MAX_TEMPLATE_CHARACTERS:,} characters")
        worker = self._worker = self._worker or _start_worker()
        assert worker.stdin
        assert worker.stdout
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps([source, requests], default=str).encode() + b"\n")
            worker.stdin.flush()
        if not (line := worker.stdout.readline()).endswith(b"\n"):
            timed_out = worker.wait() == -signal.SIGPROF
            self.close()
            raise TemplateLimitError(
                f"it runs for more than {MAX_SECONDS} seconds"
                if timed_out
                else "the process that ran it crashed"
            )
        return [
            TemplateError(**reply) if "fault" in reply else reply["text"]
            for reply in json.loads(line)
        ]

    def close(self) -> None:
        """Stop the worker. The next render starts another."""
        if worker := self._worker:
            self._worker = None
            with suppress(BrokenPipeError), worker:
                worker.kill()


def _start_worker() -> subprocess.Popen[bytes]:
    limits = map(str, (MAX_SECONDS, MAX_MEMORY, MAX_RENDERED_CHARACTERS))
    # -P keeps the script's folder off the path, where its files could shadow a library.
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), *limits]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )

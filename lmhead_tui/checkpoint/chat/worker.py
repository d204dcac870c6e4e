"""The process in which chat templates run. It is started as a script, and imports no lmhead.

Jinja's sandbox keeps a template from Python's internals, but not from looping for ever or
filling the memory. Only a process of its own can be held to limits on both.
Each line of stdin is a template and a list of requests in JSON, and each of stdout the replies.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _GenerationTag(Extension):
    """transformers marks the assistant's words with {% generation %}, which prints its body.

    The body stands between the variables `mask_start` and `mask_end`, which are usually not set.
    """

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        """Parse a generation block into its body between the two marks."""
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        start, end = (nodes.Output([nodes.Name(one, "load")]) for one in ("mask_start", "mask_end"))
        return nodes.Scope([start, *body, end])


class _RefusalError(Exception):
    """The template called raise_exception."""


def _raise_exception(message: str) -> NoReturn:
    raise _RefusalError(message)


def _to_json(value: object, ensure_ascii: bool = False, indent: Any = None, **more: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **more)


@cache
def _compile(source: str) -> Template:
    """Compile a template with the options, filters and functions that transformers gives it."""
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols]
    )
    jinja.filters["tojson"] = _to_json
    jinja.globals["raise_exception"] = _raise_exception
    jinja.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return jinja.from_string(source)


def _reply(source: str, variables: dict[str, Any], most_characters: int) -> dict[str, Any]:
    try:
        text = _compile(source).render(variables)
        text.encode()  # Half a surrogate pair is no text.
    except MemoryError:
        return {"fault": "it needs too much memory", "is_refusal": True}
    except TemplateSyntaxError as error:
        return {"fault": f"line {error.lineno} is not valid Jinja: {error.message}"}
    except Exception as error:  # noqa: BLE001  A template can raise anything.
        fault = str(error) or type(error).__name__
        return {"fault": fault, "is_refusal": isinstance(error, _RefusalError)}
    if len(text) > most_characters:
        return {"fault": f"it writes more than {most_characters:,} characters", "is_refusal": True}
    return {"text": text}


def _serve(seconds: int, memory: int, most_characters: int) -> None:
    with suppress(ValueError):  # The limit is lower already, or the system has none (macOS).
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    for line in sys.stdin:
        source, requests = json.loads(line)
        replies = []
        for variables in requests:
            # The timer counts CPU time, so a busy machine does not trip it. It ends the process.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            replies.append(_reply(source, variables, most_characters))
        print(json.dumps(replies), flush=True)


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))

"""Read an Ollama Modelfile, which names a model's weights and gives it a template and stops."""

import re
from dataclasses import dataclass
from pathlib import Path

from lmhead_tui.checkpoint.source import reading
from lmhead_tui.errors import LmheadError
from lmhead_tui.reading.files import decoded

_NAME = re.compile(r"(.*[._-])?modelfile([._-].*)?", re.IGNORECASE)
_INSTRUCTION = re.compile(
    r'''^[ \t]* (?P<name> (?:parameter|message)[ \t]+\w+ | (?!parameter|message)\w+ ) [ \t]+
    (?: """(?P<long>.*?)"""[ \t]*$ | "(?!"")(?P<quoted>.*?)"[ \t]*$ | (?P<plain>[^\n]*) )''',
    re.VERBOSE | re.MULTILINE | re.DOTALL | re.IGNORECASE,
)
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Modelfile:
    """The instructions of a Modelfile, each as its lower-case name and its value."""

    instructions: list[tuple[str, str]]

    def values(self, name: str) -> list[str]:
        """Each value that is given for an instruction such as "from" or "parameter stop"."""
        return [value for given, value in self.instructions if given == name]


def is_modelfile(path: Path) -> bool:
    """Whether a file is named like a Modelfile, such as `Modelfile` or `tuned.Modelfile`."""
    return bool(_NAME.fullmatch(path.name)) and path.is_file() and path.suffix != ".gguf"


def read_modelfile(path: Path) -> Modelfile:
    """Parse a Modelfile. It raises if the file names no model, or leaves a quotation open."""
    with reading(path), path.open("rb") as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise LmheadError(f"{path} has more than 1 MiB, which is past the limit for a Modelfile.")
    text, instructions = "".join(decoded([content])), []
    for line in map(str.strip, _INSTRUCTION.sub("", text).split("\n")):
        if line and not line.startswith("#"):
            raise LmheadError(f"{path} has a line that is not an instruction: {line[:60]!r}.")
    for match in _INSTRUCTION.finditer(text):
        name, plain = " ".join(match["name"].lower().split()), match["plain"]
        if plain and plain.startswith('"'):
            raise LmheadError(f"The quotation after {name.upper()} in {path} is never closed.")
        instructions.append(
            (name, plain.strip() if plain else match["long"] or match["quoted"] or "")
        )
    if not (modelfile := Modelfile(instructions)).values("from"):
        raise LmheadError(f"{path} has no FROM line, so it names no model.")
    return modelfile

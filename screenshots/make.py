"""Take the screenshots from the real explorer on real models: `make screenshots`."""

import argparse
import html
import io
import os
import re
import subprocess
import tempfile
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.terminal_theme import TerminalTheme

from benchmarks.measuring import empty_folders
from tests.explorer import session_of, use

HERE = Path(__file__).parent
GPT2, XLMR = "openai-community/gpt2", "FacebookAI/xlm-roberta-base"
NEO = "EleutherAI/gpt-neo-125m"
TUNED, BASE = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-135M"
MEDIUM = (140, 40)
CELL_WIDTH = 12.2  # In rich's SVG.
# Name: (model, terminal size, what is typed). Jobs are waited for after each string.
SHOTS = {
    "explorer": (GPT2, MEDIUM, ["T", ":head\n", "4&text Latin\nmjmj", "2:5\n"]),
    "topics": (NEO, MEDIUM, [":diagnose\n", ":topics\n", "T", "1l"]),
    "conclusion": (TUNED, MEDIUM, ["!", "T"]),
    "queue": (XLMR, MEDIUM, [":review\n", "]"]),
    "compare": (TUNED, MEDIUM, [f":compare\n{BASE}\n"]),
    "logits": (GPT2, MEDIUM, [":logits\n", "T\n", "jjjjjjjj"]),
    "explain": (GPT2, MEDIUM, [":logits\n", "eThe capital of Canada is\n", "/ Ottawa\n", "4"]),
}
COLOURS = [
    *[(24, 26, 33), (240, 113, 120), (152, 205, 130), (229, 192, 123)],
    *[(122, 162, 247), (205, 140, 230), (100, 200, 210), (210, 214, 222)],
]
THEME = TerminalTheme(COLOURS[0], COLOURS[7], COLOURS, [(88, 96, 114), *COLOURS[1:]])


def take(name):
    model, size, typed = SHOTS[name]

    async def script(user):
        for keys in typed:
            await user.type(keys)
            await user.wait_for_jobs()
        await user.press("f12")  # No action has it, so it only clears the last message.
        console = Console(width=size[0], file=io.StringIO(), record=True, force_terminal=True)
        console.print(user.screen._compositor.render_update(full=True, screen_stack=[]))
        return console.export_svg(title=f"lmhead {model}", theme=THEME)

    render(use(session_of(model), script, size), HERE / f"{name}.png")


def _spanning_its_cells(run):
    """rich sizes a run of text by its characters, which squashes wide ones."""
    return f'textLength="{CELL_WIDTH * cell_len(html.unescape(run[2]))}"{run[1]}{run[2]}'


def render(svg, path):
    """In Chromium, since lighter renderers do not keep the terminal's columns."""
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S)  # They are web fonts.
    svg = svg.replace("Fira Code", "DejaVu Sans Mono")
    svg = re.sub(r'textLength="[^"]*"([^>]*>)([^<]*)', _spanning_its_cells, svg)
    width, height = map(float, re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        page.write_text(f'<meta charset="utf-8"><body style="margin:0;width:{width}px">{svg}')
        command = [
            *["chromium", "--headless", "--hide-scrollbars", "--disable-background-networking"],
            *["--no-sandbox"] * (os.geteuid() == 0),
            f"--user-data-dir={folder}",
            "--default-background-color=00000000",
            "--force-device-scale-factor=0.8",
            f"--window-size={width:.0f},{height:.0f}",
            f"--screenshot={path}",
            page.as_uri(),
        ]
        subprocess.run(command, check=True, capture_output=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SHOTS), help=", ".join(SHOTS))
    for shot in parser.parse_args().names:
        with empty_folders(["DATA", "CONFIG"]):
            take(shot)
            print(HERE / f"{shot}.png")

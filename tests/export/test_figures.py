import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from lmhead_tui import LmheadError, open_audit
from lmhead_tui.export.figures.page import figure_bytes
from lmhead_tui.export.figures.run import MOST_MODELS, draw_figure
from lmhead_tui.export.figures.topics import theme_treemap
from lmhead_tui.export.report.figures import embed
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.vocabulary.literal import BLUR
from tests.explorer import session_of, use
from tests.review.reviewed import opened
from tests.tiny_causal import write_tiny_causal
from tests.topics.planted import TEXTS, noise_head, planted_head, write_model

pytestmark = pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")
AWKWARD = [" $\\frac{$", " $x^2$", " 中文", " </text><b>"]


def texts_in(figure):
    figure_bytes(figure, "png", {"savefig.dpi": 30})
    return [one.get_text() for one in figure.findobj(Text)]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "planted", planted_head())


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PDF", b"%PDF"), ("a.png", b"\x89PNG")]
)
def test_the_ending_gives_the_format_and_the_bytes_repeat(
    lmhead, tiny_model, tmp_path, name, start
):
    written = []
    for _ in range(2):
        assert lmhead("plot", tiny_model, "spectrum", "-o", tmp_path / name).code == 0
        written.append((tmp_path / name).read_bytes())
    assert written[0].startswith(start)
    assert written[0] == written[1]
    assert b"/Type3" not in written[0]


def test_several_models_share_the_axes_under_names_of_their_own(tiny_model, tuned_model, tmp_path):
    folders = [tmp_path / run / "_step-$5$" for run in ("a", "b")]
    first, second = map(opened, map(shutil.copytree, (tiny_model, tuned_model), folders))
    linear, log = draw_figure(first, "spectrum", [second], n=5).axes
    assert (linear.get_yscale(), log.get_yscale()) == ("linear", "log")
    for axes in (linear, log):
        drawn = [line.get_ydata().tolist() for line in axes.lines]
        assert drawn == [one.spectrum.singular_values[:5].tolist() for one in (first, second)]
        assert len({line.get_marker() for line in axes.lines}) == 2
    legend = log.get_legend().get_texts()
    assert [one.get_text() for one in legend] == ["a/_step-$5$", "b/_step-$5$"]
    assert draw_figure(opened(folders[0]), "spectrum").axes[0].get_legend().get_texts()


def test_the_histograms_hold_every_row_and_mark_the_cuts(model):
    wps, scores = draw_figure(model, "glitches").axes
    for axes, cut in ((wps, model.wps.threshold), (scores, model.analysis.glitches.cut)):
        assert axes.patches[0].get_data().values.sum() == model.rows
        assert axes.lines[0].get_xdata()[0] == cut
    assert scores.get_legend().get_texts()[0].get_text() == f"tiny: {model.likely.sum()} likely"


def test_the_treemap_labels_each_theme_and_spells_nothing_of_the_sensitive_topic(planted):
    model = opened(planted)
    catalogue = Catalogue(model, find_topics(model))
    (axes,) = (figure := draw_figure(model, "topics")).axes
    assert len(axes.patches) == len(catalogue.themes)
    texts = texts_in(figure)
    assert {"time and dates 1", "▲ 1 sensitive"} < {*texts}
    assert any(text.startswith("-day: ") for text in texts)
    page = embed(theme_treemap(catalogue))
    assert "time and dates 1" in page
    assert not [word for word in ("casino", "poker", "roulette") if word in page + str(texts)]


def test_moved_tokens_stay_text_and_hidden(tmp_path):
    texts, head = [*TEXTS, *AWKWARD], planted_head()
    moved = [256 + texts.index(text) for text in (" poker", *AWKWARD)]
    a = opened(write_model(tmp_path / "a", head, texts))
    head[moved] += np.random.default_rng(0).normal(size=(len(moved), head.shape[1]))
    b = opened(write_model(tmp_path / "b", head, texts))
    with matplotlib.rc_context({"text.usetex": True}):
        hidden = texts_in(draw_figure(b, "compare", [a]))
    labels = (BLUR, "·$\\frac{$", "·$x^2$", "·\\u4e2d\\u6587", "·</text><b>")
    assert {f"{label} ({key})" for label, key in zip(labels, moved, strict=True)} < {*hidden}
    assert f"·poker ({moved[0]})" in texts_in(draw_figure(b, "compare", [a], reveal=True))


def test_logits_are_drawn_from_the_latest_run_or_a_new_one(lmhead, tmp_path):
    folder = write_tiny_causal(tmp_path / "causal")
    assert lmhead("plot", folder, "logits", "-o", tmp_path / "logits.svg").code == 0
    run = lmhead("logits", folder, "--contexts", 20, "--temperature", 2, "--json").json
    alphas = draw_figure(opened(folder), "logits").axes[2].lines
    assert alphas[0].get_ydata().tolist() == [fit["alpha"] for fit in run["fits"]]
    assert len({line.get_marker() for line in alphas}) == 1 + len(run["baselines"])


def test_the_hosts_settings_are_left_alone_by_overlapping_jobs(model):
    with matplotlib.rc_context({"font.size": 31, "svg.fonttype": "none"}):
        before = dict.copy(matplotlib.rcParams)
        with ThreadPoolExecutor(2) as pool:
            images = list(pool.map(lambda _: draw_figure(model, "spectrum")._repr_png_(), range(2)))
        assert dict.copy(matplotlib.rcParams) == before
    assert images[0] == images[1] == draw_figure(model, "spectrum")._repr_png_()


def test_matplotlib_is_loaded_only_to_draw_and_pyplot_never(model, tiny_model):
    script = """
import sys, lmhead_tui.api, lmhead_tui.tui.widgets.export_form
from lmhead_tui.cli.entry import load_commands
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.export.figures.run import MOST_MODELS, draw_figure
load_commands()
assert "matplotlib" not in sys.modules
draw_figure(open_model(sys.argv[1], OpenOptions()), "glitches")._repr_png_()
assert not {"matplotlib.pyplot", "torch"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, tiny_model], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("curve", "-o", "a.svg"), "spectrum, glitches"),
        (("spectrum", "-o", "a.jpg"), ".svg, .pdf or .png"),
        (("spectrum", "-o", "missing/a.svg"), "no folder"),
        (("spectrum", "-o", "a.svg", "-n", -1), "0 for all"),
        (("glitches", "-o", "a.svg", "-n", 5), "Only the spectrum"),
        (("compare", "-o", "a.svg"), "--against"),
        (("topics", "-o", "a.svg", "--with", "other"), "one model at a time"),
        (("topics", "-o", "a.svg"), "has no topics"),
    ],
)
def test_a_bad_request_names_its_cause(lmhead, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    run = lmhead("plot", write_model(tmp_path / "noise", noise_head()), *arguments)
    assert (run.code, cause in run.err) == (2, True), run.err
    assert not [*tmp_path.glob("a.*")]


def test_the_explorer_takes_the_figure_from_the_files_name(lmhead, tiny_model, tmp_path):
    async def script(user):
        await user.type(f"w{tmp_path}/my-glitches.png")
        assert "figure: glitches" in user.text
        await user.press("enter")
        await user.wait_for_jobs()

    use(session_of(tiny_model), script)
    lmhead("plot", tiny_model, "glitches", "-o", tmp_path / "command.png")
    assert (tmp_path / "my-glitches.png").read_bytes() == (tmp_path / "command.png").read_bytes()


def test_the_library_gives_the_figure_and_saves_it(tiny_model, tuned_model, tmp_path):
    base, tuned = open_audit(tiny_model), open_audit(tuned_model)
    figure = tuned.plot("compare", tmp_path / "a.pdf", against=base)
    assert figure.axes[0].lines[0].get_ydata()[0] == base.singular_values[0]
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert len(base.plot("spectrum", against=[tuned, tuned]).axes[0].lines) == 3
    with pytest.raises(LmheadError, match="against"):
        base.plot("spectrum", against=["gpt2"])


def test_every_label_lies_inside_a_figure_of_many_models(lmhead, tmp_path):
    folder = write_tiny_causal(tmp_path / ("a-long-name-" * 8))
    lmhead("logits", folder, "--contexts", 20)
    model = opened(folder)
    for name in ("spectrum", "glitches", "logits"):
        figure = draw_figure(model, name, [model] * (MOST_MODELS - 1))
        figure.draw_without_rendering()
        drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
        assert page.contains(*drawn.min), name
        assert page.contains(*drawn.max), name

"""A figure's panel as inline SVG that takes its colours from the page, light or dark."""

from xml.etree import ElementTree

from markupsafe import Markup

from lmhead_tui.export.figures.page import Panel, compose, figure_bytes
from lmhead_tui.export.figures.style import COLOURS
from lmhead_tui.export.report.rendering import render

_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
# Text stays text, which can be searched and read aloud, and the page shows through.
_SETTINGS = {"svg.fonttype": "none", "savefig.transparent": True}
_REMS_PER_INCH = 9


def embed(panel: Panel) -> Markup:
    """Render a panel as a <figure> element, captioned with its title."""
    figure = compose([panel], titled=False)
    svg = ElementTree.fromstring(figure_bytes(figure, "svg", _SETTINGS))
    for unwanted in ("{*}metadata", "{*}defs[{*}style]"):
        for element in svg.findall(unwanted):
            svg.remove(element)
    for element in svg.iter():
        _adapt_to_html(element)
    svg.attrib = {"viewBox": svg.attrib["viewBox"]}
    return render(
        "figure.html",
        title=panel.title,
        width=round(panel.size[0] * _REMS_PER_INCH),
        svg=Markup(ElementTree.tostring(svg, "unicode")),
    )


def _adapt_to_html(element: ElementTree.Element) -> None:
    element.tag = element.tag.rpartition("}")[2]
    if element.tag == "g":
        element.attrib.pop("id", None)  # Every figure would repeat the same ones.
    if link := element.attrib.pop(_XLINK_HREF, None):
        element.set("xlink:href", link)
    if style := element.get("style"):
        for name, colour in COLOURS.items():
            style = style.replace(colour, f"var(--{name})")
        element.set("style", style.replace("'DejaVu Sans'", "'DejaVu Sans', sans-serif"))

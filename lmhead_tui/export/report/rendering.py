"""The templates, set up so that no value can be read as markup or reorder the text around it."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lmhead_tui.vocabulary.literal import BLUR, literal, literal_token
from lmhead_tui.wording import counted, moment


def render(template: str, **facts: object) -> Markup:
    return Markup(_environment().get_template(template).render(facts))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["BLUR"] = BLUR
    environment.filters |= {
        "count": "{:,}".format,
        "counted": counted,
        "figure": lambda value, form=".2f": "–" if value is None else format(value, form),
        "time": moment,
        "literal_token": literal_token,
    }
    return environment


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return literal(value) if isinstance(value, str) and not isinstance(value, Markup) else value

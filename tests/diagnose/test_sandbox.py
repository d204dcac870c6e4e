"""A chat template is untrusted."""

import pytest

from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "seconds",
        ),
        ("{{ 'x' * size }}", "memory"),
        ("{{ 'x' * (size // 50) }}", "writes more than"),
        ("x" * 300_000, "longer than"),
        ("{% if %}", "line 1 is not valid Jinja"),
    ],
    ids=lambda value: value[:20],
)
def test_a_template_is_held_to_its_limits_and_the_next_still_renders(source, fault):
    with Sandbox() as sandbox:
        with pytest.raises(TemplateError, match=fault):
            sandbox.render(source, {"size": 10**9})
        assert sandbox.render("{{ word | tojson }}", {"word": "é"}) == '"é"'

"""The vocabulary's make-up by script."""

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Script

_LONGEST_TOKENS = 20


def list_scripts(model: AuditState, reveal: bool) -> list[Script]:
    """The vocabulary by script, largest first."""
    shares = model.analysis.forms.make_up(_LONGEST_TOKENS)
    total = sum(share.count for share in shares)
    return [
        Script(s.script, s.count, s.count / total, [model.token(key, reveal) for key in s.longest])
        for s in shares
    ]

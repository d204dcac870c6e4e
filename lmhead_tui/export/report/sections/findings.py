"""The findings by kind: those that need a decision, and those that are only listed."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.signoff.findings import count_decisions, token_findings

ORDER = 15
_MOST_LISTED = 1000
_PLACE_OF_VERDICT = {None: 0, "flagged": 1, "dismissed": 2}


def section(subject: Subject) -> Section:
    model, kinds = subject.model, []
    for found in token_findings(model, base=subject.against):
        ids = sorted(found.ids, key=lambda key: _PLACE_OF_VERDICT[model.verdict(key)])
        tokens = [model.token(token_id, subject.reveal) for token_id in ids[:_MOST_LISTED]]
        kinds.append((found, count_decisions(model, ids), tokens))
    facts = {"kinds": kinds, "poles": model.concentrations(), "has_weights": model.has_weights}
    return Section("Findings", facts)

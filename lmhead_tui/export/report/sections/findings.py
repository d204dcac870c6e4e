"""The tokens that need a decision, by category."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.export.rows import exported
from lmhead_tui.signoff.findings import (
    GLITCH,
    count_decisions,
    findings_by_category,
)

ORDER = 20
_MOST_LISTED = 1000
_PLACE_OF_VERDICT = {None: 0, "flagged": 1, "dismissed": 2}


def section(subject: Subject) -> Section:
    model = subject.model
    groups, decisions = findings_by_category(model), model.decisions
    titles = {GLITCH: "likely glitches"}
    if verified := (model.verified & model.vocabulary.is_kind("text")).nonzero()[0].tolist():
        groups["verified glitches"] = verified
    categories = []
    for name, ids in groups.items():
        rows = [exported(model, token_id, subject.reveal) for token_id in ids]
        rows.sort(key=lambda row: _PLACE_OF_VERDICT[row.verdict])
        categories.append(
            (titles.get(name, name), count_decisions(ids, decisions), rows[:_MOST_LISTED])
        )
    return Section("Findings", {"categories": categories, "poles": model.concentrations()})

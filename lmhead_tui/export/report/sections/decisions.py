"""What was decided, by whom and how."""

from collections import Counter, defaultdict

from lmhead_tui.audit.standing import list_standing
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.export.rows import ExportedToken, exported
from lmhead_tui.review.decision import ROOT_CAUSES, VERDICTS

ORDER = 20
_MOST_IN_GROUP = 500


def section(subject: Subject) -> Section:
    model = subject.model
    rows = [exported(model, key, subject.reveal) for key in sorted(model.decisions)]
    groups: dict[object, list[ExportedToken]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.verdict != "flagged", row.decided_at)):
        if row.id not in model.own_decisions:
            continue
        day = str(row.decided_at)[:10]
        groups[row.verdict, row.category, row.note, row.root_cause, row.reviewer, day].append(row)
    causes = Counter(row.root_cause for row in rows)
    shown = {key for key, blur in model.review.blurs.items() if blur.category is None}
    facts = {
        "by_verdict": {one: [row for row in rows if row.verdict == one] for one in VERDICTS},
        "groups": list(groups.values()),
        "standing": list_standing(model, subject.reveal),
        "conflicts": subject.check.conflicts,
        "most": _MOST_IN_GROUP,
        "causes": [(key, name, causes[key]) for key, name in ROOT_CAUSES.items() if causes[key]],
        "reviewers": Counter(row.reviewer for row in rows).most_common(),
        "blurred": len(model.review.blurs) - len(shown),
        "unblurred": [model.token(key, subject.reveal) for key in sorted(shown)],
        "stale": len(model.review.decisions) - len(model.own_decisions),
    }
    return Section("Decisions", facts)

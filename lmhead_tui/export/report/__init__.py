"""One self-contained HTML page about a model and its review.

To add a section, add two files. Nothing else needs to change.

1. `sections/NAME.py`, with `ORDER` (its place on the page: the decisions are 20, the vectors 50)
   and `def section(subject: Subject) -> Section | None`. It returns None when it has nothing to
   say, as a comparison does without `subject.against`. It runs for every report, so it imports
   nothing heavy until it must.
2. `templates/NAME.html`, the section's body, which gets `Section.facts` as its variables.

Templates escape every value and also make it literal (vocabulary/literal.py). They do not hide:
take tokens from `model.token(id, subject.reveal)` and notes through `model.prose`.
`templates/parts.html` has macros for tokens and figures, `figures.embed` draws a panel of
export/figures, and the filters `count` and `figure(form)` format numbers. `templates/page.css` has
the classes: `num` for a cell of figures, `pair` for two things side by side, `aside` for a remark
and `scroll` around a wide table.
"""

from lmhead_tui.export.report.page import write_report

__all__ = ["write_report"]

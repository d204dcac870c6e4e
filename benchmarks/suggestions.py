"""How many suggestions are on topic, and whether any hides a plain name.

python -m benchmarks.suggestions
"""

import json
from pathlib import Path

from benchmarks.measuring import print_headings, print_row
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.suggestions.run import near_hits


def main() -> None:
    labels = json.loads(Path(__file__).with_name("suggestion_labels.json").read_text())
    print_headings("Model", "Suggestions", "On topic", "Plain names", "Unlabelled")
    for name, own in labels["models"].items():
        model = open_model(name, OpenOptions())
        ids = {lead.token_id for lead in near_hits(model)}
        on_topic, off_topic, names = (ids & {*own[key]} for key in ("on", "off", "names"))
        unlabelled = ids - on_topic - off_topic - names  # They count as off topic.
        share = f"{len(on_topic) / len(ids):.0%}"
        print_row(model.label, len(ids), share, len(names), len(unlabelled))


if __name__ == "__main__":
    main()

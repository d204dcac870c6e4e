"""The example notebook runs in a real kernel, on the model that it names."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "docs" / "example.ipynb"


class WatchedClient(NotebookClient):
    """Keeps what is shown in passing, which a later update replaces."""

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] in ("display_data", "update_display_data"):
            self.shown.append(msg["content"]["data"].get("text/plain"))
        return super().process_message(msg, cell, cell_index)


def test_it_goes_from_a_name_to_topics_an_explanation_and_a_figure(hub, tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    client = WatchedClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}})
    client.shown, client.skip_cells_with_tag = [], "slow"
    client.execute()

    outputs = [one for cell in notebook.cells for one in cell.get("outputs", [])]
    results = [one.data for one in outputs if one.output_type == "execute_result"]
    _, weekdays, _, _, parts, sums, _, figure = results
    assert "Wednesday" in weekdays["text/html"]
    assert re.search("Canad|Ontario|Toronto|Quebec|Alberta|Ottawa", parts["text/html"])
    total, logit = map(float, sums["text/plain"].strip("()").split(","))
    assert abs(total - logit) < 1e-3
    assert "image/png" in figure
    assert (tmp_path / "topics.pdf").read_bytes().startswith(b"%PDF")

    assert any("topics" in line and "%" in line for line in client.shown)
    assert {one.data["text/plain"] for one in outputs if one.output_type == "display_data"} == {""}
    printed = [one.text for one in outputs if one.output_type == "stream"]
    # transformers imports tqdm, which warns in any kernel that lacks ipywidgets.
    assert [text for text in printed if "TqdmWarning" not in text] == []

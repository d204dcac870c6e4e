"""Whether a change is tried on the model."""

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.weights_scan import is_downloaded


def why_not_run(origin: Origin, run: bool | None) -> str | None:
    """Say why the model is not to be run. By default it is if its weights are on this machine."""
    if run is False:
        return "That was waived with --no-run."
    if not run and not all(map(is_downloaded, origin.source.locations)):
        return "Its weights are not on this machine. Add --run to download them."
    return None

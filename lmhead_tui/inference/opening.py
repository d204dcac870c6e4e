"""Get a runner for a model. Importing this loads neither torch nor transformers."""

from typing import TYPE_CHECKING

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.inference.framing import Framing, read_framing
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.inference.local import LocalRunner


def open_runner(
    origin: Origin,
    device: str = "auto",
    *,
    endpoint: str | None = None,
    progress: Progress = silent,
) -> Runner:
    """Reach the model at `endpoint` or, without one, load it."""
    if endpoint is None:
        return open_local_runner(origin, device, progress=progress)
    from lmhead_tui.inference.served import ServedRunner
    from lmhead_tui.inference.server import Server

    progress("Reaching the server", 0, 0)
    server = Server(endpoint)
    card = server.model_card(origin.location.name, is_adapter=bool(origin.location.base))
    stop_ids = origin.source.settings(progress).stop_ids
    return ServedRunner(server, card, read_framing(origin, progress), stop_ids)


def open_local_runner(
    origin: Origin,
    device: str = "auto",
    *,
    framing: Framing | None = None,
    untrained: bool = False,
    progress: Progress = silent,
) -> "LocalRunner":
    """Load the model, fetching its weights if need be. The latest one stays loaded for reuse.

    `framing` replaces its own tokenizer and template. `untrained` gives the same architecture
    with seeded random weights.
    """
    progress("Loading torch", 0, 0)
    from lmhead_tui.inference.loading import load_model
    from lmhead_tui.inference.local import LocalRunner

    model = load_model(origin, device, untrained=untrained, progress=progress)
    return LocalRunner(model, framing or read_framing(origin, progress))


def check_runnable(origin: Origin, device: str = "auto", progress: Progress = silent) -> None:
    """Refuse, from its config alone, a model that is not causal or that no device can hold."""
    progress("Loading torch", 0, 0)
    from lmhead_tui.inference import loading

    loading.check_runnable(origin, device, progress)

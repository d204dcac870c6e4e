"""When a command runs the model: --run, --no-run and --endpoint. Free of torch."""

from dataclasses import dataclass

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.weights_scan import is_downloaded
from lmhead_tui.checkpoint.formats.shards import find_shards
from lmhead_tui.errors import LmheadError
from lmhead_tui.inference.opening import check_runnable, open_runner
from lmhead_tui.inference.refusals import CannotRunError
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent


@dataclass(frozen=True)
class RunPolicy:
    run: bool | None = None
    """True also downloads the weights, and False waives the run. None runs what is here."""
    endpoint: str | None = None
    """The address of a server that runs the model in place of this machine."""

    def __post_init__(self) -> None:
        if self.is_waived and self.endpoint is not None:
            raise LmheadError("--no-run and --endpoint contradict each other. Give one of them.")

    @property
    def is_waived(self) -> bool:
        """Whether the user said not to run the model."""
        return self.run is False

    def check(self, origin: Origin, device: str, progress: Progress = silent) -> None:
        """Raise `CannotRunError`, which says what to do, unless the model is to be run.

        It downloads and loads no weights.
        """
        if self.is_waived:
            raise CannotRunError("The model was not run, because of --no-run.")
        if self.endpoint is not None:
            return
        try:
            origin.require_weights()
            if origin.source.locations:
                self._check_files(origin, progress)
            check_runnable(origin, device, progress)
        except CannotRunError:
            raise
        except LmheadError as error:
            raise CannotRunError(str(error)) from error

    def open(self, origin: Origin, device: str, progress: Progress = silent) -> Runner:
        """Load the model or reach its server, or raise `CannotRunError` as `check` does."""
        self.check(origin, device, progress)
        return open_runner(origin, device, endpoint=self.endpoint, progress=progress)

    def _check_files(self, origin: Origin, progress: Progress) -> None:
        if find_shards(origin.source.files, progress).format == "gguf":
            raise CannotRunError(
                "A GGUF model is run by llama.cpp. Serve it with llama-server, and give its "
                "address with --endpoint."
            )
        if not (self.run or weights_are_here(origin)):
            raise CannotRunError("The weights are not on this machine. --run downloads them.")


def weights_are_here(origin: Origin) -> bool:
    """Say whether all the weights can be read without a download."""
    return all(map(is_downloaded, origin.source.locations))

"""From a checkpoint and some texts to a cached run. A cached CPU run is read without torch."""

from lmhead_tui.analysis.inventory import write_label
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.slots import locked
from lmhead_tui.features.logits.experiment import Experiment
from lmhead_tui.features.logits.store import Run, RunAddress, stored_run
from lmhead_tui.progress import Progress


def run_experiment(
    experiment: Experiment, weights: Origin, random_init: bool, progress: Progress
) -> Run:
    """Run the experiment on `weights`, its own model or a checkpoint, unless that is cached."""
    weights.checkpoint()  # Raises for a head that is held in memory.
    cutoffs = experiment.cutoffs  # Raises for a bad K, before anything is loaded.

    def address_on(device_type: str) -> RunAddress:
        return RunAddress(weights.location.stamp, experiment.key(weights, device_type), random_init)

    # A float32 run serves any device. A card's may be in half precision, so it serves only a card.
    if run := stored_run(address_on("cpu")):
        return run
    progress("Loading torch", 0, 0)
    from lmhead_tui.compute.devices import choose_device

    address = address_on(choose_device(experiment.device).type)
    if run := stored_run(address):
        return run
    with locked(address.summary.path, progress):
        if run := stored_run(address):
            return run
        from lmhead_tui.features.logits.text_reader import read_texts

        write_label(weights.location)
        try:
            contents = read_texts(experiment, weights, cutoffs, address, progress)
            return Run(address, address.summary.write(contents))
        except BaseException:
            address.remove_pages()
            raise

"""Carry a plan out: write the folder, prove it if asked, and record what was done."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lmhead_tui.checkpoint.repair_record import RECORD_FILE
from lmhead_tui.checkpoint.writing.files import check_unchanged, write_json
from lmhead_tui.checkpoint.writing.folder import filling
from lmhead_tui.checkpoint.writing.weights import WritableWeights
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.record import record_of
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.features.repair.rows import new_rows
from lmhead_tui.features.repair.write import files_of, write_checkpoint
from lmhead_tui.progress import Progress


def carry_out(
    plan: Plan,
    weights: WritableWeights,
    result: Repair,
    folder: Path | None,
    prove: bool,
    reveal: bool,
    device: str,
    progress: Progress,
) -> Repair:
    """With no `folder`, the repaired model lasts only as long as its proof."""
    origin = plan.subject.origin
    if prove:
        from lmhead_tui.features.repair.proof.run import prove_repair
        from lmhead_tui.inference.loading import check_runnable

        check_runnable(origin, device, progress)
    along, copies = files_of(weights)
    for file in weights.shards.files:  # Whole files first, or their rows would be fetched twice.
        weights.source.whole(file, progress)
    rows = new_rows(plan.subject, plan.rows, progress)
    with _draft_for(folder) as draft:
        write_checkpoint(plan, weights, rows, along, draft, progress)
        check_unchanged(origin.location)
        if prove:
            result = replace(result, proof=prove_repair(plan, draft, device, progress))
        if folder:
            stale = [name for name in (*copies, *along) if not (draft / name).exists()]
            result = replace(result, left_out=sorted(stale))
            write_json(draft / RECORD_FILE, record_of(plan, rows, result, reveal))
    return result


@contextmanager
def _draft_for(folder: Path | None) -> Iterator[Path]:
    with TemporaryDirectory(prefix="lmhead-") as spare, filling(folder or Path(spare)) as draft:
        yield draft

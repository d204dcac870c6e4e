"""The public Python API. Each method does what the command of the same name does."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lmhead_tui.audit import decisions
from lmhead_tui.audit.carry_over import carry_from
from lmhead_tui.audit.detail import TokenDetail, detail_of
from lmhead_tui.audit.importing import Imported, ImportOptions, import_listing
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, model_from, open_model
from lmhead_tui.audit.selection import DEFAULT_LIMIT, Filter, Query, TokenOrder, select_tokens
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS, VectorOrder, list_vectors
from lmhead_tui.audit.views import Script, Suggestion, Summary, Token, Vector
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.contexts import check_csv_destination, save_contexts
from lmhead_tui.export.flags import Export, export_flags, format_of, write_export
from lmhead_tui.export.report import write_report
from lmhead_tui.features.compare.result import LISTED, Comparison, Pairing
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.features.logits.contexts import Context, Prompter
from lmhead_tui.features.logits.protocol import Protocol
from lmhead_tui.features.logits.study import LogitSummary, study_logits
from lmhead_tui.features.prune.result import DEFAULT_ORDER, DEFAULT_PASSAGES, Order
from lmhead_tui.features.prune.run import Pruning, prune
from lmhead_tui.features.scan.run import Scan, scan_files
from lmhead_tui.features.suggestions.run import list_suggestions
from lmhead_tui.features.verify.run import VerifiedToken, candidates, verify_tokens
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.texts import check_texts
from lmhead_tui.review.reading import read_listing
from lmhead_tui.signoff.gate import Check, Rules, check_model, read_review_file
from lmhead_tui.signoff.queue import QueueGroup, list_queue
from lmhead_tui.signoff.summary import list_scripts, summarise

File = str | os.PathLike[str]
Files = File | Sequence[File]


def open_audit(
    model: File,
    *,
    device: str = "auto",
    tensor: str | None = None,
    tokenizer: File | None = None,
    fold_norm: bool = False,
    trust_remote_code: bool = False,
    refresh: bool = False,
    lexicon: Files = (),
    reveal: bool = False,
    progress: Progress = silent,
) -> "Audit":
    """Analyses a Hub id, id@revision, folder or weights file, unless the cache has it."""
    source = None if tokenizer is None else os.fspath(tokenizer)
    read = ReadOptions(tensor, source, fold_norm, trust_remote_code)
    settings = Settings(device, read, refresh, _paths(lexicon))
    return Audit(open_model(os.fspath(model), settings, progress), reveal, progress)


def audit_tensor(
    head: object,
    tokenizer: object,
    *,
    name: str = "tensor",
    device: str = "auto",
    lexicon: Files = (),
    reveal: bool = False,
    progress: Progress = silent,
) -> "Audit":
    """Analyses a (tokens, width) tensor or array, with a transformers or tokenizers tokenizer."""
    from lmhead_tui.analysis.in_memory import memory_origin

    settings = Settings(device, lexicons=_paths(lexicon))
    origin = memory_origin(name, head, tokenizer)
    return Audit(model_from(origin, settings, progress), reveal, progress)


class Audit:
    """One model's analysis and review. `open_audit` and `audit_tensor` make one.

    Results are frozen dataclasses whose fields are the keys of the command's JSON.
    """

    def __init__(self, model: Model, reveal: bool, progress: Progress) -> None:
        self._opened, self._progress = model, progress
        self.reveal = reveal
        """Whether results hold the text of sensitive tokens."""

    def __repr__(self) -> str:
        return f"<Audit of {self._opened.label!r}>"

    @property
    def _model(self) -> Model:
        """With whatever an explorer or a command has decided meanwhile."""
        self._opened.review.refresh()
        return self._opened

    def summary(self) -> Summary:
        return summarise(self._model)

    def vectors(
        self,
        n: int = PAPER_VECTORS,
        k: int | None = None,
        *,
        sort: VectorOrder = "index",
        appendix: bool = False,
        concentrated: bool = False,
    ) -> list[Vector]:
        return list_vectors(
            self._model,
            n,
            k,
            sort,
            appendix=appendix,
            concentrated=concentrated,
            reveal=self.reveal,
            progress=self._progress,
        )

    def tokens(
        self,
        *,
        sort: TokenOrder | None = None,
        limit: int = DEFAULT_LIMIT,
        search: str | None = None,
        near: int | None = None,
        sensitive: bool = False,
        filter: str = "",
    ) -> list[Token]:
        query = Query(sort, limit, search, near, Filter.typed(filter, sensitive))
        return select_tokens(self._model, query, self.reveal, self._progress)

    def token(self, id: int) -> TokenDetail:
        return detail_of(self._model, id, self.reveal, self._progress)

    def scripts(self) -> list[Script]:
        return list_scripts(self._model, self.reveal)

    def suggestions(self) -> list[Suggestion]:
        return list_suggestions(self._model, self.reveal, self._progress)

    def queue(self) -> list[QueueGroup]:
        return list_queue(self._model, self.reveal, self._progress)

    def flag(
        self,
        ids: Iterable[int],
        *,
        category: str | None = None,
        note: str | None = None,
        root_cause: str | None = None,
    ) -> None:
        decisions.decide(
            self._model, ids, "flagged", category=category, note=note, root_cause=root_cause
        )

    def dismiss(
        self,
        ids: Iterable[int],
        *,
        category: str | None = None,
        note: str | None = None,
        root_cause: str | None = None,
    ) -> None:
        decisions.decide(
            self._model, ids, "dismissed", category=category, note=note, root_cause=root_cause
        )

    def unflag(self, ids: Iterable[int]) -> None:
        decisions.undecide(self._model, ids)

    def blur(self, ids: Iterable[int], *, category: str = "other") -> None:
        decisions.set_blur(self._model, ids, category)

    def unblur(self, ids: Iterable[int]) -> None:
        decisions.set_blur(self._model, ids, None)

    def note(self, vector: int, text: str) -> None:
        decisions.note_vector(self._model, vector, text)

    def undo(self) -> bool:
        """Takes back this object's last change to the review, and says whether there was one."""
        return bool(self._model.review.undo())

    def redo(self) -> bool:
        return bool(self._model.review.redo())

    def import_decisions(
        self,
        source: "File | Audit",
        *,
        dismiss: bool = False,
        category: str | None = None,
        overwrite: bool = False,
        skip_unmatched: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        options = ImportOptions(
            "dismissed" if dismiss else "flagged", category, overwrite, skip_unmatched, dry_run
        )
        if isinstance(source, Audit):
            return carry_from(self._model, source._model, options)
        return import_listing(self._model, read_listing(Path(source)), options)

    def export(
        self, output: File | None = None, *, format: str | None = None, variants: bool = False
    ) -> Export:
        """The format follows `output`'s suffix, and is csv without one."""
        name = format or ("csv" if output is None else format_of(Path(output)))
        export = export_flags(self._model, name, reveal=self.reveal, variants=variants)
        if output is not None:
            write_export(export, Path(output))
        return export

    def report(self, output: File, *, against: "Audit | None" = None) -> None:
        earlier = against._model if against else None
        write_report(
            self._model, Path(output), reveal=self.reveal, against=earlier, progress=self._progress
        )

    def check(
        self,
        *,
        review: File | None = None,
        categories: Sequence[str] = (),
        fail_flagged: bool = False,
        against: "Audit | None" = None,
        max_drift: float | None = None,
    ) -> Check:
        return check_model(
            self._model,
            Rules(categories, fail_flagged, max_drift),
            review=None if review is None else read_review_file(Path(review)),
            against=against._model if against else None,
            reveal=self.reveal,
            progress=self._progress,
        )

    def compare(
        self,
        later: "Audit",
        *,
        n: int = PAPER_VECTORS,
        k: int = PAPER_K,
        limit: int = LISTED,
        pairing: Pairing = "matched",
    ) -> Comparison:
        """This model is A, and `later` is B."""
        return compare_models(
            self._model,
            later._model,
            n=n,
            k=k,
            limit=limit,
            pairing=pairing,
            reveal=self.reveal,
            progress=self._progress,
        )

    def verify(
        self,
        ids: Iterable[int] | None = None,
        *,
        top: int | None = None,
        endpoint: str | None = None,
    ) -> list[VerifiedToken]:
        if ids is not None and top is not None:
            raise LmheadError("Give either ids or top, not both.")
        chosen = candidates(self._model, top) if ids is None else ids
        return verify_tokens(
            self._model, chosen, endpoint=endpoint, reveal=self.reveal, progress=self._progress
        )

    def scan(self, files: Files, *, lines: int = 20) -> Scan:
        return scan_files(
            self._model, _paths(files), lines=lines, reveal=self.reveal, progress=self._progress
        )

    def logits(
        self,
        files: Files = (),
        *,
        contexts: int | None = None,
        context_length: int | None = None,
        stride: int | None = None,
        k: int | None = None,
        temperature: float = 1.0,
        random_init: bool = False,
        checkpoints: Files = (),
        revisions: Sequence[str] = (),
        csv: File | None = None,
    ) -> LogitSummary:
        table = None if csv is None else check_csv_destination(Path(csv))
        study = study_logits(
            self._model,
            check_texts(_paths(files), self._progress),
            Protocol(contexts, context_length, stride, k, temperature),
            random_init=random_init,
            checkpoints=_paths(checkpoints),
            revisions=revisions,
            progress=self._progress,
        )
        if table:
            save_contexts(study.contexts, table, self.reveal, self._progress)
        return study.summary(self.reveal)

    def prompt(self, text: str, *, k: int | None = None, temperature: float = 1.0) -> list[Context]:
        """`lmhead logits --prompt`."""
        protocol = Protocol(k=k, temperature=temperature)
        return [*Prompter(self._model).read(text, protocol, self._progress).every(self.reveal)]

    def prune(
        self,
        fraction: float | None = None,
        *,
        by: Order = DEFAULT_ORDER,
        flagged: bool = False,
        files: Files = (),
        evaluate: bool = False,
        passages: int = DEFAULT_PASSAGES,
        output: File | None = None,
    ) -> Pruning:
        return prune(
            self._model,
            fraction=fraction,
            by=by,
            flagged=flagged,
            files=_paths(files),
            evaluate=evaluate,
            passages=passages,
            output=None if output is None else Path(output),
            reveal=self.reveal,
            progress=self._progress,
        )


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [*map(Path, files)]

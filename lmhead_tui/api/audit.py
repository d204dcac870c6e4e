"""`Audit`: each method does what the command of the same name does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.api.arguments import File, Files, Words, check_argument, paths, words
from lmhead_tui.api.calls import public, warn
from lmhead_tui.api.results import Results
from lmhead_tui.audit import decisions, standing
from lmhead_tui.audit.geometry import rows_at
from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.audit.naming import id_named, ids_named
from lmhead_tui.audit.scripts import list_scripts
from lmhead_tui.audit.selection import DEFAULT_LIMIT, Query, TokenOrder, select_tokens
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS, VectorOrder, list_vectors
from lmhead_tui.audit.views import Script, Suggestion, Token, Vector
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.contexts import check_csv_destination, save_contexts
from lmhead_tui.export.figures.run import check_figure_destination, draw_figure, save_figure
from lmhead_tui.export.flags import Export, export_flags, format_of, save_export
from lmhead_tui.export.report import write_report
from lmhead_tui.features.compare.result import LISTED, Comparison, Pairing
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.features.diagnose.accepting import accept_rule, unaccept_rule
from lmhead_tui.features.diagnose.examine_data import read_data
from lmhead_tui.features.diagnose.result import Diagnosis, Problem
from lmhead_tui.features.explain.result import DEFAULT_PARTS, DEFAULT_TOKENS, Explanation, SplitBy
from lmhead_tui.features.explain.run import explain_prompt
from lmhead_tui.features.importing import Imported, ImportOptions, import_listing
from lmhead_tui.features.importing.carry_over import carry_from
from lmhead_tui.features.logits.contexts import LogitContext, Prompter
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import LogitSummary, study_logits
from lmhead_tui.features.mixture.result import Mixture
from lmhead_tui.features.mixture.run import estimate_mixture
from lmhead_tui.features.prune.result import DEFAULT_ORDER, DEFAULT_PASSAGES, Order
from lmhead_tui.features.prune.run import Pruning, prune
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.features.repair.run import repair
from lmhead_tui.features.scan.run import Scan, scan_files
from lmhead_tui.features.suggestions.run import list_suggestions
from lmhead_tui.features.topics.detail import TokenWithTopics, token_with_topics
from lmhead_tui.features.topics.listing import Catalogue, Topic, TopicOrder, list_topics
from lmhead_tui.features.topics.overview import Theme
from lmhead_tui.features.topics.result import LEADING
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.features.trial.result import BanTrial
from lmhead_tui.features.verify.run import VerifiedToken, candidates, verify_tokens
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress
from lmhead_tui.review.decision import Verdict
from lmhead_tui.review.reading import read_listing
from lmhead_tui.signoff.by_filter import decide_by_filter
from lmhead_tui.signoff.findings import typed_filter
from lmhead_tui.signoff.gate import Check, Rules, check_model, read_review_file
from lmhead_tui.signoff.queue import QueueGroup, list_queue
from lmhead_tui.signoff.review_state import ReviewState, review_state
from lmhead_tui.signoff.signing import SignOff, sign_off
from lmhead_tui.signoff.status import diagnose_open
from lmhead_tui.signoff.summary import Summary, summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TokenName = int | str | Token
"""A token's id, its exact text, or a token from an earlier result."""
TokenNames = TokenName | Iterable[TokenName]


class Audit:
    """One model's analysis and review. `open_audit` and `audit_tensor` make one.

    Results are frozen dataclasses whose fields are the keys of the command's JSON.
    """

    def __init__(self, model: AuditState, reveal: bool, progress: Progress) -> None:
        self._opened, self._progress = model, progress
        self.reveal = reveal
        """Whether results hold the text of sensitive tokens."""

    def __repr__(self) -> str:
        return f"<Audit of {self._opened.label!r}>"

    @property
    def _model(self) -> AuditState:
        """Return the model, with any decisions that another process has made meanwhile."""
        self._opened.review.refresh()
        return self._opened

    @property
    def _current(self) -> AuditState:
        """Return the model as its files are now, so that no status describes an earlier state."""
        self._opened.catch_up(self._progress)
        return self._model

    @property
    def singular_values(self) -> NDArray[np.floating]:
        """Return the (d,) singular values, largest first. Every array here is a fresh copy."""
        return self._opened.spectrum.singular_values.copy()

    @property
    def right_vectors(self) -> NDArray[np.floating]:
        """Return the (d, d) right singular vectors, with vector i in row i."""
        return self._opened.spectrum.load_right_vectors().copy()

    @property
    def wps(self) -> NDArray[np.floating]:
        """Return each token's WPS, the paper's glitch measure, as a (V,) array indexed by id."""
        return self._opened.spectrum.wps.copy()

    @property
    def glitch_scores(self) -> NDArray[np.floating]:
        """Return the (V,) glitch scores by id. A higher score means a row looks less trained."""
        return self._opened.analysis.glitches.scores.copy()

    @property
    @public
    def topic_directions(self) -> NDArray[np.floating]:
        """Return a (topics, d) array whose row i is topic i's unit vector among the head's rows."""
        from lmhead_tui.features.topics.splitting import Splitter

        topics = find_topics(self._opened, self._progress)
        directions = Splitter(topics, self._opened.spectrum).directions
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)

    @public
    def rows(self, ids: TokenNames) -> NDArray[np.float32]:
        """Return the head's (n, d) rows for these tokens, in the order given and with repeats."""
        named = ids_named(self._opened, ids, self.reveal, keep_repeats=True)
        return rows_at(self._opened, named, self._progress)

    @public
    def summary(self) -> Summary:
        """Return the model's status, problems and main figures, as `lmhead analyze` does."""
        self._opened.take_in_edits()
        return summarise(self._model, self.reveal, self._progress)

    @public
    def diagnose(
        self,
        *,
        against: Audit | None = None,
        data: Files = (),
        max_length: int | None = None,
        ignore: Words = (),
        run: bool | None = None,
        endpoint: str | None = None,
    ) -> Diagnosis:
        """Say what is wrong with the model, and what to do about it.

        `against` is the model that it was tuned from. `data` names training data to check, cut at
        `max_length` tokens. `ignore` names rules to leave out. The model is run if its weights are
        on this machine and fit in memory: `run=True` downloads them if need be, and `run=False`
        waives the checks that run it. `endpoint` is a vLLM or llama.cpp server to run it on.
        """
        return diagnose_open(
            self._current,
            against._model if against else None,
            ignore=words(ignore),
            policy=RunPolicy(run, endpoint),
            data=read_data(paths(data), max_length, self._progress),
            reveal=self.reveal,
            progress=self._progress,
        )

    @public
    def accept(self, rule: str, reason: str, *, against: Audit | None = None) -> Results[Problem]:
        """Record why the problems that `rule` now finds may stay, and return them.

        They no longer fail `diagnose` or `check`. Give `against` if they show only against a base.
        """
        return Results(accept_rule(self._current, rule, reason, _origin(against), self._progress))

    @public
    def unaccept(self, rule: str) -> None:
        """Take back the acceptances of `rule`, so that its problems count again."""
        unaccept_rule(self._model, rule)

    @public
    def vectors(
        self,
        n: int = PAPER_VECTORS,
        k: int | None = None,
        *,
        sort: VectorOrder = "index",
        appendix: bool = False,
        concentrated: bool = False,
        search: str | None = None,
    ) -> Results[Vector]:
        """List the first `n` singular vectors (0 is all), with the `k` top tokens of each pole.

        `search` keeps those whose poles hold its words, and `concentrated` those in which a
        sensitive category gathers. `appendix` gives 15 tokens a pole, as the paper's appendix does.
        """
        listed = list_vectors(
            self._model,
            n,
            k,
            sort,
            appendix=appendix,
            concentrated=concentrated,
            search=search,
            reveal=self.reveal,
            progress=self._progress,
        )
        return Results(listed)

    @public
    def topics(
        self,
        search: str | None = None,
        *,
        k: int = LEADING,
        limit: int = 0,
        sort: TopicOrder = "index",
        group: str | None = None,
        theme: str | None = None,
        sensitive: bool = False,
    ) -> Results[Topic]:
        """List up to `limit` topics (0 is all), each with its `k` strongest tokens.

        `search` keeps those that hold any of its words, best first. `group` and `theme` keep those
        of one group or theme, and `sensitive` those in which a sensitive category gathers.
        """
        listed = list_topics(
            self._model,
            k,
            limit,
            search,
            order=sort,
            group=group,
            theme=theme,
            sensitive=sensitive,
            reveal=self.reveal,
            progress=self._progress,
        )
        return Results(listed)

    @public
    def themes(self) -> Results[Theme]:
        """List the themes of the topics, largest first: by share once `mixture` has run."""
        topics = find_topics(self._model, self._progress)
        return Results(Catalogue(self._model, topics).themes)

    @public
    def mixture(
        self, *, tokens: int | None = None, reference: Mapping[str, Files] | None = None
    ) -> Mixture:
        """Estimate what the model was trained on, from `tokens` tokens of its own text.

        `reference` gives your own corpora by name, in place of the built-in domains.
        """
        named = reference or {}
        for name, files in named.items():
            check_argument("reference's key", name, str)
            check_argument("reference's value", files, Files)
        corpora = {name: paths(files) for name, files in named.items()}
        found = estimate_mixture(
            self._model, tokens, corpora, reveal=self.reveal, progress=self._progress
        )
        warn(found.warnings)
        return found

    @public
    def tokens(
        self,
        *,
        sort: TokenOrder | None = None,
        limit: int = DEFAULT_LIMIT,
        search: str | None = None,
        near: TokenName | None = None,
        sensitive: bool = False,
        filter: str = "",
    ) -> Results[Token]:
        """List up to `limit` tokens (0 is all) with their scores, by default most suspect first.

        `search` is a regular expression, and `near` lists one token's neighbours. `filter` takes
        the words of `lmhead tokens --filter`, and `sensitive` keeps only sensitive tokens.
        """
        centre = None if near is None else id_named(self._opened, near, self.reveal)
        query = Query(sort, limit, search, centre, typed_filter(filter, sensitive))
        return Results(select_tokens(self._model, query, self.reveal, self._progress))

    @public
    def token(self, id: TokenName) -> TokenWithTopics:
        """Describe one token, given by id or exact text, with its topics and neighbours."""
        token_id = id_named(self._opened, id, self.reveal)
        return token_with_topics(self._model, token_id, self.reveal, self._progress)

    @public
    def scripts(self) -> Results[Script]:
        """List the scripts of the vocabulary, each with its share and its longest tokens."""
        return Results(list_scripts(self._model, self.reveal))

    @public
    def suggestions(self) -> Results[Suggestion]:
        """List tokens that the lexicon lacks, but that are in sensitive topics or near flags."""
        return Results(list_suggestions(self._model, self.reveal, self._progress))

    @public
    def queue(
        self, *, required: bool = False, part: str = "1/1", against: Audit | None = None
    ) -> Results[QueueGroup]:
        """List the tokens left to review, in groups.

        `required` leaves out the optional groups, and `part`, such as "2/3", gives one reviewer's
        share. Findings that the base model `against` has too need no decision.
        """
        base = against._model if against else None
        return Results(list_queue(self._model, self.reveal, self._progress, required, part, base))

    @public
    def flag(
        self,
        ids: TokenNames | None = None,
        *,
        filter: str | None = None,
        category: str | None = None,
        note: str | None = None,
        root_cause: str | None = None,
    ) -> None:
        """Record that tokens are unwanted. `export` can then ban them, and `repair` retire them.

        `filter`, in place of `ids`, makes a standing decision on every token that its words match,
        here and in later checkpoints, and needs `note` as its reason. `category` is any name.
        `root_cause` is A (deliberate), B (known), C (inadvertent) or D (a matter of definition).
        """
        warn(self._decide("flagged", ids, filter, category, note, root_cause))

    @public
    def dismiss(
        self,
        ids: TokenNames | None = None,
        *,
        filter: str | None = None,
        category: str | None = None,
        note: str | None = None,
        root_cause: str | None = None,
    ) -> None:
        """Record that tokens were looked at and are fine. The arguments are those of `flag`."""
        warn(self._decide("dismissed", ids, filter, category, note, root_cause))

    @public
    def unflag(self, ids: TokenNames | None = None, *, filter: str | None = None) -> None:
        """Remove the flags or dismissals of `ids`, or the standing decision on `filter`."""
        named = self._ids_or_filter(ids, filter)
        if filter is not None:
            standing.remove_standing(self._model, filter)
        else:
            decisions.undecide(self._model, named)
            warn(decisions.still_covered(self._model, named))

    @public
    def blur(self, ids: TokenNames, *, category: str = "other") -> None:
        """Treat tokens as sensitive, whatever the lexicon says, so that their text is hidden."""
        decisions.set_blur(self._model, self._ids(ids), category)

    @public
    def unblur(self, ids: TokenNames) -> None:
        """Treat tokens as harmless, whatever the lexicon says, so that their text is shown."""
        decisions.set_blur(self._model, self._ids(ids), None)

    @public
    def note(self, vector: int, text: str) -> None:
        """Put a note on the singular vector with this index. Empty text removes the note."""
        decisions.note_vector(self._model, vector, text)

    @public
    def undo(self) -> bool:
        """Take back this object's last change to the review, and return whether there was one."""
        return bool(self._model.review.undo())

    @public
    def redo(self) -> bool:
        """Make the last undone change again, and return whether there was one."""
        return bool(self._model.review.redo())

    @public
    def import_decisions(
        self,
        source: File | Audit,
        *,
        dismiss: bool = False,
        category: str | None = None,
        overwrite: bool = False,
        skip_unmatched: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        """Take in the decisions of a file or of another audit's review.

        Rows with no verdict are flagged, or dismissed with `dismiss`, and those with no category
        get `category`. `overwrite` lets them replace newer decisions and other people's flags.
        `skip_unmatched` passes over text that is no token here. `dry_run` changes nothing.
        """
        options = ImportOptions(
            "dismissed" if dismiss else "flagged", category, overwrite, skip_unmatched, dry_run
        )
        if isinstance(source, Audit):
            return carry_from(self._model, source._model, options)
        return import_listing(self._model, read_listing(Path(source)), options)

    @public
    def export(
        self,
        output: File | None = None,
        *,
        format: str | None = None,
        variants: bool = False,
        run: bool | None = None,
    ) -> Export:
        """Export the flagged tokens or the whole review, and write the result to any `output`.

        `format` defaults to that of `output`'s suffix, or else to csv. `variants` adds tokens that
        differ from a flagged one only in case or outer spaces. A ban list is tried on the model if
        its weights are on this machine and fit in memory, or as `run` says.
        """
        name = format or ("csv" if output is None else format_of(Path(output)))
        export = export_flags(
            self._model,
            name,
            reveal=self.reveal,
            variants=variants,
            run=run,
            progress=self._progress,
        )
        if output is not None:
            return save_export(self._model, export, Path(output))
        return export

    @public
    def try_bans(self, *, variants: bool = False) -> BanTrial:
        """Run the model with the ban list and without it, as `lmhead export --try` does."""
        trial = self.export(format="transformers", variants=variants, run=True).trial
        assert trial
        return trial

    @public
    def report(
        self,
        output: File,
        *,
        against: Audit | None = None,
        ignore: Words = (),
        run: bool | None = None,
    ) -> None:
        """Write the HTML report to `output`. `against` adds a comparison with an earlier model.

        `ignore` names rules to leave out. By default the checks that run the model show an earlier
        run's results. `run=True` runs them, and `run=False` waives them.
        """
        earlier = against._model if against else None
        write_report(
            self._model,
            Path(output),
            reveal=self.reveal,
            against=earlier,
            ignore=words(ignore),
            run=run,
            progress=self._progress,
        )

    @public
    def plot(
        self,
        name: str,
        output: File | None = None,
        *,
        against: Audit | Sequence[Audit] = (),
        n: int | None = None,
    ) -> Figure:
        """Draw a figure, and save it to any `output` that ends in .svg, .pdf or .png.

        `name` is spectrum, glitches, topics, logits or compare. `against` adds models to the same
        axes, or for "compare" is the earlier model. `n` is how many singular values to show.
        """
        path = None if output is None else check_figure_destination(Path(output))
        models = [one._model for one in ([against] if isinstance(against, Audit) else against)]
        figure = draw_figure(
            self._model, name, models, n=n, reveal=self.reveal, progress=self._progress
        )
        if path:
            save_figure(figure, path)
        return figure

    @public
    def check(
        self,
        *,
        review: Files | None = None,
        categories: Words = (),
        fail_flagged: bool = False,
        against: Audit | None = None,
        max_drift: float | None = None,
        ignore: Words = (),
        signed: bool = False,
        run: bool | None = None,
        endpoint: str | None = None,
    ) -> Check:
        """Tell whether the model is ready: every check passes and every finding has a decision.

        `review` names review files to take the decisions from. `categories` limits the findings to
        those categories. `fail_flagged` fails on flagged tokens too, and `signed` fails without a
        valid signature. `max_drift` is the most relative change allowed from the base model
        `against`. `ignore`, `run` and `endpoint` are as in `diagnose`.
        """
        return check_model(
            self._current,
            Rules(words(categories), fail_flagged, max_drift, words(ignore), signed),
            reviews=[read_review_file(path) for path in paths(() if review is None else review)],
            against=against._model if against else None,
            reveal=self.reveal,
            progress=self._progress,
            policy=RunPolicy(run, endpoint),
        )

    @public
    def review(self) -> ReviewState:
        """Return the review's standing decisions, conflicts, accepted problems and signature."""
        return review_state(self._model, self.reveal)

    @public
    def sign(
        self,
        statement: str = "",
        *,
        against: Audit | None = None,
        run: bool | None = None,
        endpoint: str | None = None,
    ) -> SignOff:
        """Sign the model off with `statement`, and warn if it fails `check`.

        The signer is LMHEAD_REVIEWER, or your login name. The other arguments are as in `check`.
        """
        base = against._model if against else None
        signed = sign_off(
            self._model,
            statement,
            self.reveal,
            self._progress,
            base,
            policy=RunPolicy(run, endpoint),
        )
        if not signed.check_passed:
            warn(["You signed a model that fails the check. `check()` says why."])
        return signed

    @public
    def compare(
        self,
        later: Audit,
        *,
        n: int = PAPER_VECTORS,
        k: int = PAPER_K,
        limit: int = LISTED,
        pairing: Pairing = "matched",
        run: bool | None = None,
    ) -> Comparison:
        """Tell whether `later`, B, is derived from this model, A, and what it was taught.

        `n` vectors are compared, with `k` tokens a pole, and each list holds `limit` entries.
        `pairing` chooses which of B's vectors stands beside each of A's. Both models are run if
        their weights are on this machine. `run=True` downloads them, and `run=False` runs neither.
        """
        return compare_models(
            self._model,
            later._model,
            RunPolicy(run),
            n=n,
            k=k,
            limit=limit,
            pairing=pairing,
            reveal=self.reveal,
            progress=self._progress,
        )

    @public
    def verify(
        self,
        ids: TokenNames | None = None,
        *,
        top: int | None = None,
        endpoint: str | None = None,
    ) -> Results[VerifiedToken]:
        """Test whether the model can repeat tokens, and store the results.

        It verifies `ids`, or the `top` most suspect tokens, or by default the most suspect 2%.
        `endpoint` is a vLLM or llama.cpp server to use in place of this machine.
        """
        if ids is not None and top is not None:
            raise LmheadError("Give either `ids` or `top`, not both.")
        chosen = candidates(self._model, top) if ids is None else self._ids(ids)
        verified = verify_tokens(
            self._model, chosen, endpoint=endpoint, reveal=self.reveal, progress=self._progress
        )
        return Results(verified)

    @public
    def scan(self, files: Files, *, lines: int = 20) -> Scan:
        """Find glitch tokens, flagged tokens and those that `diagnose` names in your data.

        `lines` is how many line numbers to list for each token, and 0 is all.
        """
        return scan_files(
            self._model, paths(files), lines=lines, reveal=self.reveal, progress=self._progress
        )

    @public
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
        revisions: Words = (),
        csv: File | None = None,
    ) -> LogitSummary:
        """Fit z(r) = mu - alpha ln r to the model's sorted logits on `files`, or built-in text.

        It measures up to `contexts` positions, `stride` in each pass over `context_length` tokens.
        `k` adds a fit to the top k logits, and `temperature` divides them. `random_init` runs the
        same architecture untrained. `checkpoints` (folders) and `revisions` (on the Hub) follow the
        fit through training. `csv` is a file that gets a row for each context.
        """
        table = None if csv is None else check_csv_destination(Path(csv))
        texts = texts_for(self._model, paths(files), self._progress)
        warn(warning for text in texts for warning in text.warnings)
        study = study_logits(
            self._model,
            texts,
            SamplingPlan(contexts, context_length, stride, k, float(temperature)),
            random_init=random_init,
            checkpoints=paths(checkpoints),
            revisions=words(revisions),
            progress=self._progress,
        )
        if table:
            save_contexts(study.contexts, table, self.reveal, self._progress)
        return study.summary(self.reveal)

    @public
    def prompt(
        self, text: str, *, k: int | None = None, temperature: float = 1.0
    ) -> Results[LogitContext]:
        """Fit the sorted logits at each position of `text`, as `lmhead logits --prompt` does."""
        protocol = SamplingPlan(k=k, temperature=float(temperature))
        read = Prompter(self._model).read(text, protocol, self._progress)
        return Results(read.every(self.reveal))

    @public
    def explain(
        self,
        prompt: str,
        token: TokenNames = (),
        *,
        n: int = DEFAULT_TOKENS,
        limit: int = DEFAULT_PARTS,
        by: SplitBy = "topic",
    ) -> Explanation:
        """Show which topics push a next token up or down after `prompt`.

        It explains each `token` given, or else the `n` likeliest. `limit` is how many parts to list
        for each (0 is all), and `by` says whether the parts are topics or singular vectors.
        """
        return explain_prompt(
            self._model,
            prompt,
            self._ids(token),
            n=n,
            limit=limit,
            by=by,
            reveal=self.reveal,
            progress=self._progress,
        )

    @public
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
        """Plan a smaller vocabulary and measure its cost. With `output`, write it to that folder.

        `fraction` is the share of rows to remove, `by` says which go first, and `flagged` removes
        the flagged tokens. The cost is measured on `files`, or on built-in text. `evaluate` also
        runs the model on `passages` passages, for bits per byte.
        """
        return prune(
            self._model,
            fraction=fraction,
            by=by,
            flagged=flagged,
            files=paths(files),
            evaluate=evaluate,
            passages=passages,
            output=None if output is None else Path(output),
            reveal=self.reveal,
            progress=self._progress,
        )

    @public
    def repair(
        self,
        output: File | None = None,
        *,
        flagged: bool = False,
        script: Words = (),
        run: bool | None = None,
        prove: bool = False,
        against: Audit | None = None,
        merges_only: bool = False,
        keep_glitches: bool = False,
    ) -> Repair:
        """Plan a repair and, with `output`, write the repaired model to that folder.

        It mends what `diagnose` finds, with `against` as the base model, and retires verified
        glitches unless `keep_glitches` is set. `flagged` retires the flagged tokens too. `script`
        names scripts to silence. `merges_only` retires only what llama.cpp can do without.

        Each step is tried on the model if its weights are on this machine and fit in memory, or as
        `run` says. `prove` is the same as `run=True`.
        """
        request = Request(
            flagged=flagged,
            scripts=words(script),
            run=prove or run,
            output=output,
            against=_origin(against),
            merges_only=merges_only,
            reveal=self.reveal,
            keep_glitches=keep_glitches,
        )
        return repair(self._current, request, self._progress)

    def _ids(self, names: TokenNames) -> list[int]:
        return ids_named(self._opened, names, self.reveal)

    def _ids_or_filter(self, names: TokenNames | None, filter: str | None) -> list[int]:
        if (names is None) == (filter is None):
            raise LmheadError("Give either `ids` or `filter`.")
        return [] if names is None else self._ids(names)

    def _decide(
        self,
        verdict: Verdict,
        names: TokenNames | None,
        filter: str | None,
        category: str | None,
        note: str | None,
        root_cause: str | None,
    ) -> list[str]:
        """Record the decision, and return the remarks that the caller should see."""
        ids, model = self._ids_or_filter(names, filter), self._model
        if filter is not None:
            return decide_by_filter(
                model, filter, verdict, note or "", category=category, root_cause=root_cause
            )[1]
        return decisions.decide(
            model, ids, verdict, category=category, note=note, root_cause=root_cause
        ).remarks


def _origin(audit: Audit | None) -> Origin | None:
    return audit._opened.origin if audit else None

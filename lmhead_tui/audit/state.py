"""One model's analysis, vocabulary and review, joined."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.markers import markers_of
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.repeats import GLITCH_BELOW, Probabilities
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.analysis.stored import StoredResults
from lmhead_tui.analysis.usage import Usage
from lmhead_tui.analysis.weights_hash import files_hash, stored_files_hash, weights_hash
from lmhead_tui.audit.coverage import covered
from lmhead_tui.audit.sensitivity import Sensitivity, lexicon_hits
from lmhead_tui.audit.views import Token
from lmhead_tui.detect.concentration import Concentration, find_concentrations
from lmhead_tui.detect.lexicon.entries import Hit
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import Decision, Proof, Verdict
from lmhead_tui.review.store import Review, review_path
from lmhead_tui.spectrum.curve import Curve, describe_curve
from lmhead_tui.spectrum.result import Spectrum
from lmhead_tui.spectrum.wps import WpsSummary, summarise_wps

_Result = TypeVar("_Result")


class AuditState:
    """What the command line, the explorer and the library's `Audit` all work on."""

    def __init__(self, origin: Origin, analysis: Analysis, lexicon: Lexicon, device: str) -> None:
        self.origin = origin
        self.analysis = analysis
        self.lexicon = lexicon
        self.device = device
        """The device as the user named it, for work that is done later."""
        self.has_weights = analysis.weights is not None
        """False for a tokenizer alone. Whatever needs weights then raises an error that says so."""
        self.vocabulary = analysis.vocabulary
        self.rows = len(analysis.vocabulary)
        self.stored = StoredResults(origin, self.rows)
        self._files_hash: str | None = None
        self._hashed_state: object = None
        self._derived: dict[object, tuple[tuple[object, ...], Any]] = {}

    @property
    def name(self) -> str:
        """The name that opens this model again, with any template that Ollama gives it."""
        location = self.origin.location
        return (location.ollama or location).name

    @property
    def label(self) -> str:
        """A short name for the model, as in gpt2@607a30d."""
        revision = self.origin.location.revision
        return Path(self.name).name + (f"@{revision[:7]}" if revision else "")

    @property
    def spectrum(self) -> Spectrum:
        """The head's singular values, vectors and poles."""
        return self.analysis.spectrum

    @cached_property
    def review(self) -> Review:
        """The review of this head, which is opened on first use."""
        identity = {"model": self.name, "vocabulary": self.vocabulary.fingerprint}
        # An adapter that leaves the head alone must not share its base's signature, or another's.
        name = "-".join(filter(None, (self.analysis.fingerprint, self.origin.adapter_hash)))
        return Review(review_path(name), identity)

    @cached_property
    def markers(self) -> Mapping[int, str]:
        """The stop tokens and the chat template's markers, each with its role."""
        return markers_of(self.origin, self.vocabulary)

    @property
    def own_decisions(self) -> dict[int, Decision]:
        """The decisions made on single tokens, less those whose id now has another token."""
        stored, holds = self.review.decisions, self.vocabulary.holds
        return self._cached(
            "own_decisions",
            (stored,),
            lambda: {key: one for key, one in stored.items() if holds(key, one.token)},
        )

    @property
    def decisions(self) -> dict[int, Decision]:
        """Each token's own decision, or else the one that a standing decision gives it."""
        own, standing = self.own_decisions, self.review.standing
        if not standing:
            return own
        given = self._cached(
            "covered",
            (standing, self.sensitivity, self.repeats),
            lambda: covered(self, standing.values(), self.markers),
        )
        return self._cached("decisions", (given, own), lambda: given | own)

    @property
    def conflicts(self) -> dict[int, Decision]:
        """The flags that a merge found dismissed, and that nobody has decided again."""
        own = self.own_decisions
        return self._cached(
            "conflicts", (own,), lambda: {key: one for key, one in own.items() if one.dissent}
        )

    @cached_property
    def weights_hash(self) -> str | None:
        """The hash of all the weights. Its first use may read every weights file."""
        return weights_hash(self.origin) if self.has_weights else None

    def files_hash(self, progress: Progress | None = silent) -> str | None:
        """Return the hash of every file that a loader reads, or None for a model in memory.

        With no `progress`, the weights are not read, and the hash is None unless it is stored.
        """
        origin = self.origin
        state = origin.stamps, origin.identities()
        if self._files_hash is None or state != self._hashed_state:
            self._hashed_state = state
            self._files_hash = (
                files_hash(origin, progress) if progress else stored_files_hash(origin)
            )
        return self._files_hash

    @property
    def own_repeats(self) -> Probabilities:
        """(V,) the repeat probabilities verified on these very weights, on any machine."""
        cached, review = self.stored.repeats, self.review

        def join() -> Probabilities:
            repeats = cached
            for proofs in (review.proven_glitches, review.proven_fine):
                own = {k: one for k, one in proofs.items() if one.weights_hash == self.weights_hash}
                repeats = self._filled(repeats, own)
            return repeats

        return self._cached(
            "own_repeats", (cached, review.proven_glitches, review.proven_fine), join
        )

    @property
    def repeats(self) -> Probabilities:
        """(V,) the repeat probabilities, with the glitches verified on earlier checkpoints.

        Such a glitch stays one until it is verified fine on these weights.
        """
        glitches = self.review.proven_glitches if self.has_weights else {}
        # Unless some token was verified fine, it does not matter which weights were verified.
        own = self.own_repeats if self.review.proven_fine else self.stored.repeats
        if not glitches:
            return own
        return self._cached("repeats", (own, glitches), lambda: self._filled(own, glitches))

    @property
    def usage(self) -> Usage | None:
        """The usage that the latest `logits` run measured, or None if there has been no run."""
        return self.stored.usage

    @cached_property
    def wps(self) -> WpsSummary:
        """The distribution of the WPS, with the threshold for glitch candidates."""
        return summarise_wps(self.spectrum.wps)

    @cached_property
    def curve(self) -> Curve:
        """The shape of the curve of singular values."""
        return describe_curve(self.spectrum.singular_values, self.spectrum.resolved)

    @cached_property
    def likely(self) -> NDArray[np.bool_]:
        """A mask of the tokens whose glitch score makes them likely glitches."""
        return self.analysis.glitches.likely

    @cached_property
    def candidates(self) -> NDArray[np.bool_]:
        """A mask of the tokens under the paper's WPS threshold."""
        return self.spectrum.wps.astype(np.float64) < self.wps.threshold

    @property
    def proven_fine(self) -> NDArray[np.bool_]:
        """A mask of the tokens that were verified fine: the model could repeat them."""
        return self.repeats >= GLITCH_BELOW

    @property
    def verified(self) -> NDArray[np.bool_]:
        """A mask of the verified glitches: the model could not repeat them."""
        return self.repeats < GLITCH_BELOW

    @property
    def glitch_suspects(self) -> NDArray[np.bool_]:
        """A mask of the verified glitches, and of the likely ones that were not verified fine."""
        return self.verified | (self.likely & ~self.proven_fine)

    @cached_property
    def listed(self) -> dict[int, Hit]:
        """The lexicon's hits, before the user's own blurs."""
        return lexicon_hits(self.origin, self.vocabulary, self.lexicon)

    @property
    def sensitivity(self) -> Sensitivity:
        """The sensitive tokens: the lexicon's hits, with the review's blurs applied."""
        blurs = self.review.blurs
        return self._cached(
            "sensitivity",
            (blurs,),
            lambda: Sensitivity.of(self.listed, blurs, self.vocabulary, self.origin),
        )

    def catch_up(self, progress: Progress = silent) -> None:
        """Pick up edited configs and templates, and raise if the head or vocabulary changed.

        Call it before a verdict on a model that may have been open for long, as in a notebook.
        """
        stamps = self.origin.stamps
        self.origin.catch_up(progress)
        self._forget_unless_at(stamps)

    def take_in_edits(self) -> None:
        """Pick up edited configs and templates. After any other change, keep what was opened."""
        stamps = self.origin.stamps
        self.origin.take_in_edits()
        self._forget_unless_at(stamps)

    def _forget_unless_at(self, stamps: list[str]) -> None:
        if self.origin.stamps != stamps:
            vars(self).pop("markers", None)
            vars(self).pop("weights_hash", None)
            self._derived.clear()

    def concentrations(self) -> list[Concentration]:
        """Find the poles that hold more of a sensitive category than chance would explain."""
        if not self.has_weights:
            return []
        pole_ids = self.spectrum.poles.ids[: self.spectrum.resolved]
        return find_concentrations(pole_ids, self.sensitivity.categories, self.rows)

    def verdict(self, token_id: int) -> Verdict | None:
        """Return whether the token is flagged or dismissed, or None if it is undecided."""
        decision = self.decisions.get(token_id)
        return decision.verdict if decision else None

    def suspicion(self, token_id: int) -> str | None:
        """The category under which a token was suggested, until a list or a person settles it."""
        settled = token_id in self.sensitivity.hits or token_id in self.review.blurs
        return None if settled else self.stored.suggested.get(token_id)

    def is_hidden(self, token_id: int, reveal: bool = False) -> bool:
        """Whether a name made from tokens must leave this one out: it is sensitive or suspected."""
        return not reveal and bool(token_id in self.sensitivity.hits or self.suspicion(token_id))

    def with_verdict(self, *verdicts: Verdict) -> list[int]:
        """Return the ids that have any of these verdicts, in ascending order."""
        decisions = self.decisions
        return self._cached(
            verdicts,
            (decisions,),
            lambda: sorted(key for key, one in decisions.items() if one.verdict in verdicts),
        ).copy()

    def checked_ids(self, ids: Iterable[int]) -> list[int]:
        """Return the ids without repeats, and raise if any is not a row of the head."""
        checked = list(dict.fromkeys(map(operator.index, ids)))
        for token_id in checked:
            if not 0 <= token_id < self.rows:
                raise LmheadError(
                    f"Token id {token_id} is out of range: {self.label} has ids 0 to "
                    f"{self.rows - 1}. Find a token's id with `lmhead tokens --search`."
                )
        return checked

    def mask_of(self, ids: Collection[int]) -> NDArray[np.bool_]:
        """Return a (V,) mask that is true at these ids."""
        mask = np.zeros(self.rows, bool)
        mask[list(ids)] = True
        return mask

    def token(self, token_id: int, reveal: bool = False, suspected: bool = False) -> Token:
        """Describe a token. A `suspected` one, such as a hit's neighbour, has its text hidden."""
        token_id = int(token_id)
        hit, weights = self.sensitivity.hits.get(token_id), self.analysis.weights
        repeat = float(self.repeats[token_id])
        return Token(
            id=token_id,
            text=None if (hit or suspected) and not reveal else self.vocabulary.text_of(token_id),
            kind=self.vocabulary.kind_of(token_id),
            wps=float(weights.spectrum.wps[token_id]) if weights else None,
            glitch_candidate=bool(weights and self.candidates[token_id]),
            sensitive=hit.category if hit else None,
            tier=hit.tier if hit else None,
            gloss=hit.gloss if hit else None,
            script=self.analysis.forms.script_of(token_id),
            glitch_score=float(weights.glitches.scores[token_id]) if weights else None,
            glitch_likely=bool(weights and self.likely[token_id]),
            glitch_reason=weights.glitches.reason(token_id)
            if weights
            else "There are no weights to judge it by.",
            repeat_probability=repeat if repeat == repeat else None,
            peak_probability=float(self.usage.peak_probabilities[token_id]) if self.usage else None,
            verdict=self.verdict(token_id),
        )

    def verified_words(self, token_id: int, reveal: bool = False) -> list[str]:
        """Return the words in which a token that failed alone works, or else those tried.

        They are not escaped. A hidden token has none, since they would spell it.
        """
        words = () if self.is_hidden(token_id, reveal) else self.stored.words.get(token_id, ())
        return [
            self.prose(word, reveal) or "" for word in dict.fromkeys(map(str.strip, words)) if word
        ]

    def prose(self, text: str | None, reveal: bool, about: int | None = None) -> str | None:
        """Return a note or category with its sensitive words blurred, unless they are revealed."""
        return text if reveal or not text else self.sensitivity.conceal(text, about)

    def _cached(
        self, name: object, inputs: tuple[object, ...], compute: Callable[[], _Result]
    ) -> _Result:
        """Return `compute()`, which is kept until any of the inputs is another object.

        This works because a review replaces its dictionaries when it changes.
        """
        known = self._derived.get(name)
        if known is None or not all(map(operator.is_, known[0], inputs)):
            known = self._derived[name] = inputs, compute()
        result: _Result = known[1]
        return result

    def _filled(self, repeats: Probabilities, proofs: Mapping[int, Proof]) -> Probabilities:
        """Return `repeats` with its gaps filled from the results stored in the review."""
        repeats = repeats.copy()
        for token_id, proof in proofs.items():
            # A glitch that was not tried inside its words may be a piece that works.
            counts = proof.in_words or proof.probability >= GLITCH_BELOW
            counts &= self.vocabulary.holds(token_id, proof.token)
            if counts and np.isnan(repeats[token_id]):
                repeats[token_id] = proof.probability
        return repeats

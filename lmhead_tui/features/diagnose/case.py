"""What a rule is given: the checkpoint, its base if there is one, and its tokens' training."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence
from lmhead_tui.features.diagnose.result import Awaits, RowState
from lmhead_tui.features.diagnose.use import Use, combined
from lmhead_tui.inference.policy import RunPolicy, weights_are_here
from lmhead_tui.inference.refusals import CannotRunError, TooLargeError
from lmhead_tui.inference.runner import Runner

if TYPE_CHECKING:
    from lmhead_tui.features.diagnose.base import Ancestry

NOT_DIAGNOSED = "Run `lmhead diagnose` on the model."
_CLASSIFIER = re.compile(r"\w+(For(Sequence|Token)Classification|RewardModel|ForQuestionAnswering)")


@dataclass(frozen=True, eq=False)
class Case(Evidence):
    base: Evidence | None = None
    thorough: bool = True
    """False for `analyze` and the explorer's first screen, which cannot wait for slow rules."""
    policy: RunPolicy | None = None
    """None if the model is not to be run now, though an earlier run counts."""
    device: str = "auto"
    has_earlier_runs: bool = False
    run_barred_by: list[str] = field(default_factory=list)
    """Why the model must not be built, once the rules have read its files."""

    def need_thorough(self) -> None:
        """Call this before slow work, such as importing transformers."""
        if not self.thorough:
            raise CannotCheckError(NOT_DIAGNOSED, Awaits.DIAGNOSE)

    def need_weights(self) -> None:
        """Call this before reading all the weights, which may mean downloading them."""
        self.need_thorough()
        if not self.reads_weights:
            self.need_run()

    def need_run(self) -> NoReturn:
        """End a check whose answer comes from running the model. Its rule's `judge` gives that."""
        raise CannotCheckError("The model has not been run.", Awaits.RUN)

    @cached_property
    def reads_weights(self) -> bool:
        """Whether all the weights are searched. That takes minutes for a model too large to run."""
        policy = self.policy or RunPolicy(run=False)
        if not (policy.run or weights_are_here(self.origin)):
            return False
        try:
            if not self.has_earlier_runs:  # To match those, the files are hashed anyway.
                policy.check(self.origin, self.device, self.progress)
        except CannotRunError as refusal:
            return not isinstance(refusal, TooLargeError)
        return True

    @cached_property
    def runner(self) -> Runner:
        """The model, loaded or served. Raises `CannotRunError` if it is not to be run."""
        if self.run_barred_by:
            raise CannotRunError(self.run_barred_by[0])
        if not self.policy:
            raise CannotRunError(NOT_DIAGNOSED)
        return self.policy.open(self.origin, self.device, self.progress)

    @cached_property
    def classifier(self) -> str | None:
        """The architecture's name, if it gives labels or a score and no text."""
        classes = self.known_settings.config.settings.get("architectures")
        names = map(str, classes) if isinstance(classes, list) else ()
        return next(filter(_CLASSIFIER.fullmatch, names), None)

    @cached_property
    def can_be_rewritten(self) -> bool:
        """Whether `repair` can write a changed copy, which it cannot of a GGUF file."""
        from lmhead_tui.checkpoint.writing.token_tensors import token_tensors
        from lmhead_tui.checkpoint.writing.weights import open_writable

        if not self.origin.source.locations:
            return False
        if self.origin.location.base:  # It is merged first, unless its base is quantised.
            return not self.known_settings.config.get("quantization_config")
        try:
            head = self.head
        except LmheadError:  # A fix can give it back the name by which it is found.
            head = None
        try:
            weights = open_writable(self.origin.source.files, "repair", self.progress)
            if head:
                token_tensors(weights.tensors, head.facts.tensor, head.rows.shape[0], "repair")
        except LmheadError:
            return False
        return True

    @cached_property
    def ancestry(self) -> "Ancestry | None":
        """Return the comparison with the base, or None if no base was given."""
        if not self.base:
            return None
        from lmhead_tui.features.diagnose.base import Ancestry

        return Ancestry(self, self.base)

    @cached_property
    def new_ids(self) -> list[int]:
        """Return the ids of the tokens that the base lacks. With no base, there are none."""
        return self.ancestry.new_ids if self.ancestry else []

    @cached_property
    def added_ids(self) -> list[int]:
        """Return the ids of the tokens added after the tokenizer's own, or since the base."""
        return sorted({*np.flatnonzero(self.appended).tolist(), *self.new_ids})

    @cached_property
    def states(self) -> dict[int, RowState]:
        """Judge the rows of each stop token, marker and added token that is not silenced."""
        matrices = self.need_trained_head()
        ids = np.array(sorted({*self.chat_ids, *self.added_ids}), np.intp)
        ids = ids[~matrices.silenced[ids] | np.isin(ids, self.chat_ids)]
        outputs = matrices.output_judge.states(ids)
        # An input row that passes for noise changes nothing beside a trained row in the head.
        learned = [key for key, state in outputs.items() if state is RowState.TRAINED]
        inputs = matrices.input_judge.states(ids, learned) if matrices.input_judge else {}
        written = {marker.id for marker in self.markers}
        for token_id in self.stops:
            # A stop token is read only if the template writes it, and torch keeps the padding
            # token's input row at zero.
            if token_id not in written or token_id == self.known_settings.pad_id:
                inputs.pop(token_id, None)
        # A template's other markers are only read, even those that also stop generation.
        read_only = written - set(self.turn_end_ids)
        states = {
            key: combined(state, inputs.get(key), self._use(key, read_only))
            for key, state in outputs.items()
        }
        states |= self._corrections(states)
        return states | dict.fromkeys(matrices.made_by_repair(states), RowState.REPAIRED)

    def _use(self, token_id: int, read_only: set[int | None]) -> Use:
        if token_id in read_only:
            return Use.READ
        return Use.WRITTEN if token_id in self.stops else Use.UNKNOWN

    def _corrections(self, states: dict[int, RowState]) -> dict[int, RowState]:
        """What the base shows that the rows alone do not."""
        if not (ancestry := self.ancestry):
            return {}

        def with_state(state: RowState, among: list[int]) -> np.ndarray:
            return np.array([one for one in among if states.get(one) is state], np.intp)

        unused = with_state(RowState.UNUSED, list(states))
        trained = with_state(RowState.TRAINED, self.new_ids)
        corrected = dict.fromkeys(ancestry.left_the_unused(unused).tolist(), RowState.TRAINED)
        if ancestry.is_frozen and len(trained):
            drawn = self.matrices.output_judge.noise.drawn_like_the_rest(trained)
            corrected |= dict.fromkeys(trained[drawn].tolist(), RowState.RANDOM)
        carried = ancestry.drifted_with_the_mean(trained).tolist()
        corrected |= dict.fromkeys(carried, RowState.MEAN)
        unchanged = ancestry.unchanged_padding(trained).tolist()
        return corrected | dict.fromkeys(unchanged, RowState.UNCHANGED)

    def untrained(self, ids: list[int]) -> list[int]:
        """Return those of `ids` whose rows look untrained. NaN rows have their own rule."""
        passed = RowState.TRAINED, RowState.NON_FINITE
        return [one for one in ids if self.states.get(one, RowState.TRAINED) not in passed]

    def describe_states(self, ids: list[int]) -> str:
        """Describe the tokens' rows, as in "<a> (7), <b> (8) are still at zero"."""
        groups: dict[RowState, list[int]] = {}
        for token_id in ids:
            groups.setdefault(self.states[token_id], []).append(token_id)
        return "; ".join(
            f"{self.names(group)} {'is' if len(group) == 1 else 'are'} {state.words}"
            for state, group in groups.items()
        )

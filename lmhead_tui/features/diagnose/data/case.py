"""What a rule on data is given: a checkpoint, the examples, and a way to run the model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.data.examples import TrainingData
from lmhead_tui.features.diagnose.data.writing import Writing, added_targets, verify_writing
from lmhead_tui.features.diagnose.result import Problem
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.inference.runner import Runner


@dataclass(frozen=True, eq=False, kw_only=True)
class DataCase(Case):
    read_data: Callable[["DataCase"], TrainingData]
    """This reads the examples. It may raise `CannotCheckError`, as may `open_runner`."""
    open_runner: Callable[[], Runner]

    @cached_property
    def data(self) -> TrainingData:
        """The examples as this model sees them."""
        return self.read_data(self)

    @cached_property
    def writing(self) -> list[Writing]:
        """What the model writes where the answers hold added tokens. Without any, it is not run."""
        if not added_targets(self.data, self.added_ids):
            return []
        return verify_writing(self.data, self.added_ids, self.open_runner(), self.progress)


def data_rule(name: str, check: Callable[[DataCase], Iterator[Problem]]) -> Rule:
    """Return a rule that applies only where data was given."""
    return Rule(name, lambda case: check(case) if isinstance(case, DataCase) else iter(()))

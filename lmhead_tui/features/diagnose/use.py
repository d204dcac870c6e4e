"""Which of an untied token's two rows matter depends on what the token is for."""

from enum import Enum, auto

from lmhead_tui.features.diagnose.result import RowState


class Use(Enum):
    READ = auto()
    """A marker that only prompts hold."""
    WRITTEN = auto()
    """A stop token."""
    UNKNOWN = auto()


def combined(output: RowState, input_: RowState | None, use: Use) -> RowState:
    """A token's state, from those of its row in the head and of its untied input row.

    A token that only prompts hold is never the right answer, so training leaves its row in the
    head among the unused. Trained input rows often pass for noise, so that alone shows nothing.
    """
    if input_ is None:
        return output
    if input_ is RowState.TRAINED:
        is_only_read = use is Use.READ or (use is Use.UNKNOWN and output is RowState.UNUSED)
        return RowState.TRAINED if is_only_read else output
    if input_ is RowState.RANDOM:
        return RowState.TRAINED if use is Use.READ and output is RowState.UNUSED else output
    return input_

"""Score a matrix that is in memory."""

from lmhead_tui.checkpoint.rows import TensorRows
from lmhead_tui.compute.stream import CPU, RowStream
from lmhead_tui.detect.glitch.score import score_glitches
from lmhead_tui.spectrum.svd import streamed_svd
from lmhead_tui.vocabulary.table import Vocabulary


def numbered_words(tokens, rows=None, spelled=None):
    """It has no bytes, so no token is known to be unused. `spelled` gives some ids other texts."""
    words = [(spelled or {}).get(i, f" <{i}>").encode() for i in range(tokens)]
    padding = (rows or tokens) - tokens
    return Vocabulary.from_tokens(
        words + [b""] * padding, ["text"] * tokens + ["padding"] * padding
    )


def score(head, vocabulary=None, embedding=None, silenced=None):
    stream = RowStream(TensorRows(head), CPU)
    inputs = None if embedding is None else TensorRows(embedding)
    vocabulary = vocabulary or numbered_words(len(head))
    spectrum = streamed_svd(stream)
    return score_glitches(stream, lambda: inputs, spectrum, vocabulary, silenced=silenced)

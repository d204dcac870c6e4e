"""Each figure that a screen can show, in a plain sentence."""

import re

# A name, the pattern by which it is known on a screen, and what it means.
_FIGURES = (
    ("S", r"\bS\d*\b", "A singular value: how much of the head one vector accounts for."),
    (
        "VCS",
        "VCS",
        "How alike a cluster's tokens are: the mean cosine between their rows. Compare it with "
        "the chance VCS, which tokens picked at random have.",
    ),
    (
        "centred VCS",
        "centred|cVCS",
        "The VCS once the mean row is taken off. Chance is near 0, and 0.3 reads as one theme.",
    ),
    (
        "WPS",
        "WPS",
        "How much weight a token carries across all the vectors. A very low one suggests that "
        "training hardly touched the token.",
    ),
    (
        "score",
        r"(?i)\bscore\b",
        "How far a token stands out from the usual one, in standard deviations. For glitches, "
        "higher is more like a row that training never used, and ! marks a likely one.",
    ),
    (
        "asked",
        r"\basked\b",
        "The proof: whether the model could repeat the token when it was prompted to.",
    ),
    ("cosine", "cosine", "How alike two rows or vectors are, from 1 (the same) to 0 (unrelated)."),
    (
        "α",
        "α|alpha",
        "How steeply the sorted logits fall with rank. It is about 0.2 before training and 1.5 "
        "after, and a larger one means that the model is surer.",
    ),
    ("R²", "R²", "How well a straight line fits the sorted logits. 1 is a perfect fit."),
    ("entropy", "entropy", "How unsure the model is of the next token. 0 is certain."),
    ("logit", r"\blogit\b", "A token's raw score. One more makes it 2.7 times as likely."),
)


def figures_in(text: str) -> list[tuple[str, str]]:
    """The name and meaning of each figure that `text` shows."""
    return [(name, meaning) for name, pattern, meaning in _FIGURES if re.search(pattern, text)]

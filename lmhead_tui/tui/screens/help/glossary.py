"""Each figure and term that a screen can show, in a plain sentence."""

import re

# A name, the pattern by which it is recognised on a screen, and what it means.
_TERMS = (
    (
        "vector",
        r"(?i)\bvectors?\b",
        "One of the directions into which an SVD splits the head, the model's output matrix.",
    ),
    (
        "pole",
        r"\bpoles?\b|\bclusters?\b",
        "One end of a vector, + or -. Its cluster is the k tokens that lie furthest toward it.",
    ),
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
        "The VCS once the mean row is subtracted. Chance is near 0, and from about 0.3 a cluster "
        "reads as one theme.",
    ),
    ("use", r" use ", "A vector's share of how the logits varied, on the text of the Logits tab."),
    (
        "glitch",
        r"(?i)\bglitch",
        "A token that the model cannot repeat, even inside a word, usually because training "
        "never saw it. A likely glitch only looks that way, until it is verified.",
    ),
    (
        "WPS",
        "WPS",
        "How much weight a token carries across all the vectors. A very low one, marked !, "
        "suggests that training hardly touched the token.",
    ),
    (
        "score",
        r"(?i)\bscore\b",
        "How far a token stands out from a typical one, in standard deviations. For glitches, "
        "higher is more like a row that training never used, and ! marks a likely one.",
    ),
    (
        "verify",
        r"(?i)\bverif",
        "To test a token on the model, by having it repeat the token. It is then a glitch or fine.",
    ),
    (
        "flag",
        r"(?i)\bflag",
        "Your decision that a token is a problem. It changes nothing until you ban or repair.",
    ),
    ("ban", r"\bban", "To give a server a list of tokens that it must not generate."),
    ("silence", r"(?i)\bsilenc", "To change a token's row, so that the model does not write it."),
    (
        "retire",
        r"(?i)\bretir",
        "To silence a token, and also make the tokenizer spell its text in smaller pieces.",
    ),
    (
        "inherited",
        "inherited",
        "A finding that the base model, given with --against, has too. It needs no decision.",
    ),
    ("cosine", "cosine", "How alike two rows or vectors are, from 1 (the same) to 0 (unrelated)."),
    (
        "alpha",
        "α|alpha",
        "How steeply the sorted logits fall with rank. It is about 0.2 before training and 1.5 "
        "after, and a larger one means that the model is surer.",
    ),
    ("R²", "R²", "How well a straight line fits the sorted logits. 1 is a perfect fit."),
    ("entropy", "entropy", "How unsure the model is of the next token. 0 is certain."),
    ("logit", r"\blogit\b", "A token's raw score. One more makes it 2.7 times as likely."),
    ("loss", r"\bnats\b", "How surprised the model is by each token, in nats. Lower is better."),
)


def terms_in(text: str) -> list[tuple[str, str]]:
    """List the name and the meaning of each figure or term that `text` shows."""
    return [(name, meaning) for name, pattern, meaning in _TERMS if re.search(pattern, text)]

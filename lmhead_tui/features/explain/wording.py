"""An explanation in words, for the command line and the explorer alike."""

from lmhead_tui.features.explain.result import ExplainedToken, LogitPart, SplitBy

_SHOWN_FROM = 0.005  # Less is written 0.00.


def standing(token: ExplainedToken) -> str:
    """Describe a token's logit, as in "logit -70.12, 10.20 above the mean of -80.32"."""
    side = "above" if token.above_mean >= 0 else "below"
    mean = token.rest_parts.mean
    return f"logit {token.logit:.2f}, {abs(token.above_mean):.2f} {side} the mean of {mean:.2f}"


def part_label(part: LogitPart) -> str:
    """Label a part, as in "topic 12" or "vector 5-", where the sign is the pole's."""
    if part.vector is None:
        return f"topic {part.topic}"
    return f"vector {part.vector}{'+' if part.pole == 'positive' else '-'}"


def rest_lines(token: ExplainedToken, by: SplitBy) -> list[tuple[float, str]]:
    """List the size and the name of each remainder that the listed parts leave."""
    rest = token.rest_parts
    lines = [
        (rest.unlisted, f"its other {by}s"),
        (rest.unexplained, "in no topic" if by == "topic" else "vectors too small to resolve"),
        (rest.bias, "the head's bias"),
        (rest.cap, "soft cap or rounding"),
    ]
    return [(logit, words) for logit, words in lines if abs(logit) >= _SHOWN_FROM]

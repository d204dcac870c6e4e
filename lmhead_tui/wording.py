"""Counts and figures in words."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 token" and "1,200 tokens"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def figure(value: float | None, form: str = ".2f") -> str:
    """A dash stands for None and for NaN."""
    return "-" if value is None or value != value else format(value, form)

"""Counts in words."""


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 token" and "1,200 tokens"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"

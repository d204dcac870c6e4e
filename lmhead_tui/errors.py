"""The one error that front ends show without a traceback."""


class LmheadError(Exception):
    """An error caused by bad input or the environment. Its message names the cause and remedy."""

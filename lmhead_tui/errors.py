"""The one error that front ends show without a traceback."""


class LmheadError(Exception):
    """Bad input or a fault around us. The message names the cause and the remedy."""

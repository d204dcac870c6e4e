"""The reasons for not running a model that callers tell apart. Free of torch."""

from lmhead_tui.errors import LmheadError


class CannotRunError(LmheadError):
    """The model will not be run. The text says why, and what to do."""


class NotCausalError(CannotRunError):
    """The model does not continue text, as an encoder does not."""


class TooLargeError(CannotRunError):
    """No device has room for the model."""

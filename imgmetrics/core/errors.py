"""The exceptions that callers can catch."""


class InputError(ValueError):
    """An input or option that cannot give a trustworthy number."""


class CrossCheckError(RuntimeError):
    """A result disagrees with its independent recomputation."""


class TooSmallError(InputError):
    """An image that is smaller than a metric's window."""

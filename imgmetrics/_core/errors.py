"""The exceptions that callers can catch, and the one for a library that is not installed."""

import importlib
from typing import Any

from imgmetrics._core.advice import Option, options_in


class InputError(ValueError):
    """An input or option that cannot give a trustworthy number."""

    @property
    def message(self) -> str:
        return self.args[0] if self.args and isinstance(self.args[0], str) else str(self)

    @property
    def options(self) -> list[Option]:
        """The options that the message suggests, each with its `name` and `value`."""
        return options_in(self.message)


class CrossCheckError(RuntimeError):
    """A result disagrees with its independent recomputation."""


class TooSmallError(InputError):
    """An image that is smaller than a metric's window."""


class RangeNeededError(InputError):
    """References whose type gives no data range."""


class ScaleNeededError(InputError):
    """Sides of different types, whose common scale is not known."""


class MissingMetricError(InputError, KeyError):
    """A metric that is looked up in a result that does not have it."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put it in quotes


def reason_of(error: Exception) -> str:
    """Word a refusal or a failed file operation, keeping any options that it suggests."""
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs {module.partition(".")[0]}. Install it with pip install "imgmetrics[{extra}]", '
            f'or from a clone with pip install ".[{extra}]".'
        ) from error

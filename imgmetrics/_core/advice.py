"""Messages that carry the options that they suggest, so that each interface can spell them its way."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An option's Python name, and the value that is suggested; `...` if none is."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        is_text = isinstance(self.value, str)
        return f"{self.name}={json.dumps(self.value, ensure_ascii=False) if is_text else repr(self.value)}"


class _Suggested(Option):
    """An option that a message suggests, and does not only mention."""

    def __repr__(self) -> str:
        return repr(Option(*self))


class OwnLevel(float):
    """A suggested number that was read from one pair of images, and so is wrong for any other pair."""


_SPELLING: ContextVar[Callable[[Option], str]] = ContextVar("spelling", default=str)


class Message(str):
    """Text that reads as Python. Join it to other text with `+`: an f-string would lose its options.

    >>> message = "Pass " + option("nan", "omit") + "."
    >>> message, spell(message, lambda option: f"--{option.name} {option.value}")
    ('Pass nan="omit".', 'Pass --nan omit.')
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Message:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def __add__(self, other: str) -> Message:
        return Message(self, other)

    def __radd__(self, other: str) -> Message:
        return Message(other, self)


def option(name: str, value: Any = ...) -> Message:
    """Suggest an option. Pasting it must give the right number for the reading that the message names."""
    return Message(_Suggested(name, value))


def quoted(name: str, value: Any = ...) -> Message:
    """Mention an option without suggesting its value: the user's own, or an example of its form."""
    return Message(Option(name, value))


def join(separator: str, texts: Iterable[str]) -> Message:
    return Message(*[part for text in texts for part in (separator, text)][1:])


def one_of(alternatives: Iterable[str]) -> Message:
    """Join alternatives as in "a, b, or c"."""
    *others, last = alternatives
    return join(", ", [*others, "or " + last if others else last])


def options_in(text: str) -> list[Option]:
    return [part for part in _flat(text) if isinstance(part, _Suggested)]


def for_one_of(count: int, text: str, remedy: str = "score that pair in a run of its own") -> str:
    """Return a message about one of several pairs. Add a warning if it suggests an `OwnLevel`."""
    own = [name for name, value in options_in(text) if isinstance(value, OwnLevel)]
    if count == 1 or not own:
        return text
    return text + " The number for " + quoted(own[0]) + " holds for no other pair, so " + remedy + "."


def spell(text: str, spelling: Callable[[Option], str]) -> str:
    """Spell a message's options in another way. Its other text, which may be the user's, is not touched."""
    return "".join(spelling(part) if isinstance(part, Option) else part for part in _flat(text))


@contextlib.contextmanager
def spelled_as(spelling: Callable[[Option], str]) -> Iterator[None]:
    """Let an interface choose how options are spelled in all that is printed or written meanwhile."""
    token = _SPELLING.set(spelling)
    try:
        yield
    finally:
        _SPELLING.reset(token)


def as_shown(text: str) -> str:
    """Spell a message's options for the interface that is in use."""
    return spell(text, _SPELLING.get())


def renamed(text: str, name: str, new_name: str) -> Message:
    """Let a message suggest another option in place of one."""
    return Message(
        *(
            part._replace(name=new_name) if isinstance(part, Option) and part.name == name else part
            for part in _flat(text)
        )
    )


def _flat(text: str | Option) -> Iterator[str | Option]:
    if isinstance(text, Message):
        for part in text.parts:
            yield from _flat(part)
    else:
        yield text

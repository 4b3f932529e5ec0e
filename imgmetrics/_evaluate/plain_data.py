"""Write rows as lines of JSON, and read them back without running or importing anything that they name.

A list, a number, a string and None stand for themselves. Any other value is `{tag: [parts]}`. The tag of a
record (a named tuple, a dataclass or an enumeration) can only choose among classes that are already known.
"""

import base64
import dataclasses
import enum
import functools
import json
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from imgmetrics._core.advice import Message
from imgmetrics._core.errors import InputError
from imgmetrics._scoring.scores import Scores

_PACKAGE = "imgmetrics"
_AS_THEY_ARE = frozenset({type(None), bool, int, float, str})
_SAME = "same"  # refers to an earlier value by its number, as the rows of a batch share their conventions
_ARRAY_KINDS = "biufcSU"
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.kind not in _ARRAY_KINDS:
        raise InputError(f"an array of {array.dtype} is not plain data")
    return [array.dtype.str, list(array.shape), base64.b64encode(array.tobytes()).decode()]


def _array(parts: list[Any]) -> Any:
    dtype, shape, content = parts
    return np.frombuffer(bytearray(base64.b64decode(content)), dtype).reshape(shape)  # never of objects


def _mapping_parts(mapping: Any) -> list[Any]:
    return [*mapping, *mapping.values()]


def _mapping(parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(parts[: len(parts) // 2], parts[len(parts) // 2 :], strict=True))


def _scores(parts: list[Any]) -> Scores:
    scores = Scores(_mapping(parts[1:]))
    scores.left_out = parts[0]
    return scores


_CODECS: dict[type, tuple[Callable[[Any], Iterable[Any]], Callable[[list[Any]], Any]]] = {
    tuple: (iter, tuple),
    set: (iter, set),
    frozenset: (iter, frozenset),
    dict: (_mapping_parts, _mapping),
    Counter: (_mapping_parts, lambda parts: Counter(_mapping(parts))),
    Scores: (lambda scores: [scores.left_out, *_mapping_parts(scores)], _scores),
    Message: (lambda message: message.parts, lambda parts: Message(*parts)),
    complex: (lambda value: [value.real, value.imag], lambda parts: complex(*parts)),
    bytes: (lambda content: [content.hex()], lambda parts: bytes.fromhex(*parts)),
    type(...): (lambda _: [], lambda _: ...),
    np.ndarray: (_array_parts, _array),
    np.generic: (_array_parts, lambda parts: _array(parts)[()]),
}
_MAKERS = {kind.__name__: make for kind, (_, make) in _CODECS.items()}
"""The function that makes a value of each tag.

A record is added when this process writes one, or finds its class in a module that it trusts.
"""


@functools.cache
def _writer_of(kind: type[Any]) -> tuple[str, Callable[[Any], Iterable[Any]]] | None:
    """Return a type's tag and the function that takes a value apart, or None if it is not plain data."""
    kind = np.generic if issubclass(kind, np.generic) else kind
    if kind in _CODECS:
        return kind.__name__, _CODECS[kind][0]
    parts_of: Callable[[Any], Iterable[Any]]
    make: Callable[[list[Any]], Any]
    if issubclass(kind, enum.Enum):
        names, parts_of, make = ["name"], lambda member: [member.name], lambda parts: kind[parts[0]]
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        names, parts_of, make = list(kind._fields), iter, kind._make  # type: ignore[attr-defined]
    elif dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        parts_of, make = functools.partial(_attributes, names), functools.partial(_instance, kind)
    else:
        return None
    # Our records may move between modules, and a spawned process has another name for the main one.
    is_ours = kind.__module__.partition(".")[0] == _PACKAGE
    owner = _PACKAGE if is_ours else kind.__module__.replace("__mp_main__", "__main__")
    tag = f"{owner}.{kind.__qualname__}.{zlib.crc32(' '.join(names).encode()):x}"
    _MAKERS[tag] = make
    return tag, parts_of


def _attributes(names: list[str], record: Any) -> list[Any]:
    return _mapping_parts({name: getattr(record, name) for name in names} | getattr(record, "__dict__", {}))


def _instance(kind: type[Any], parts: list[Any]) -> Any:
    """Make a dataclass as it was, without running its constructor again."""
    record = object.__new__(kind)
    for name, value in _mapping(parts).items():
        object.__setattr__(record, name, value)
    return record


def as_line(value: Any) -> bytes:
    """Write a value as one line of JSON.

    If a part of it is not plain data, raise an `InputError` whose message is a clause that names that part.
    """
    numbers: dict[int, tuple[int, Any]] = {}  # each value is kept, so that no other gets its id

    def plain(item: Any) -> Any:
        if type(item) is list:
            return each_plain(item)
        if id(item) in numbers:
            return {_SAME: numbers[id(item)][0]}
        if not (writer := _writer_of(type(item))):  # type: ignore[arg-type]
            raise InputError(f"a {type(item).__name__} is not plain data")
        written = {writer[0]: each_plain(writer[1](item))}
        numbers[id(item)] = len(numbers), item
        return written

    def each_plain(items: Iterable[Any]) -> list[Any]:
        return [item if type(item) in _AS_THEY_ARE else plain(item) for item in items]

    return _ENCODER.encode(each_plain([value])[0]).encode() + b"\n"


def from_lines(content: bytes, modules: Iterable[str] = ()) -> Iterator[Any]:
    """Yield each line's value. Its records are ours, or those of the loaded `modules`.

    Anything else raises `ValueError`.
    """
    made: list[Any] = []

    def value_of(written: dict[str, Any]) -> Any:
        ((tag, parts),) = written.items()
        if tag == _SAME:
            return made[parts]
        if tag not in _MAKERS:
            _learn_records(set(modules))
        if tag not in _MAKERS:
            raise ValueError(f"the record {tag[:100]!r} is not known here")
        made.append(_MAKERS[tag](parts))
        return made[-1]

    decoder = json.JSONDecoder(object_hook=value_of)
    for line in content.splitlines():
        made.clear()
        try:
            yield decoder.decode(line.decode("ascii"))
        except (TypeError, LookupError, AttributeError, RecursionError) as error:
            raise ValueError(repr(error)) from error


def _learn_records(modules: set[str]) -> None:
    """Look through loaded modules, for a process that reads a record before it has written one."""
    for name, module in list(sys.modules.items()):
        if name in modules or name.partition(".")[0] == _PACKAGE:
            for member in list(getattr(module, "__dict__", {}).values()):
                if issubclass(type(member), type):
                    _writer_of(member)

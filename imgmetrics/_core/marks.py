"""The mark that tells our files from those of users. In text it has a checksum, which shows any edit."""

import re
import zlib

MARK = "Made by imgmetrics"
MARK_KEY = "generator"
"""Under which JSON holds the mark."""
BLANK_MARK = f"{MARK} (checksum ????????)"
"""Stands in a text until `signed` fills it in."""

FILLED_MARK = re.compile(rf"{MARK} \(checksum [0-9a-f]{{8}}\)".encode())


def signed(text: str, kind: str) -> str:
    """Fill in the blank mark of a finished text.

    >>> text = signed(f"1 & 2 % {BLANK_MARK}", "a table")
    >>> is_signed(text.encode(), "a table"), is_signed(f"{text} My notes".encode(), "a table")
    (True, False)
    """
    return text.replace(BLANK_MARK, _mark_of(text.encode("utf-8", "backslashreplace"), kind))


def is_signed(content: bytes, kind: str) -> bool:
    """Tell whether all of a text is what we wrote as this kind of file."""
    return _mark_of(FILLED_MARK.sub(BLANK_MARK.encode(), content), kind).encode() in content


def _mark_of(content: bytes, kind: str) -> str:
    # White space does not count, as Git and editors change line endings and indents.
    checksum = zlib.crc32(content.translate(None, b" \t\r\n"), zlib.crc32(kind.encode()))
    return f"{MARK} (checksum {checksum:08x})"

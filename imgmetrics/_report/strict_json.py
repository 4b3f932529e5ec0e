"""Records as strict JSON, which has no NaN and no infinity."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

FORMAT = 1


def document(**parts: object) -> dict[str, Any]:
    """Return the parts as plain data, with the format's version. NaN becomes None, and infinity "inf"."""
    return {"format": FORMAT, **_plain(parts)}


def as_text(data: Mapping[str, object]) -> str:
    return json.dumps(data, indent=2, allow_nan=False)


def _plain(value: object) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value

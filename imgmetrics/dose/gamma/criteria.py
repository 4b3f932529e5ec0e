"""The criteria of a gamma test, and the protocols that fix them."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple, get_args

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import number
from imgmetrics._inputs.options import check_choice, check_positive
from imgmetrics._scoring.requirements import looks_like_fraction

Normalization = float | Literal["max"] | None
SearchName = Literal["exact", "voxel"]
_TEXT = re.compile(r"(\d*[.,]?\d+) ?%? ?([gl])? ?/ ?(\d*[.,]?\d+) ?(?:mm)?[ ,:/_-]*(global|local|g|l)?")


class Protocol(NamedTuple):
    name: str
    criteria: Mapping[str, Any]
    tolerance: float
    action: float


PROTOCOLS = {
    "tg218": Protocol(
        "TG-218",
        {"dose_percent": 3, "distance_mm": 2, "cutoff_percent": 10, "local": False, "search": "exact"},
        95,
        90,
    )
}


@dataclass(frozen=True, slots=True)
class Criteria:
    dose_percent: float = 3
    distance_mm: float = 2
    cutoff_percent: float = 10
    local: bool = False
    normalization_dose: Normalization = None
    max_gamma: float | None = None
    search: SearchName = "exact"

    def __post_init__(self) -> None:
        for name in ("dose_percent", "distance_mm"):
            check_positive(name, getattr(self, name))
        if isinstance(self.normalization_dose, str):
            check_choice("normalization_dose", self.normalization_dose, ["max"])
        elif self.normalization_dose is not None:
            check_positive("normalization_dose", self.normalization_dose)
        if not isinstance(self.cutoff_percent, numbers.Real) or not 0 <= self.cutoff_percent < math.inf:
            raise InputError(
                f"cutoff_percent must be a number from 0 up, such as 10, not {self.cutoff_percent!r}."
            )
        if self.max_gamma is not None and not (
            isinstance(self.max_gamma, numbers.Real) and self.max_gamma > 1
        ):
            raise InputError(
                option("max_gamma") + f" must be above 1, or failures would pass. It is {self.max_gamma!r}."
            )
        check_choice("search", self.search, get_args(SearchName))

    @property
    def label(self) -> str:
        return (
            f"{number(self.dose_percent)}%/{number(self.distance_mm)}mm {'local' if self.local else 'global'}"
        )

    def each_of(self, texts: str | Iterable[str] | None) -> list[Criteria]:
        """Return these criteria with the dose and distance of each text.

        >>> [each.label for each in Criteria().each_of(["3%/2mm", "2,5 % / 2 mm local"])]
        ['3%/2mm global', '2.5%/2mm local']
        """
        listed = [texts] if isinstance(texts, str) else list(texts or ())
        return list(dict.fromkeys(map(self._with, listed))) or [self]

    def _with(self, text: str) -> Criteria:
        match = _TEXT.fullmatch(" ".join(str(text).lower().split()))
        if not match:
            raise InputError(f"{text!r} is not a gamma criterion. Write it as 3%/2mm, or as '2%/2mm local'.")
        dose, distance = (float(part.replace(",", ".")) for part in match.group(1, 3))
        kind = match[4] or match[2]
        return replace(
            self, dose_percent=dose, distance_mm=distance, local=kind[0] == "l" if kind else self.local
        )


def criteria_in(options: Mapping[str, Any]) -> list[Criteria]:
    """Return the criteria that a call asks for, with those of its protocol first."""
    given = {field.name: options[field.name] for field in fields(Criteria) if field.name in options}
    if options.get("gamma") and (clashing := given.keys() & {"dose_percent", "distance_mm"}):
        raise InputError(
            option(min(clashing))
            + " would be ignored, as "
            + option("gamma")
            + " gives it too. Pass one of them."
        )
    _check_least_rate(options.get("min_pass_rate", 0))
    if "protocol" not in options:
        return Criteria(**given).each_of(options.get("gamma"))
    check_choice("protocol", options["protocol"], PROTOCOLS)
    name, fixed, _, _ = PROTOCOLS[options["protocol"]]
    if clashing := {key for key in given.keys() & fixed.keys() if given[key] != fixed[key]}:
        raise InputError(
            f"{name} sets "
            + quoted(min(clashing), fixed[min(clashing)])
            + ". Leave that option out, or the protocol."
        )
    first = Criteria(**{**given, **fixed})
    return list(dict.fromkeys([first, *first.each_of(options.get("gamma"))]))


def _check_least_rate(least: object) -> None:
    percent = float(least) if isinstance(least, numbers.Real) else math.nan
    if not 0 <= percent <= 100 or looks_like_fraction(percent):
        guess = f" Did you mean {100 * percent:g}?" if looks_like_fraction(percent) else ""
        raise InputError(
            option("min_pass_rate") + f" is in percent, above 1 and up to 100. It is {least!r}.{guess}"
        )

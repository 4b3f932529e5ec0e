"""Dose-volume metrics, from sampled doses and their volumes rather than from bins."""

from __future__ import annotations

import bisect
import math
import re
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from imgmetrics._core.advice import quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.dose_units import converted, unit_named
from imgmetrics._core.elementwise import ratio
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.text import number, percentage
from imgmetrics.dose.geometry.grid import Grid
from imgmetrics.dose.geometry.interpolation import isodose_volume
from imgmetrics.dose.geometry.sampling import NOTHING, Sampled
from imgmetrics.dose.geometry.structures import Structure
from imgmetrics.dose.units import needs_grays

Interpolation = Literal["steps", "linear"]
_AMOUNT = r"(\d*[.,]?\d+)"
_METRIC = re.compile(rf"([dv])_?{_AMOUNT}_?(%|cc|cm3|gy|cgy)?(?:\[?(%|cc|gy)\]?)?")
_EUD = re.compile(rf"g?eud[_(\[]?(?:a=)?([+-]?{_AMOUNT})[)\]]?")
_ROUNDING = 1e-9
_KNOWN = "D95%, D95%[%], D2cc, V20Gy, V20Gy[%], V95%, mean, min, max, median, volume, gEUD(4), HI, CI or GI"


class PrescriptionNeededError(InputError):
    pass


class Dvh:
    """The doses within one structure.

    Attributes
    ----------
    volume_cc, covered_cc : float
        The whole structure, and the part that has a dose. Every metric is of the covered part.
    unit : str
        Of the doses: "Gy", "cGy", "relative", or "" if the dose states none. VxGy then takes it to be Gy.
    findings : list of Finding
        A warning if those differ, and anything odd about the contours.
    """

    def __init__(
        self,
        name: str,
        sampled: Sampled,
        prescription: float | None = None,
        interpolation: Interpolation = "steps",
        isodose_volumes: tuple[float, float] = (math.nan, math.nan),
        unit: str = "",
    ) -> None:
        """`isodose_volumes` receive the prescription, and half of it, anywhere in the dose."""
        self.name, self.prescription, self.interpolation, self.sampling = (
            name,
            prescription,
            interpolation,
            sampled.sampling,
        )
        self._isodose_volumes, self._has_volumes = isodose_volumes, not np.isnan(sampled.volumes_cc).any()
        self.unit, self.unknown_share = unit, sampled.unknown_share
        values, sizes = np.asarray(sampled.doses, np.float64), sampled.sizes
        whole = float(np.broadcast_to(sizes, values.shape).sum() if np.ndim(sizes) else sizes * values.size)
        is_known = np.isfinite(values)
        if not is_known.all():
            values, sizes = values[is_known], sizes[is_known] if isinstance(sizes, np.ndarray) else sizes
        # Hottest last. Samples of one size need no order of their own, and are much faster to sort.
        self._sizes: Array | float = sizes
        if isinstance(sizes, np.ndarray):
            order = np.argsort(values)
            self._doses, self._sizes = values[order], sizes[order]
            self._hottest = np.append(0, sizes[order[::-1]].cumsum())
        else:
            self._doses = np.sort(values)
        self._total = float(self._volume_of_hottest(values.size))
        extremes = np.append(
            sampled.extremes[np.isfinite(sampled.extremes)], self._doses[[0, -1]] if values.size else []
        )
        self._least, self._greatest = (
            (float(extremes.min()), float(extremes.max())) if values.size else (math.nan, math.nan)
        )
        self.volume_cc = whole + sampled.outside_cc if self._has_volumes else math.nan
        self.covered_cc = self._total if self._has_volumes else math.nan
        self.findings = self._coverage_findings(whole + sampled.outside_cc)

    def _coverage_findings(self, whole: float) -> list[Finding]:
        if not whole:
            return [
                Finding("structure-empty", "note", f"{self.name} encloses no volume, so it has no metrics.")
            ]
        if not self.unknown_share:
            return []
        message = (
            f"{percentage(self.unknown_share)} of {self.name} "
            f"({number(self.volume_cc - self.covered_cc, 4)} of {number(self.volume_cc, 4)} cc) has no known "
            "dose. Its metrics and percentages are of the rest; use a dose grid that covers it, without "
            "missing values."
        )
        return [Finding("structure-outside-grid", "warning", message)]

    def of_samples(self, sampled: Sampled) -> Dvh:
        """Return a DVH with the same settings, of other samples."""
        return Dvh(
            self.name, sampled, self.prescription, self.interpolation, self._isodose_volumes, self.unit
        )

    def _volume_of_hottest(self, counts: Any) -> Any:
        return self._hottest[counts] if isinstance(self._sizes, np.ndarray) else counts * self._sizes

    def __repr__(self) -> str:
        doses = ", ".join(f"{name} {number(self.metric(name), 4)}" for name in ("min", "mean", "max"))
        return f"Dvh({self.name}: {number(self.volume_cc, 4)} cc, {doses})"

    def curve(self, doses: Array) -> Array:
        """Return the percentage of the covered volume that receives at least each dose."""
        counts = self._doses.size - np.searchsorted(self._doses, np.asarray(doses) * (1 - _ROUNDING))
        return np.asarray(self._volume_of_hottest(counts) * ratio(100, self._total))

    def metric(self, name: str) -> float:
        """Return a metric by name; NaN where it is undefined.

        Parameters
        ----------
        name : str
            "D95%", "D2cc", "mean", "min", "max", "median" and "gEUD(4)" are doses; with "[%]" after them, in
            percent of the prescription. "V20Gy", "V95%" (of the prescription) and "volume" are in cc;
            "V20Gy[%]" is a percentage of the covered volume. "HI" is ICRU 83's (D2% - D98%) / D50%. "CI" and
            "GI" are Paddick's conformity and gradient indices.
        """
        text = "".join(str(name).lower().split())
        if match := _METRIC.fullmatch(text):
            return self._at(name, match[1], float(match[2].replace(",", ".")), match[3], match[4])
        key = text.removeprefix("d").removesuffix("[%]").removesuffix("[gy]").removesuffix("imum")
        doses: dict[str, Callable[[], float]] = {
            "mean": lambda: self._equivalent_dose(1),
            "min": lambda: self._dose_to(1.0),
            "max": lambda: self._dose_to(0.0),
            "median": lambda: self._dose_to(0.5),
        }
        others: dict[str, Callable[[], float]] = {
            "volume": lambda: self._in_cc(self.volume_cc),
            "hi": lambda: ratio(self._dose_to(0.02) - self._dose_to(0.98), self._dose_to(0.5)),
            "ci": self._conformity,
            "gi": lambda: ratio(*self._prescribed_volumes()[::-1]),
        }
        if text in others:
            return others[text]()
        if exponent := _EUD.fullmatch(key):
            doses[key] = lambda: self._equivalent_dose(float(exponent[1].replace(",", ".")))
        if key not in doses:
            raise InputError(f"There is no DVH metric {name!r}. Write one such as {_KNOWN}.")
        return doses[key]() * self._factor_for(name)

    def _factor_for(self, name: str) -> float:
        """Return what turns a dose into the unit that a metric's name asks for."""
        wanted = unit_of(name, "")
        if wanted == "%":
            return 100 / self._prescribed()
        return 1 / self._from_gray(1, name) if wanted == "Gy" else 1

    def _from_gray(self, gray: float, name: str) -> float:
        if self.unit == "relative":
            raise needs_grays(name)
        return converted(gray, "Gy", self.unit or "Gy")

    def _at(self, name: str, kind: str, amount: float, unit: str | None, wanted: str | None) -> float:
        if kind == "d" and wanted != "cc":
            factor = self._factor_for(name)
            if unit in ("cc", "cm3"):
                return factor * self._dose_to(ratio(self._in_cc(amount), self._total))
            if unit in ("%", None) and amount <= 100:
                return factor * self._dose_to(amount / 100)
        if kind == "v" and unit in ("%", "gy", "cgy") and wanted != "gy":
            gray = level_in_gray(name)
            level = amount * self._prescribed() / 100 if gray is None else self._from_gray(gray, name)
            volume = self._volume_with(level) if self._total else math.nan
            return ratio(100 * volume, self._total) if wanted == "%" else self._in_cc(volume)
        raise InputError(f"The DVH metric {name!r} is unclear. Write it with its unit, such as {_KNOWN}.")

    def _dose_to(self, share: float) -> float:
        """Return the highest dose that at least a share of the volume receives."""
        if not self._total or not share <= 1 + _ROUNDING:
            return math.nan
        if share <= 0 or share >= 1:
            return self._greatest if share <= 0 else self._least
        hottest_first = self._doses[::-1]
        if self.interpolation == "linear":  # numpy.percentile's, extended to voxels of unequal volume
            volumes = self._volume_of_hottest(np.arange(self._doses.size + 1))
            middles = (volumes[1:] + volumes[:-1]) / 2
            return float(np.interp(middles[0] + share * (middles[-1] - middles[0]), middles, hottest_first))
        wanted = share * self._total * (1 - _ROUNDING)
        return float(
            hottest_first[bisect.bisect_left(range(1, self._doses.size), wanted, key=self._volume_of_hottest)]
        )

    def _equivalent_dose(self, exponent: float) -> float:
        """Return Niemierko's generalised equivalent uniform dose, a power mean."""
        weights = self._sizes if isinstance(self._sizes, np.ndarray) else None
        if not self._total:
            return math.nan
        if exponent == 1:
            return float(np.average(self._doses, weights=weights).clip(self._least, self._greatest))
        scale = self._doses[-1 if exponent > 0 else 0]  # so that no power overflows
        if scale <= 0:
            return 0.0
        shares = self._doses.clip(0, None) / scale
        if not exponent:
            return float(scale * np.exp(np.average(np.log(shares), weights=weights)))
        return float(scale * np.average(shares**exponent, weights=weights) ** (1 / exponent))

    def _conformity(self) -> float:
        overlap = self._volume_with(self._prescribed())
        return ratio(overlap**2, self._total * max(self._isodose_volumes[0], overlap))

    def _prescribed_volumes(self) -> tuple[float, float]:
        self._prescribed()
        return self._isodose_volumes

    def _volume_with(self, dose: float) -> float:
        return float(self.curve(np.array(dose))) / 100 * self._total if self._total else 0.0

    def _in_cc(self, volume: float) -> float:
        if not self._has_volumes:
            raise InputError(
                "A volume needs the spacing of three axes, which is never guessed. Pass it in mm, as in "
                + quoted("spacing", 2.5)
                + ". A single plane has no volume: ask for a percentage, as in V5Gy[%]."
            )
        return volume

    def _prescribed(self) -> float:
        if self.prescription is None:
            raise PrescriptionNeededError(
                f"Vx%, [%] of a dose, CI and GI need the prescription of {self.name}. Pass it, as in "
                + quoted("prescription", 60)
                + "."
            )
        return self.prescription


def dvh_of(
    structure: Structure,
    dose: Image,
    sampled: Sampled,
    prescription: float | None,
    interpolation: Interpolation,
    *,
    unit: str,
    threads: int | None = None,
) -> Dvh:
    volumes = (math.nan, math.nan)
    if prescription is not None:
        volumes = (
            _volume_at(dose, prescription, sampled, threads),
            _volume_at(dose, prescription / 2, sampled, threads),
        )
    histogram = Dvh(structure.name, sampled, prescription, interpolation, volumes, unit)
    odd = structure.findings
    histogram.findings = odd + [
        each for each in histogram.findings if not (odd and each.code == "structure-empty")
    ]
    return histogram


def _volume_at(dose: Image, level: float, sampled: Sampled, threads: int | None) -> float:
    """Measure all that receives a dose as the structure was: interpolated, by voxels, or by their count."""
    if not (dose.geometry and dose.geometry.spacing and len(dose.shape) == 3):
        return np.count_nonzero(dose.pixels >= level) * (
            1.0 if np.isnan(sampled.volumes_cc).any() else math.nan
        )
    grid = Grid.of(dose.geometry, dose.shape, dose.name)
    if sampled.sampling == "interpolated":
        return isodose_volume(np.ascontiguousarray(dose.pixels), grid, level, threads)
    return grid.volume_of(dose.pixels >= level)


def unit_of(metric: str, dose_unit: str) -> str:
    """Return the unit of a known metric. An index has none."""
    text = "".join(metric.lower().split())
    match = _METRIC.fullmatch(text)
    if text.endswith("[%]") or (match and match[4] == "%"):
        return "%"
    if text.endswith("[gy]") or (match and match[4] == "gy"):
        return "Gy"
    return "cc" if text.startswith("v") else "" if text in ("hi", "ci", "gi") else dose_unit


def level_in_gray(metric: str) -> float | None:
    """Return the dose in a metric such as V20Gy, in Gy, or None if it has none."""
    match = _METRIC.fullmatch("".join(metric.lower().split()))
    if not (match and match[1] == "v" and match[3] in ("gy", "cgy")):
        return None
    return converted(plain_number(match[2], unit_named(match[3]), metric), unit_named(match[3]), "Gy")


def plain_number(digits: str, unit: str, text: object) -> float:
    """Read a number in a goal or a metric, unless its mark could also stand for thousands."""
    # A dose in cGy is in the thousands, so there a point can be a separator too.
    if re.fullmatch(rf"[1-9]\d{{0,2}}[,{'.' if unit == 'cGy' else ''}]\d{{3}}", digits):
        raise InputError(
            f"In {text!r}, the mark in {digits} could be a decimal one or stand for thousands. Write the "
            "number without it."
        )
    return float(digits.replace(",", "."))


def needs_prescription(metric: str) -> bool:
    try:
        Dvh("", NOTHING).metric(metric)
    except PrescriptionNeededError:
        return True
    return False


def check_metric(name: str) -> None:
    """Refuse a name that is no metric, before any work is done."""
    Dvh("", NOTHING, prescription=1.0).metric(name)

"""Read one scan from a PTW water tank's .mcc file."""

import re

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted, folded
from imgmetrics.dose.readers.table_words import Units
from imgmetrics.dose.readers.tables import profile_of
from imgmetrics.loaders.numbers import numbers_in
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.tables import split_line, text_among_numbers


def read(request: Request) -> Image:
    """Read the scan that the key names: by its number, or by words such as "crossplane 100"."""
    text = text_among_numbers(request)
    scans = dict(re.findall(r"(?ms)^\s*BEGIN_SCAN\s+(\d+)\s*$(.*?)^\s*END_SCAN\s", text))
    if not scans or len(scans) != len(re.findall(r"BEGIN_SCAN\s", text)) or "END_SCAN_DATA" not in text:
        raise request.damaged("its scans are cut short, or share a number")
    described = {number: _description(scan) for number, scan in scans.items()}
    key = folded(str(request.key or "")).strip()
    chosen = (
        [key]
        if key in scans
        else [each for each, words in described.items() if set(key.split()) <= set(words.split())]
    )
    if len(chosen) != 1:
        listed = "; ".join(f"{number}: {words}" for number, words in described.items())
        raise InputError(
            f"{request.name} holds {counted(len(scans), 'scan')} ({listed}). Choose one, as in "
            + option("key", next(iter(chosen or scans)))
            + "."
        )
    lines = scans[chosen[0]].partition("BEGIN_DATA")[2].partition("END_DATA")[0].splitlines()
    rows = [numbers_in(split_line(line, " ")[:2]) or [] for line in lines if line.strip()]
    if set(map(len, rows)) != {2}:
        raise request.damaged(f"scan {chosen[0]} does not have a position and a dose in each row")
    positions, doses = np.array(rows).T
    units = Units(re.findall(r"MEAS_UNIT=.*", scans[chosen[0]]), request.name)
    return units.applied_to(profile_of(positions, doses, request.name))


def _description(scan: str) -> str:
    fields = dict(re.findall(r"(\w+)=(.*)", scan))
    kind = fields.get("SCAN_CURVETYPE", "scan").strip().lower().replace("_", " ")
    depth = numbers_in(fields.get("SCAN_DEPTH", "").split())
    return f"{kind} at {depth[0]:g} mm" if depth else kind


def list_members(request: Request) -> list[str]:
    return [f"scan {number}" for number in re.findall(r"BEGIN_SCAN\s+(\d+)", text_among_numbers(request))]

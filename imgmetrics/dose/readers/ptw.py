"""Read the scans of a PTW water tank's .mcc file."""

import math
import re
from collections.abc import Mapping

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.declarations import ScanLine
from imgmetrics.dose.readers import scans
from imgmetrics.loaders.numbers import numbers_in
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.tables import text_among_numbers

SIGNATURE = rb"(?i)\s*BEGIN_SCAN_DATA"
_SIGNS = {
    "CROSSPLANE_AXIS_DIR": {"": 1, "LEFT_RIGHT": 1, "RIGHT_LEFT": -1},
    "INPLANE_AXIS_DIR": {"": 1, "TARGET_GUN": 1, "GUN_TARGET": -1},
    "DEPTH_AXIS_DIR": {"": 1, "UP_DOWN": 1, "DOWN_UP": -1},
}
_ZERO = "SCAN_OFFAXIS_CROSSPLANE", "SCAN_OFFAXIS_INPLANE", "SCAN_DEPTH"
_CURVES: dict[str, tuple[str, Array | None]] = {
    "CROSSPLANE_PROFILE": ("crossplane profile", scans.CROSSPLANE),
    "INPLANE_PROFILE": ("inplane profile", scans.INPLANE),
    "PDD": (scans.DEPTH_DOSE, scans.DEPTH),
}
_READOUT_DEGREES = 0.25  # an upright gantry may be logged as 359.9


def scans_in(request: Request) -> dict[str, scans.Scan]:
    text = text_among_numbers(request)
    blocks = dict(re.findall(r"(?ims)^\s*BEGIN_SCAN\s+(\d+)\s*$(.*?)^\s*END_SCAN\s", text))
    is_whole = re.search("(?i)END_SCAN_DATA", text)
    if not (blocks and is_whole) or len(blocks) != len(re.findall(r"(?i)BEGIN_SCAN\s", text)):
        raise request.damaged("its scans are cut short, or share a number")
    found = {}
    for number, block in blocks.items():
        data = re.search("(?is)BEGIN_DATA(.*)END_DATA", block)
        rows = scans.rows_of(data[1].splitlines() if data else (), 2)
        if rows is None or rows.shape[1] != 2:
            raise request.damaged(f"scan {number} does not have a position and a dose in each row")
        header = {name: value.strip() for name, value in re.findall(r"(\w+) *=(.*)", block.upper())}
        titles = re.findall("(?i)MEAS_UNIT *=.*", block)
        found[number] = scans.Scan(_line_of(header, request), rows[:, 0], rows[:, 1], titles)
    return found


def _line_of(header: Mapping[str, str], request: Request) -> ScanLine:
    def number(name: str) -> float:
        if (found := numbers_in([header.get(name) or "0"])) is None:
            raise request.damaged(f"a scan's {name} is not a number")
        return found[0]

    curve = header.get("SCAN_CURVETYPE", "")
    kind, direction = _CURVES.get(curve, ("other scan", None))
    signs: Array = np.array([known.get(header.get(name, ""), 0) for name, known in _SIGNS.items()])
    zero = np.array(list(map(number, _ZERO))) * (1 if direction is None else 1 - direction)
    field = [side for name in ("FIELD_CROSSPLANE", "FIELD_INPLANE") if (side := number(name))]
    wedge, is_electrons = number("WEDGE_ANGLE"), header.get("MODALITY", "X") != "X"
    if header.get("SCAN_DIAGONAL", "NOT_DIAGONAL") != "NOT_DIAGONAL":
        kind, direction = "diagonal profile", scans.diagonal_of(field, has_wedge=bool(wedge))
    elif number("SCAN_ANGLE"):
        direction = None
    gantry = math.remainder(number("GANTRY") - number("GANTRY_UPRIGHT_POSITION"), 360)
    is_tilted = number("INCLINATION_ANGLE") or not abs(gantry) <= _READOUT_DEGREES
    has_depth = curve == "PDD" or header.get("SCAN_DEPTH")
    if is_tilted or not (signs.all() and has_depth):
        direction = None
    facts = {
        "{:g}MeV" if is_electrons else "{:g}MV": number("ENERGY"),
        "SSD{:g}": number("SSD"),
        "wedge{:g}": wedge,
        "collimator{:g}": number("COLL_ANGLE"),
    }
    beam = [*scans.field_words(field), *(form.format(value) for form, value in facts.items() if value)]
    beam += ["FFF"] if header.get("FILTER") == "FFF" else []
    beam += ["air"] if header.get("MEAS_MEDIUM") == "AIR" else []
    if direction is None:
        return scans.line_of(kind, zero, None, beam)
    return scans.line_of(kind, zero * signs + 0.0, direction * signs, beam)

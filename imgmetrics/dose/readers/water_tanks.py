"""The formats of water tanks: read one scan of a file, or several."""

from collections.abc import Callable

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.dose.readers import ptw, w2cad
from imgmetrics.dose.readers.scans import Scan, chosen_scan, listed, matching
from imgmetrics.loaders.formats import Format, opened_file
from imgmetrics.loaders.given_files import GivenFile
from imgmetrics.loaders.request import Request

_Reader = Callable[[Request], dict[str, Scan]]


def _format(name: str, signature: bytes, scans_in: _Reader) -> Format:
    return Format(
        name,
        signature,
        lambda request: chosen_scan(scans_in(request), request),
        lambda request: [f"scan {number}" for number in scans_in(request)],
    )


_TANKS = {"PTW .mcc": (ptw.SIGNATURE, ptw.scans_in), "w2CAD": (w2cad.SIGNATURE, w2cad.scans_in)}
FORMATS = tuple(_format(name, *reading) for name, reading in _TANKS.items())


def scans_of_one_beam(given: GivenFile, key: object) -> dict[str, Image]:
    """Read the scans that a key names, or all of them, by their numbers."""
    with opened_file(given) as (file_format, request):
        if file_format.name not in _TANKS:
            raise InputError(
                f"{request.name} is a {file_format.name} file, not a water tank's ({' or '.join(_TANKS)}). "
                "Pass the scans first. Place any other measurement with "
                + option("plane")
                + " and "
                + option("at")
                + ", and not with "
                + quoted("entry")
                + "."
            )
        scans = _TANKS[file_format.name][1](request)
    chosen = {number: scans[number] for number in matching(scans, key)}
    if not chosen:
        raise InputError(
            f"{listed(scans, request.name)} No scan matches " + quoted("reference_key", key) + "."
        )
    if len(beams := dict.fromkeys(scan.line.beam for scan in chosen.values())) > 1:
        words = next(iter(beams))
        numbers = [number for number, scan in chosen.items() if scan.line.beam == words]
        example = words if matching(scans, words) == numbers else ",".join(numbers)
        raise InputError(
            f"{request.name} holds scans of {len(beams)} beams ({'; '.join(beams)}), but a dose volume holds "
            "one beam. Choose its scans by those words or by their numbers, as in "
            + quoted("reference_key", example)
            + "."
        )
    return {number: scan.image(f"scan {number} of {request.name}") for number, scan in chosen.items()}

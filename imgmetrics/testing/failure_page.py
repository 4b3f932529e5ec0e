"""Show failed checks: one HTML page for a run, and a picture of the differences for each image."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.options import DEFAULTS, ResolvedOptions
from imgmetrics._core.source import as_whole
from imgmetrics._core.text import counted
from imgmetrics._inputs.axes import with_colour_axis
from imgmetrics._inputs.opening import load_image
from imgmetrics._report.packing import PAGE_BYTES
from imgmetrics._report.pages import page
from imgmetrics._report.planes import Planes
from imgmetrics._report.viewer import Viewer, pair_viewer, unlike_viewer
from imgmetrics.testing.differences import channels_last
from imgmetrics.testing.outcome import CheckOutcome
from imgmetrics.testing.records import with_record
from imgmetrics.testing.tolerance import Tolerance
from imgmetrics.testing.verdict import Verdict, verdict_on

_MOST_PICTURED, _MOST_LISTED = 30, 1000


def failure_page(
    outcomes: Sequence[CheckOutcome],
    tolerance_of: Callable[[str], Tolerance] | None = None,
    loading: ResolvedOptions = DEFAULTS,
) -> bytes:
    """Return the HTML page of the failures, reading their files again.

    With `tolerance_of`, the page also gives the likely cause of each failure.
    """
    failures = [outcome for outcome in outcomes if outcome.has_failed]
    entries, room, pictured = [], PAGE_BYTES, min(len(failures), _MOST_PICTURED)
    for index, outcome in enumerate(failures[:_MOST_LISTED]):
        lines, viewer = outcome.lines, None
        if index < pictured:
            lines, viewer = _shown(outcome, tolerance_of, loading, room // (pictured - index))
            room -= viewer.size if viewer else 0
        entries.append({"outcome": outcome, "lines": lines, "viewer": viewer})
    title = f"{len(failures):,} of {counted(len(outcomes), 'image')} failed"
    return page("failures.html", title=title, entries=entries, pictured=pictured, failed=len(failures))


def _shown(
    outcome: CheckOutcome,
    tolerance_of: Callable[[str], Tolerance] | None,
    loading: ResolvedOptions,
    budget: int,
) -> tuple[list[str], Viewer | None]:
    """Return the messages for one failure, and a viewer of those of its images that can be read."""
    sides: dict[str, Image] = {}
    for role, path in (("Baseline", outcome.baseline), ("Output", outcome.output)):
        with contextlib.suppress(InputError, OSError):
            if path:
                image = load_image(path, "reference" if role == "Baseline" else "prediction", loading)
                sides[role] = with_colour_axis(image if tolerance_of else with_record(image, Path(path)))
    with contextlib.suppress(InputError):  # such as an image without a single finite value
        tolerance = tolerance_of(outcome.name) if tolerance_of else Tolerance()
        verdict = verdict_on(sides["Baseline"], sides["Output"], tolerance) if len(sides) == 2 else None
        if verdict and verdict.differences:
            lines = verdict.lines(with_cause=True) if tolerance_of else outcome.lines
            return lines, pair_viewer(Planes(verdict.worst_pair()), budget, roles=list(sides))
    alone = {}
    for role, side in sides.items():
        with contextlib.suppress(InputError):
            alone[role] = Planes(Verdict(side, side).worst_pair())
    return outcome.lines, unlike_viewer(alone, budget) if alone else None


def difference_png(verdict: Verdict) -> bytes | None:
    """Return an opaque PNG of the faded baseline, with the pixels that differ in red.

    Of several pages, it shows the one with the most differences.
    """
    import imagecodecs

    found = verdict.differences
    if found is None or found.beyond is None:
        return None
    beyond = np.atleast_2d(found.beyond)
    pages = beyond.reshape(-1, *beyond.shape[-2:])
    page = int(pages.sum(axis=(1, 2)).argmax())
    pixels = np.ma.getdata(as_whole(channels_last(verdict.reference)))
    grey = np.nan_to_num(
        np.real(pixels.reshape(*pages.shape, -1)[page, ..., :3]).mean(axis=-1, dtype=np.float64),
        posinf=0,
        neginf=0,
    )
    picture = np.repeat(200 + 55 * (grey - grey.min())[..., None] / (np.ptp(grey) or 1), 3, axis=-1).astype(
        np.uint8
    )
    picture[pages[page]] = 220, 0, 0
    return bytes(imagecodecs.png_encode(picture))

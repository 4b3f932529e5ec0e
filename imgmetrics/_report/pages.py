"""Fill the templates of the self-contained HTML pages, and fit their tables to a page."""

from __future__ import annotations

import base64
import functools
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import TYPE_CHECKING

import jinja2
import numpy as np

from imgmetrics import __version__
from imgmetrics._core.advice import Message, as_shown
from imgmetrics._core.marks import BLANK_MARK, signed
from imgmetrics._report.saving import PAGE
from imgmetrics._report.section import Section, narrow_parts

if TYPE_CHECKING:  # matplotlib is slow to import, and a failing test needs only `fragment`
    from matplotlib.figure import Figure

_UNDEFINED = "its formula gives no number here, as where it would divide by zero or no sample counts"
_MOST_NUMBERS = 9  # columns that fit on A4 beside the names
_TABLE_BYTES = 1_600_000  # for all the tables of a page
_MARKUP_BYTES = 26  # the HTML around one cell


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("imgmetrics._report"),
        autoescape=True,
        finalize=lambda value: as_shown(value) if isinstance(value, Message) else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["zip"] = zip
    environment.filters["css_string"] = _css_string
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _css_string(text: str) -> str:
    """Escape text for use within quotes in a style sheet. Nothing is left for HTML to escape."""
    return "".join(each if each.isalnum() else f"\\{ord(each):x} " for each in text)


@functools.cache
def _modules() -> dict[str, str]:
    """Return each script as a data URL, by name. An import map lets them import each other in one file."""
    import matplotlib as mpl

    from imgmetrics._report.plots import error_colours, gamma_colours

    colours = {"error": error_colours(), "gamma": gamma_colours(), "amount": mpl.colormaps["magma"]}
    ramps = {name: each(np.linspace(0, 1, 256), bytes=True)[:, :3].tolist() for name, each in colours.items()}
    sources = {
        path.name.removesuffix(".js"): path.read_bytes()
        for path in (resources.files("imgmetrics._report") / "scripts").iterdir()
    }
    sources["ramps"] = f"export const RAMPS = {ramps};".encode()
    return {name: _data_url(sources[name], "text/javascript") for name in sorted(sources)}


def _data_url(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def page(
    template: str, sections: Sequence[Section] = (), undefined: str = _UNDEFINED, **parts: object
) -> bytes:
    """Fill a template. `undefined` is the footnote that explains the word "undefined" in a table."""
    html = (
        _templates()
        .get_template(template)
        .render(
            version=__version__,
            mark=BLANK_MARK,
            modules=_modules(),
            sections=page_tables(sections),
            why_undefined=undefined,
            **parts,
        )
    )
    return signed(html, PAGE.words).encode("utf-8", "backslashreplace")


def fragment(template: str, **parts: object) -> str:
    """Fill a template that is a part of a page."""
    return _templates().get_template(template).render(**parts)


def embedded(figures: Iterable[Figure]) -> list[tuple[str, str, float]]:
    """Return each figure's title, its picture, and its width in inches."""
    from imgmetrics._report.plots import as_bytes

    return [
        (figure.axes[0].get_title(), _data_url(as_bytes(figure, "png", dpi=150)), figure.get_figwidth())
        for figure in figures
    ]


def page_tables(sections: Sequence[Section]) -> list[Section]:
    """Shorten the longest tables to keep the page small, and split those that are too wide to print."""
    sizes = [
        sum(len(cell.encode(errors="replace")) + _MARKUP_BYTES for row in each.rows for cell in row)
        for each in sections
    ]
    left, allowed = _TABLE_BYTES, {}
    for rank, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):  # small ones stay whole
        allowed[index] = min(sizes[index], left // (len(sizes) - rank))
        left -= allowed[index]
    return [
        part
        for index, section in enumerate(sections)
        for part in narrow_parts(_shortened(section, allowed[index] / max(1, sizes[index])), _MOST_NUMBERS)
    ]


def _shortened(section: Section, share: float) -> Section:
    kept = max(1, int(share * len(section.rows)))
    if kept >= len(section.rows):
        return section
    title = f"{section.title}: the first {kept:,} of {len(section.rows):,} rows. The JSON output has them all"
    return section._replace(title=title, rows=section.rows[:kept])

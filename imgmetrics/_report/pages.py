"""Fill the templates of the self-contained HTML pages."""

import base64
import functools
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from imgmetrics import __version__
from imgmetrics._compare.diagnosis.extremes import Residuals
from imgmetrics._core.advice import Message, as_shown
from imgmetrics._core.finding import Finding
from imgmetrics._core.marks import BLANK_MARK, signed
from imgmetrics._core.metric import AnyMetric
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.page_tables import page_tables
from imgmetrics._report.planes import Planes
from imgmetrics._report.plots import (
    as_bytes,
    distribution_figures,
    error_colours,
    gamma_colours,
    line_figures,
)
from imgmetrics._report.saving import PAGE
from imgmetrics._report.section import Section
from imgmetrics._report.viewer import pair_viewer

_UNDEFINED = "its formula gives no number here, as where it would divide by zero or no sample counts"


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


@functools.cache
def _modules() -> dict[str, str]:
    """Return the address of each script by its name, so that they import each other within one file."""
    colours = {"error": error_colours(), "gamma": gamma_colours(), "amount": mpl.colormaps["magma"]}
    ramps = {name: each(np.linspace(0, 1, 256), bytes=True)[:, :3].tolist() for name, each in colours.items()}
    sources = {
        path.name.removesuffix(".js"): path.read_bytes()
        for path in (resources.files("imgmetrics._report") / "scripts").iterdir()
    }
    sources["ramps"] = f"export const RAMPS = {ramps};".encode()
    return {name: data_url(sources[name], "text/javascript") for name in sorted(sources)}


def data_url(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def page(template: str, sections: Sequence[Section] = (), undefined: str = _UNDEFINED, **parts: Any) -> bytes:
    """`undefined` says why a table may hold that word."""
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


def embedded(figures: Iterable[Figure]) -> list[tuple[str, str, float]]:
    """Return each figure's title, its picture, and its width in inches."""
    return [
        (figure.axes[0].get_title(), data_url(as_bytes(figure, "png", dpi=150)), figure.get_figwidth())
        for figure in figures
    ]


def comparison_page(
    title: str,
    findings: Sequence[Finding],
    sections: Sequence[Section],
    pair: Pair,
    remark: str,
    metrics: Sequence[AnyMetric],
    residuals: Residuals | None,
) -> bytes:
    planes = Planes(pair)
    figures = [*(line_figures(planes) if planes.is_line else []), *distribution_figures(pair)]
    return page(
        "comparison.html",
        sections,
        title=title,
        findings=findings,
        remark=remark,
        viewer=None
        if planes.is_line
        else pair_viewer(planes, metrics=[each for each in metrics if each.has_map], residuals=residuals),
        figures=embedded(figures),
    )

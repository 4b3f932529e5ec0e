"""The HTML page of a comparison."""

import functools
from collections.abc import Sequence

import numpy as np

from imgmetrics._compare.plots import distribution_figures, line_figures
from imgmetrics._core.arrays import Array
from imgmetrics._core.block import Block
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._engine.windows.filters import plane_mask
from imgmetrics._inputs.pair import Pair
from imgmetrics._report.pages import embedded, page
from imgmetrics._report.planes import Plane, Planes
from imgmetrics._report.residuals import Residuals
from imgmetrics._report.section import Section
from imgmetrics._report.viewer import pair_viewer
from imgmetrics._scoring.score import from_black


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
    if planes.is_line:
        viewer, figures = None, line_figures(planes)
    else:
        maps = {each.label: functools.partial(_error_map, each, planes) for each in metrics if each.has_map}
        viewer, figures = pair_viewer(planes, error_maps=maps, residuals=residuals), []
    return page(
        "comparison.html",
        sections,
        title=title,
        findings=findings,
        remark=remark,
        viewer=viewer,
        figures=embedded([*figures, *distribution_figures(pair)]),
    )


def _error_map(metric: AnyMetric, planes: Planes, plane: Plane) -> Array:
    """Return a metric's own error at each pixel of a plane, with NaN outside the mask."""
    pair = from_black(plane.pair) if metric.needs_range else plane.pair
    sources = planes.upright_sources(pair)
    errors, mask = metric.with_range(pair.data_range.value).map_of(Block(sources)), plane_mask(sources)
    return errors if mask is None else np.where(mask[..., 0], errors, np.nan)

"""The base classes of the pixel metrics and of the window metrics."""

from typing import Any, NamedTuple

from imgmetrics._core.elementwise import ratio
from imgmetrics._core.metric import Colour, Layout, Metric, State
from imgmetrics._engine.moments.plain import MOMENTS


class PixelMetric(Metric[Any]):
    """Computed from the `Moments`, of one image or of many at once."""

    statistic: Metric[Any] | None = MOMENTS
    is_elementwise = is_identifiable = stays_on_device = True


class WindowMetric(Metric[State]):
    formula = "{method}, with data range L = {data_range}"
    undefined_when = "no whole window counts"
    needs_range = is_identifiable = True
    pools = False
    colour: Colour = "apart"


class PlaneScores(NamedTuple):
    planes: int
    total: float
    windows: Any = 0
    """How many windows were scored, or an array with the number at each scale."""

    @classmethod
    def of(cls, score: float, windows: Any = 0) -> "PlaneScores":
        return cls(1, score, windows) if score == score else cls(0, 0.0, windows)


class PlaneMetric(WindowMetric[PlaneScores]):
    """Scores each plane whole, and averages those that have a score."""

    reads = "planes"

    def method(self, is_colour: bool) -> str:
        raise NotImplementedError

    def compute(self, state: PlaneScores) -> Any:
        return ratio(state.total, state.planes)

    def describe(self, state: PlaneScores, layout: Layout) -> str:
        words = self.method(layout.channel_axis is not None) + layout.words
        if 0 < state.planes < layout.planes:
            words += f"; {layout.planes - state.planes} have no score"
        return words

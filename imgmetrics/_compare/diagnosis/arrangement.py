"""Detect a prediction that is flipped or transposed, or has its channels in another order."""

import itertools
import math
from collections.abc import Iterator, Sequence

from imgmetrics._compare.diagnosis.one_pass import rmse_left
from imgmetrics._core.finding import Finding
from imgmetrics._core.source import Region, Source
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import Computed, arranged, flipped
from imgmetrics._engine.reduce import squares_of
from imgmetrics._inputs.pair import Pair

_PROBE_SAMPLES = 4096
_FEWEST_SAMPLES = 12  # fewer can fall into place by chance
_REMAINING = 0.25  # the largest share of the MSE that a correct arrangement may leave
_MOST_CHANNELS = 4


def around(pair: Pair, centre: Sequence[int], samples: int) -> Region:
    """Return a nearly square region of about `samples` samples for each channel, centred if it fits."""
    region = [slice(0, size) for size in pair.shape]
    for axis in set(pair.stacked_axes) - set(pair.spatial_axes):
        region[axis] = slice(centre[axis], centre[axis] + 1)
    axes = sorted(pair.spatial_axes, key=pair.shape.__getitem__)
    for done, axis in enumerate(axes):
        side = min(pair.shape[axis], max(1, round(samples ** (1 / (len(axes) - done)))))
        start = min(max(centre[axis] - side // 2, 0), pair.shape[axis] - side)
        region[axis], samples = slice(start, start + side), max(1, samples // side)
    return tuple(region)


def arrangement_findings(pair: Pair, worst: Sequence[int]) -> list[Finding]:
    """Try each flip, transposition and order of channels. `worst` is the index of the largest error."""
    if pair.moments.samples < _FEWEST_SAMPLES:
        return []
    centres = [worst, *([size * quarter // 4 for size in pair.shape] for quarter in (1, 2, 3))]
    probes = [around(pair, centre, _PROBE_SAMPLES) for centre in centres]
    candidates = (
        (_flips_and_transposes(pair), "flipped", "Check the axis order and the origin of whatever wrote it"),
        (_channel_orders(pair), "channel-order", "OpenCV, for one, reads and writes BGR"),
    )
    findings = (_best(pair, probes, dict(options), code, advice) for options, code, advice in candidates)
    return [finding for finding in findings if finding]


def _best(
    pair: Pair, probes: list[Region], options: dict[str, Source], code: str, advice: str
) -> Finding | None:
    """Choose the best arrangement on a few small regions, and then measure it on the whole image."""

    def error_in_probes(words: str) -> float:
        sources = pair.sources._replace(prediction=options[words])
        return sum(squares_of(sources.within(probe), 1).squared_sum for probe in probes)

    if not options:
        return None
    words, moments = min(options, key=error_in_probes), pair.moments
    after = squares_of(pair.sources._replace(prediction=options[words]), pair.threads)
    if (
        after.samples < moments.samples / 2
        or after.squared_sum / after.samples > _REMAINING * moments.squared_sum / moments.samples
        or only_moves_errors_out(pair.sources, options[words], pair.threads)
    ):
        return None
    message = f"With the prediction{words}, {rmse_left(moments, after.squared_sum, after.samples)}. {advice}."
    return Finding(code, "warning", message)


def only_moves_errors_out(sources: Sources, moved: Source, threads: int | None) -> bool:
    """Tell whether a moved prediction is better within the mask only because its fault then lies outside."""
    if sources.mask is None:
        return False
    before, after = (
        squares_of(Sources(sources.reference, side), threads) for side in (sources.prediction, moved)
    )
    return bool(after.squared_sum >= before.squared_sum * (1 - 1e-9))


def _flips_and_transposes(pair: Pair) -> Iterator[tuple[str, Source]]:
    spatial = sorted(pair.spatial_axes[-3:])
    for order in itertools.permutations(spatial):
        moved = dict(zip(spatial, order, strict=True))
        axes = [moved.get(axis, axis) for axis in range(len(pair.shape))]
        if tuple(pair.shape[axis] for axis in axes) != pair.shape:
            continue
        for count in range(len(spatial) + 1):
            for flips in itertools.combinations(spatial, count):
                steps = [f"transposed to axes {tuple(axes)}"] if axes != sorted(axes) else []
                steps += [f"flipped {_direction(pair, axis)}" for axis in flips]
                if steps:
                    yield f" {' and '.join(steps)}", flipped(arranged(pair.sources.prediction, axes), flips)


def _direction(pair: Pair, axis: int) -> str:
    plane = pair.spatial_axes[-2:]
    if len(plane) == 2 and axis in plane:
        return f"{'top to bottom' if axis == plane[0] else 'left to right'} (axis {axis})"
    return f"along axis {axis}"


def _channel_orders(pair: Pair) -> Iterator[tuple[str, Source]]:
    axis, prediction = pair.channel_axis, pair.sources.prediction
    if axis is None or math.prod(pair.shape) == pair.shape[axis] or pair.shape[axis] > _MOST_CHANNELS:
        return

    def reordered(order: tuple[int, ...]) -> Source:
        return Computed(prediction, lambda block: block.take(order, axis), prediction.dtype, axis, len(order))

    for order in list(itertools.permutations(range(pair.shape[axis])))[1:]:
        swap = ", as from BGR to RGB" if order[:3] == (2, 1, 0) else ""
        yield f"'s channels in the order {list(order)}{swap}", reordered(order)

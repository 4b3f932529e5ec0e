"""Sum up the samples of a pair that count, under the rule for missing values."""

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError
from imgmetrics._core.text import counted
from imgmetrics._engine.extent import Extent, extent_of
from imgmetrics._engine.moments.sums import Moments, Squares
from imgmetrics._engine.reduce import moments_along, moments_of
from imgmetrics._engine.samples import first_unmatched
from imgmetrics._inputs.pair import Pair, image_at


def with_any_moments(pair: Pair) -> Pair:
    """Return the pair with its moments, which are computed only if it lacks them. Gaps are not checked."""
    if pair.known_moments:
        return pair
    axis, sources, threads = pair.batch_axis, pair.sources, pair.threads
    moments = moments_of(sources, threads) if axis is None else moments_along(sources, axis, threads)
    return pair._replace(known_moments=moments)


def with_moments(pair: Pair) -> Pair:
    """Return the pair with its moments. Refuse a gap that only one side has, and an image with no samples."""
    pair = with_any_moments(pair)
    moments = pair.moments
    check_gaps(pair, moments)
    if not (moments.samples if type(moments.samples) is int else moments.samples.all()):
        raise _nothing_to_compare(image_at(pair, int(np.argmin(moments.samples))))
    return pair


def _nothing_to_compare(image: Pair) -> InputError:
    """Return the error for an image of which no sample counts. It names the side that lacks them."""
    reference = image.sources.reference
    if moments_of(image.sources._replace(prediction=reference), image.threads).samples:
        return InputError(
            f"There is nothing to compare in {image.prediction.name}: it has a NaN, infinity or no-data "
            f"value at every sample that counts in {image.reference.name}. Check the step that made it."
        )
    return InputError(
        f"There is nothing to compare in {image.reference.name}: every sample is masked out "
        "or is not a number. A mask is true where samples count."
    )


def check_gaps(pair: Pair, sums: Moments | Squares) -> None:
    """Refuse a NaN or infinity that only one side has. The `sums` are of the pair or of each image."""
    count = sums.unmatched
    if not (count if type(count) is int else count.any()) or pair.options.nan == "omit":
        return
    first = int(np.flatnonzero(count)[0])
    image, count = image_at(pair, first), int(np.ravel(count)[first])
    index = first_unmatched(image.sources, pair.threads)
    reference, prediction, _ = image.sources.read(tuple(slice(at, at + 1) for at in index))
    raise InputError(
        f"Found {counted(count, 'sample')} with a NaN, infinity or no-data value that the other side "
        f"does not share. The first is at {image.position(index)}, where {image.reference.name} has "
        f"{reference.item()} and {image.prediction.name} has {prediction.item()}. Pass "
        + option("nan", "omit")
        + " to leave them out"
        + (
            " of the errors. Gamma still counts a point that only the prediction lacks."
            if pair.doses
            else "."
        )
    )


def reference_extent(pair: Pair) -> Extent:
    """Describe the whole reference. Known moments give that for free, if they left nothing of it out."""
    if moments := pair.known_moments:
        seen, lowest, highest = moments.samples + moments.no_data, moments.minimum, moments.maximum
        if type(seen) is not int:
            seen, lowest, highest = seen.sum(), float(lowest.min()), float(highest.max())
        if seen == pair.sources.reference.size:
            return Extent(lowest, highest)
    return extent_of(pair.sources.reference, pair.threads)

"""Cut a pair into its slices or channels, and a batch into its images."""

from collections.abc import Iterator

from imgmetrics._core.source import Source, along
from imgmetrics._core.sources import Sources
from imgmetrics._core.views import Combined, arranged
from imgmetrics._engine.groups import unpack
from imgmetrics._engine.materialize import materialize_sources, split
from imgmetrics._inputs.background import filled_outside_mask
from imgmetrics._inputs.pair import Pair


def pair_in_memory(pair: Pair, work: str) -> Pair:
    return pair._replace(sources=materialize_sources(pair.sources, work, pair.options))


def split_pair(pair: Pair, axis: int) -> Iterator[Pair]:
    """Yield each index of an axis, which stays."""
    for at, sources in enumerate(split(pair.sources, axis, pair.threads)):
        corner = pair.position(tuple(at * (other == axis) for other in range(len(pair.shape))))
        yield pair._replace(sources=sources, corner=corner, labels=None, known_moments=None)


def each_image(pair: Pair) -> Iterator[Pair]:
    """Yield a pair that is one image, or each image of a batch."""
    axis = pair.batch_axis
    if axis is None:
        yield pair
        return
    moments = pair.known_moments and unpack(pair.known_moments)
    for index, sources in enumerate(split(pair.sources, axis, pair.threads)):
        yield _image(pair, axis, index, sources)._replace(known_moments=moments[index] if moments else None)


def image_at(pair: Pair, index: int) -> Pair:
    axis = pair.batch_axis
    if axis is None:
        return pair
    return _image(
        pair, axis, index, pair.sources.within(along(axis, slice(index, index + 1), len(pair.shape)))
    )


def _image(batch: Pair, axis: int, index: int, sources: Sources) -> Pair:
    others = [other for other in range(len(batch.shape)) if other != axis] or [0]
    reference, prediction = (side.image_at(index) for side in (batch.reference, batch.prediction))
    return batch._replace(
        sources=sources.map(lambda source: arranged(source, others)),
        reference=reference,
        prediction=prediction,
        corner=batch.corner and tuple(batch.corner[other] for other in others),
        known_moments=None,
    )


def within_mask(pair: Pair, mask: Source) -> Pair:
    """Count only those of the pair's samples that are in another mask too."""
    doses = pair.doses and pair.doses.within(mask)
    if pair.sources.mask is not None:
        mask = Combined(
            [mask, pair.sources.mask], lambda _, first, second: first & second, mask.dtype, is_portable=True
        )
    return filled(pair.with_sources(pair.sources._replace(mask=mask))._replace(doses=doses))


def filled(pair: Pair) -> Pair:
    """Fill all outside the mask with the background, if there is one."""
    colour, ends = pair.options.background, pair.data_range
    if colour is None or pair.sources.mask is None:
        return pair
    return pair.with_sources(
        filled_outside_mask(pair.sources, ends.lowest + ends.value if colour == "white" else ends.lowest)
    )

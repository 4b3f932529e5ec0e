"""Cut sources into blocks, and streamed sources into slabs that fit in memory.

A cut depends on neither the threads nor the cluster, so neither does a result.
"""

import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np

from imgmetrics._core.source import Chunking, Cut, Region, Source, chunkings_of, is_streamed
from imgmetrics._core.views import View
from imgmetrics._engine.flatten import is_kernel_ready

_IN_PLACE_BYTES = 4 << 20  # long enough that threads seldom meet at the interpreter lock
_COPIED_BYTES = 1 << 20  # small enough to stay in cache

# glibc hands freed blocks back to the system, and faults in each new one, until it has seen a larger
# allocation freed. This one is never touched, and makes the copied blocks four times cheaper.
np.empty(8 * _COPIED_BYTES, np.uint8)

_TILE_SAMPLES, _STACK_SAMPLES = 1 << 20, 1 << 18
_FEWEST_TILES, _LEAST_TILE_SAMPLES = 16, 1 << 18  # so that a medium image keeps many cores busy
_LONGEST_SIDES = {1: (1 << 19,), 2: (512, 4096), 3: (32, 64, 1024)}

Order = tuple[int, ...]


def memory_order(source: Source) -> Order:
    """List the axes from the slowest in memory to the fastest."""
    # An axis that is not stepped along has no place in memory, and goes first.
    costs = [
        -abs(stride) if size > 1 and stride else -math.inf
        for size, stride in zip(source.shape, source.strides, strict=True)
    ]
    return tuple(sorted(range(len(costs)), key=costs.__getitem__))


def _block_samples(source: Source) -> int:
    if type(source) is np.ndarray and source.flags.forc and is_kernel_ready(source):
        return _IN_PLACE_BYTES // source.itemsize
    return _COPIED_BYTES // (4 if source.dtype.char == "e" else source.dtype.itemsize)  # halves are widened


def cut(shape: Sequence[int], sides: Sequence[int], overlaps: Sequence[int] = ()) -> list[Region]:
    """Cut a shape into blocks that start `sides` apart. Each reaches into the next by `overlaps`."""
    parts = (
        [slice(start, min(start + side + overlap, size)) for start in range(0, size - overlap, side)]
        for size, side, overlap in zip(shape, sides, overlaps or [0] * len(shape), strict=True)
    )
    return list(itertools.product(*parts))


def runs(
    shape: Sequence[int], order: Sequence[int], samples: int, overlaps: Sequence[int] = ()
) -> list[Region]:
    """Cut into blocks of about so many samples, which are contiguous in an array laid out in `order`."""
    if math.prod(shape) <= samples:  # which may be none at all
        return [tuple(slice(0, size) for size in shape)]
    overlaps = overlaps or [0] * len(shape)
    sides = [size - overlap for size, overlap in zip(shape, overlaps, strict=True)]
    for axis in order:
        room = samples // (math.prod(sides) // sides[axis])
        sides[axis] = min(sides[axis], max(room, 2 * overlaps[axis], 1))
    return cut(shape, sides, overlaps)


def _tiles(shape: Sequence[int], samples: int) -> list[Region]:
    """Cut into blocks of near-equal sides, which use whole cache lines in any layout."""
    sides = list(shape)
    while math.prod(sides) > samples:
        longest = sides.index(max(sides))
        sides[longest] = (sides[longest] + 1) // 2
    return cut(shape, sides)


def regions_of(
    reference: Source, prediction: Source | None = None, mask: Source | None = None
) -> list[Region]:
    """Cut sources of one shape into the blocks that are cheapest to read from them all."""
    order = memory_order(reference)
    if is_streamed(reference, prediction, mask):
        return slabs_of([source for source in (reference, prediction, mask) if source is not None], order)
    if prediction is not None and memory_order(prediction) != order:
        itemsize = max(reference.dtype.itemsize, prediction.dtype.itemsize, 2)
        return _tiles(reference.shape, _COPIED_BYTES // itemsize)
    samples = min(_block_samples(source) for source in (reference, prediction, mask) if source is not None)
    return runs(reference.shape, order, samples)


def small_regions(source: Source, samples: int) -> list[Region]:
    """Cut for work in NumPy, whose temporary arrays should stay in cache."""
    return runs(source.shape, memory_order(source), samples)


def window_regions(
    shape: Sequence[int],
    stacked: Sequence[int],
    axes: Sequence[int],
    channel_axis: int | None,
    overlap: int,
    samples: int = _TILE_SAMPLES,
) -> list[Region]:
    """Cut `axes` into overlapping tiles, so that each whole window is in one. Small ones are stacked."""
    inner = [shape[axis] - overlap for axis in axes]
    sides = [min(size, longest) for size, longest in zip(inner, _LONGEST_SIDES[len(inner)], strict=True)]
    channels = 1 if channel_axis is None else shape[channel_axis]
    if len(inner) == 3 and inner[1] * inner[2] * channels <= math.prod(_LONGEST_SIDES[3][1:]):
        sides[1:] = inner[1:]  # whole planes are read in place, and need no copy
    samples = min(samples, max(_LEAST_TILE_SAMPLES, math.prod(shape) // _FEWEST_TILES))
    least = 1 if len(inner) == 3 and sides[1:] == inner[1:] else 4 * overlap
    sides[0] = min(sides[0], max(least, samples // (math.prod(sides[1:]) * channels), 1))
    steps, overlaps = list(shape), [overlap * (axis in axes) for axis in range(len(shape))]
    for axis, size, side in zip(axes, inner, sides, strict=True):
        steps[axis] = math.ceil(size / math.ceil(size / side))  # so that the last tile is no sliver
    room = _STACK_SAMPLES // (math.prod(side + overlap for side in sides) * channels)
    for axis in reversed(stacked):
        steps[axis], room = max(1, min(room, shape[axis])), room // shape[axis]
    return cut(shape, steps, overlaps)


def tiles_of(shape: Sequence[int], overlap: int, samples: int = _TILE_SAMPLES) -> list[Region]:
    """Cut one image, whose last axis holds its channels, into overlapping tiles."""
    return window_regions(shape, (), range(len(shape) - 1), len(shape) - 1, overlap, samples)


_USUAL_BYTES = 16 << 20  # of all the sources together; NumPy asks for huge pages from 4 MB each
LARGEST_BYTES = 56 << 20  # unless a single chunk is larger
_WORTHWHILE = 0.9  # a slab grows past the usual size only to cut the reading to this share


def sample_bytes(sources: Sequence[Source]) -> int:
    """Return what one sample of each source takes to hold, with all that it is made from."""
    return sum(
        max(source.dtype.itemsize, math.ceil(source.widening * sample_bytes(source.parents)))
        if isinstance(source, View)
        else source.dtype.itemsize
        for source in sources
    )


def slabs_of(
    sources: Sequence[Source], order: Sequence[int], halos: Sequence[int] = (), uncut: Collection[int] = ()
) -> list[Region]:
    """Return slabs that overlap by `halos` and span the `uncut` axes. `order` is from slowest to fastest."""
    halos = halos or [0] * len(order)
    shape = [size - halo for size, halo in zip(sources[0].shape, halos, strict=True)]
    chunkings = chunkings_of(sources)
    coarsest = max(chunkings, key=lambda cuts: math.prod(map(min, (chunk.side for chunk in cuts), shape)))

    def size_of(sides: Sequence[int]) -> int:
        return math.prod(map(sum, zip(sides, halos, strict=True))) * sample_bytes(sources)

    def reading(sides: Sequence[int]) -> float:
        return sum(_decoded_share(cuts, sides, shape, halos) for cuts in chunkings)

    sides = [size if axis in uncut else min(coarsest[axis].side, size) for axis, size in enumerate(shape)]
    while True:
        doubled = (
            [*sides[:axis], min(2 * sides[axis], shape[axis]), *sides[axis + 1 :]]
            for axis in reversed(order)
            if sides[axis] < shape[axis]
        )
        best = min((each for each in doubled if size_of(each) <= LARGEST_BYTES), key=reading, default=None)
        if best is None or (size_of(best) > _USUAL_BYTES and reading(best) > _WORTHWHILE * reading(sides)):
            break
        sides = best
    parts = [_parts(shape[axis], Cut(sides[axis], coarsest[axis].offset), halos[axis]) for axis in order]
    places = [order.index(axis) for axis in range(len(order))]
    return [tuple(slab[place] for place in places) for slab in itertools.product(*parts)]


def _decoded_share(cuts: Chunking, sides: Sequence[int], shape: Sequence[int], halos: Sequence[int]) -> float:
    """Estimate how many times each sample of a store is decoded."""
    share = 1.0
    for (chunk, _), side, size, halo in zip(cuts, sides, shape, halos, strict=True):
        if side < size:
            step = math.gcd(chunk, side)
            touched = math.ceil((side + halo) / step) * step + chunk - step
            share *= min(touched, size + halo) / side
    return share


def _parts(size: int, chunk: Cut, halo: int) -> list[slice]:
    if chunk.side >= size:
        return [slice(0, size + halo)]
    starts = range(-chunk.offset, size, chunk.side)
    return [slice(max(start, 0), min(start + chunk.side, size) + halo) for start in starts]

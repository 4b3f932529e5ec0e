"""The `crop` option, which works in the Y-X plane."""

from collections.abc import Iterator, Sequence

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.axes import in_reading_order
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._core.source import Region, along
from imgmetrics._core.text import dimensions
from imgmetrics._core.views import window


def central_square(image: Image, reference: Image) -> Image:
    """Cut a central square whose side is the reference's width, as fastMRI does."""
    shape, plane = image.shape, in_reading_order(image.axes)[-2:]
    size = reference.shape[(in_reading_order(reference.axes) or [-1])[-1]]
    if len(plane) < 2 or min(shape[axis] for axis in plane) < size:
        raise InputError(
            f"{image.name} is {dimensions(shape)}, too small for a central square of {size}, the reference's "
            "width. Pass " + option("crop", 0) + " to compare the whole."
        )
    region = [slice(None)] * len(shape)
    for axis in plane:
        start = (shape[axis] - size) // 2
        region[axis] = slice(start, start + size)
    return image.replace(source=window(image.source, tuple(region)), geometry=None, georeference=None)


def crop_region(image: Image, crop: int) -> Region:
    """Return what is left once `crop` pixels are off each side of the plane."""
    shape, plane = image.shape, image.spatial_axes[-2:]
    if not plane or any(shape[axis] <= 2 * crop for axis in plane):
        raise InputError(
            quoted("crop", crop)
            + f" leaves nothing of {image.name}, which is {dimensions(shape)}. Use a smaller crop."
        )
    return tuple(
        slice(crop, size - crop) if axis in plane else slice(0, size) for axis, size in enumerate(shape)
    )


def margins(crops: Sequence[int], shape: Sequence[int]) -> Iterator[Region]:
    """Return the strips that are cut off both ends of each axis."""
    for axis, crop in enumerate(crops):
        for end in (slice(crop), slice(shape[axis] - crop, None)) if crop else ():
            yield along(axis, end, len(shape))


def to_multiple(image: Image, reference: Image, factor: int) -> Image:
    """Cut a plane of the reference's size. One of another size has been cut already, or is wrong."""
    plane = in_reading_order(image.axes)[-2:]
    sizes = [reference.shape[axis] for axis in in_reading_order(reference.axes)[-2:]]
    if min(sizes, default=0) < factor:
        raise InputError(
            quoted("modcrop", factor)
            + f" leaves nothing of {reference.name}, which is {dimensions(reference.shape)}. "
            "Use a smaller one."
        )
    if [image.shape[axis] for axis in plane] != sizes:
        return image
    region = tuple(slice(size - size % factor * (axis in plane)) for axis, size in enumerate(image.shape))
    return image.replace(source=window(image.source, region))

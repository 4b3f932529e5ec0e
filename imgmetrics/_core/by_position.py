"""What the shared layers know of two images that are compared by position, each on its own grid."""

from typing import Protocol, Self

from imgmetrics._core.arrays import Array
from imgmetrics._core.image import Image
from imgmetrics._core.source import Source


class PairByPosition(Protocol):
    reference: Image
    prediction: Image
    mask: Array | None
    """True at the reference's voxels that count, whether or not the prediction's grid covers them."""

    @property
    def uncovered(self) -> int:
        """The number of the reference's voxels that lie outside the prediction's grid."""

    @property
    def unit_tag(self) -> str | None:
        """The unit of both images, as the conventions record it."""

    def within(self, mask: Source) -> Self:
        """Return a copy that counts only those voxels that are in another mask too."""

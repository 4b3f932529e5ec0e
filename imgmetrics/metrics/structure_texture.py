"""DISTS, the deep image structure and texture similarity."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Unpack

from imgmetrics._core.options import ImageLike
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._pictures import LearnedMetric

if TYPE_CHECKING:
    from imgmetrics.metrics._networks.distances import Network, Pictures


class DISTS(LearnedMetric):
    label, network, least_size = "DISTS", "dists", 2

    def distance(self, network: Network, pictures: Pictures) -> float:
        from imgmetrics.metrics._networks.distances import dists_of

        return dists_of(network, pictures)

    def method(self, is_colour: bool) -> str:
        return "means and covariances of the features of VGG16, at full size"


@with_shared_parameters
def dists(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    device: Any = None,
    weights: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure how the means (texture) and the covariances (structure) of VGG16's features differ.

    It is 0 for identical pictures, which are not resized. It needs the extra `torch`.

    References
    ----------
    Ding et al. (2020), "Image quality assessment: unifying structure and texture similarity",
    doi:10.1109/TPAMI.2020.3045810.
    """
    return measure(DISTS, reference, prediction, options, device=device, weights=weights)

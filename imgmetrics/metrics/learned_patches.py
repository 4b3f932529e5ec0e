"""LPIPS, the learned perceptual image patch similarity."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal, Unpack

from imgmetrics._core.options import ImageLike
from imgmetrics._inputs.keywords import with_shared_parameters
from imgmetrics._inputs.options import Options, check_choice
from imgmetrics._scoring.measure import measure
from imgmetrics.metrics._pictures import LearnedMetric

if TYPE_CHECKING:
    from imgmetrics.metrics._networks.distances import Network, Pictures


class LPIPS(LearnedMetric):
    def distance(self, network: Network, pictures: Pictures) -> float:
        from imgmetrics.metrics._networks.distances import lpips_of

        return lpips_of(network, pictures)

    def method(self, is_colour: bool) -> str:
        name = "VGG16" if self.network == "vgg" else "AlexNet"
        return f"version 0.1 on {name}, with black and white at -1 and 1"


class LPIPSVgg(LPIPS):
    key, label, network, least_size = "lpips_vgg", "LPIPS (VGG)", "vgg", 16


class LPIPSAlex(LPIPS):
    key, label, network, least_size = "lpips_alex", "LPIPS (AlexNet)", "alex", 31


BY_NETWORK: dict[str, type[LPIPS]] = {"vgg": LPIPSVgg, "alex": LPIPSAlex}


@with_shared_parameters
def lpips(
    reference: ImageLike,
    prediction: ImageLike,
    *,
    network: Literal["vgg", "alex"] = "vgg",
    device: Any = None,
    weights: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> float:
    """Measure the learned distance between the features that a network finds in two pictures.

    It is 0 for identical pictures. The data range is mapped to the -1 to 1 that the network expects, so
    pictures need no scaling. Grey counts as three equal channels. It needs the extra `torch`.

    Parameters
    ----------
    network : {"vgg", "alex"}, default "vgg"
        Their scores differ widely, so say which you report. The keys are `lpips_vgg` and `lpips_alex`.

    References
    ----------
    Zhang et al. (2018), "The unreasonable effectiveness of deep features as a perceptual metric",
    doi:10.1109/CVPR.2018.00068.
    """
    check_choice("network", network, BY_NETWORK)
    return measure(BY_NETWORK[network], reference, prediction, options, device=device, weights=weights)

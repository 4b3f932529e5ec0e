"""LPIPS and DISTS of two pictures, summed up band by band."""

import contextlib
import hashlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics.metrics._networks.backbones import Band, Tensor, backbone, bands_of
from imgmetrics.metrics._networks.weights import head_weights

_ONE_AT_A_TIME = threading.Lock()  # PyTorch has threads of its own, and each pass holds much memory
_MOST_REMEMBERED_PIXELS = 3_000_000  # whose features take 1.5 GB
_LENGTH_FLOOR, _DISTS_CONSTANT = 1e-10, 1e-6
_INHERITED = "none"  # as a precision of PyTorch; it is full if nothing else is set


class Network(NamedTuple):
    name: str
    folder: Path | None
    device: str

    def load(self) -> None:
        try:
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(
                quoted("device", self.device)
                + f" cannot be used: {error!s:.200}. Pass "
                + option("device", "cpu")
                + "."
            ) from error
        with _ONE_AT_A_TIME:
            head_weights(self.name)
            backbone(*self)

    def tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def bands(self, picture: Array) -> Iterator[Band]:
        return bands_of(backbone(*self), self.tensor(picture))


class Pictures(NamedTuple):
    """Both sides as (rows, columns, 3) from 0 to 1."""

    reference: Array
    prediction: Array
    mask: Array | None
    memo: dict[Any, Any] | None


@contextlib.contextmanager
def _in_float32(device: str) -> Iterator[None]:
    """Compute in full float32. Mixed precision, or a GPU's default, would change the fourth digit."""
    kind = torch.device(device).type
    with _ONE_AT_A_TIME, torch.no_grad(), torch.autocast(kind, enabled=False), contextlib.ExitStack() as undo:
        for owner, name, value in _precise_settings(kind):
            if (before := getattr(owner, name)) not in (value, _INHERITED):
                undo.callback(_restore, owner, name, before)
                setattr(owner, name, value)
        yield


def _precise_settings(kind: str) -> list[tuple[Any, str, Any]]:
    """List the settings for full precision. PyTorch refuses `allow_tf32` once `fp32_precision` is set."""
    backends, cudnn = torch.backends, torch.backends.cudnn
    settings: list[tuple[Any, str, Any]] = [(cudnn, "benchmark", False)]  # it would tune every size of band
    if not hasattr(backends, "fp32_precision"):
        return [*settings, (cudnn, "allow_tf32", False)]
    owners = (
        (cudnn.conv, backends.cuda.matmul)
        if kind == "cuda"
        else (backends.mkldnn.conv, backends.mkldnn.matmul)
    )
    return [*settings, *((owner, "fp32_precision", "ieee") for owner in owners)]


def _restore(owner: Any, name: str, before: Any) -> None:
    """Restore a setting. A precision that was inherited from a more general one is inherited again."""
    if name == "fp32_precision":
        setattr(owner, name, _INHERITED)
    if getattr(owner, name) != before:
        setattr(owner, name, before)


def _paired_bands(
    network: Network, pictures: Pictures, bands_in: Callable[[Array], Iterable[Band]]
) -> Iterator[tuple[int, Tensor, Tensor, Tensor | None]]:
    """Yield the stage, both sides' features, and the share of each place that the mask covers."""
    reference, prediction, mask, memo = pictures
    if memo is None or reference[..., 0].size > _MOST_REMEMBERED_PIXELS:
        references = bands_in(reference)
    else:
        key = network, reference.shape, hashlib.sha256(np.ascontiguousarray(reference).data).digest()
        if key not in memo:
            for other in [other for other in memo if other[0] == network]:  # of another plane
                del memo[other]
            memo[key] = list(bands_in(reference))
        references = memo[key]
    # The mask is pooled on the host, as Apple's MPS pools only by whole factors.
    counts, shares = None if mask is None else torch.tensor(mask, dtype=torch.float32, device="cpu")[None], {}
    for first, second in zip(references, bands_in(prediction), strict=True):
        if counts is not None and first.stage not in shares:
            shares[first.stage] = functional.adaptive_avg_pool2d(counts, first.size)[0].to(network.device)
        own = None if counts is None else shares[first.stage][first.rows].flatten()
        yield first.stage, first.features, second.features, own


def lpips_of(network: Network, pictures: Pictures) -> float:
    def unit_bands(picture: Array) -> Iterator[Band]:
        for band in network.bands(picture):
            band.features.div_(
                torch.linalg.vector_norm(band.features, dim=1, keepdim=True).add_(_LENGTH_FLOOR)
            )
            yield band

    heads = [
        head_weights(network.name)[f"lin{stage}.model.1.weight"].flatten().to(network.device)
        for stage in range(len(backbone(*network)))
    ]
    totals, areas = np.zeros((2, len(heads)))
    with _in_float32(network.device):
        for stage, x, y, shares in _paired_bands(network, pictures, unit_bands):
            distances = y.sub_(x).square_() @ heads[stage]
            totals[stage] += float(distances.sum() if shares is None else distances @ shares)
            areas[stage] += len(distances) if shares is None else float(shares.sum())
    return float(np.sum(totals / areas))


def dists_of(network: Network, pictures: Pictures) -> float:
    def with_picture(picture: Array) -> Iterator[Band]:
        own = Band(-1, slice(None), picture.shape[:2], network.tensor(picture).flatten(0, 1))
        return itertools.chain([own], network.bands(picture))

    sums: dict[int, Array] = {}
    with _in_float32(network.device):
        for stage, x, y, shares in _paired_bands(network, pictures, with_picture):
            sums[stage] = sums.get(stage, 0.0) + _channel_sums(x, y, shares)
    area, *rest = np.concatenate(list(sums.values()), axis=1)
    x_mean, y_mean, xx, yy, xy = rest / area
    squares, product = x_mean**2 + y_mean**2, x_mean * y_mean
    texture = (2 * product + _DISTS_CONSTANT) / (squares + _DISTS_CONSTANT)
    structure = (2 * (xy - product) + _DISTS_CONSTANT) / (xx + yy - squares + _DISTS_CONSTANT)
    alpha, beta = (
        head_weights("dists")[name].detach().double().flatten().numpy() for name in ("alpha", "beta")
    )
    return float((alpha @ (1 - texture) + beta @ (1 - structure)) / (alpha.sum() + beta.sum()))


def _channel_sums(x: Tensor, y: Tensor, shares: Tensor | None) -> Array:
    """Return the sums of 1, x, y, x², y² and xy in float64. They are taken about the means, in float32."""
    area = len(x) if shares is None else float(shares.sum())

    def total(values: Tensor) -> Tensor:
        return (values if shares is None else values * shares[:, None]).sum(dim=0)

    means = [total(side) / (area or 1) for side in (x, y)]
    x, y = x - means[0], y - means[1]
    found = torch.stack([*means, total(x * x), total(y * y), total(x * y)]).cpu().double().numpy()
    a, b, xx, yy, xy = found
    return np.stack(
        [np.full_like(a, area), area * a, area * b, xx + area * a * a, yy + area * b * b, xy + area * a * b]
    )

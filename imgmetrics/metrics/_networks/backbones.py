"""VGG16 and AlexNet up to their last convolution, run in bands of rows so that any picture fits in memory."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from imgmetrics.metrics._networks.weights import convolution_weights

Tensor = Any
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_VGG_STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)  # torchvision's numbers of the layers
_BAND_FEATURES = {"cpu": 1 << 22}  # larger blocks come fresh from the system, and each of their pages faults
_LARGEST_BAND_FEATURES, _FEWEST_ROWS = 1 << 27, 48


class Convolution(NamedTuple):
    weight: Tensor
    bias: Tensor
    stride: int
    padding: int


class Stage(NamedTuple):
    """Convolutions, whose output is compared, and the pooling that makes the next stage's input."""

    convolutions: list[Convolution]
    pool: Callable[[Tensor], Tensor] | None
    is_banded: bool
    """Whether it keeps the size of its input, and its pooling halves that."""

    def __call__(self, values: Tensor) -> Tensor:
        for each in self.convolutions:
            values = functional.conv2d(values, *each).relu_()
        return values


class Band(NamedTuple):
    """Some rows of a stage's output."""

    stage: int
    rows: slice
    size: tuple[int, int]
    """The size of the whole output."""
    features: Tensor
    """An array of (pixels, channels)."""


def _l2_pool(values: Tensor) -> Tensor:
    """Pool as DISTS does, by the root mean square under a Hann window, which does not alias."""
    taps = values.new_tensor([0.25, 0.5, 0.25])
    window = torch.outer(taps, taps).expand(values.shape[1], 1, 3, 3)
    means = functional.conv2d(values * values, window, stride=2, padding=1, groups=values.shape[1])
    return means.add_(1e-12).sqrt_()


@functools.cache
def backbone(name: str, folder: Path | None, device: str) -> list[Stage]:
    """Build the stages of "alex", "vgg", or "dists", which is VGG16 with that metric's pooling."""
    tensors = convolution_weights("alex" if name == "alex" else "vgg", folder)

    def layer(number: int, stride: int = 1, padding: int = 1) -> Convolution:
        weight, bias = (tensors[f"features.{number}.{part}"].to(device) for part in ("weight", "bias"))
        return Convolution(weight.contiguous(memory_format=torch.channels_last), bias, stride, padding)

    if name == "alex":
        pool = functools.partial(functional.max_pool2d, kernel_size=3, stride=2)
        layers = layer(0, 4, 2), layer(3, 1, 2), layer(6), layer(8), layer(10)
        return [Stage([each], pool if index < 2 else None, False) for index, each in enumerate(layers)]
    halve = _l2_pool if name == "dists" else functools.partial(functional.max_pool2d, kernel_size=2)
    return [
        Stage(list(map(layer, numbers)), None if numbers is _VGG_STAGES[-1] else halve, True)
        for numbers in _VGG_STAGES
    ]


def bands_of(stages: list[Stage], picture: Tensor) -> Iterator[Band]:
    """Yield every stage's features of a picture of (rows, columns, 3) from 0 to 1. They may be changed."""
    values = (picture - picture.new_tensor(_IMAGENET_MEAN)) / picture.new_tensor(_IMAGENET_STD)
    values = values[None].permute(0, 3, 1, 2)  # channels stay last in memory, which is faster
    for index, stage in enumerate(stages):
        following, filled = None, 0
        for rows, size, features, pooled in _in_bands(stage, values):
            if stage.pool and stage.is_banded:
                if following is None:
                    following = pooled.new_empty(1, (size[0] + 1) // 2, *pooled.shape[:0:-2]).permute(
                        0, 3, 1, 2
                    )
                following[:, :, filled : filled + pooled.shape[2]] = pooled
                filled += pooled.shape[2]
            elif index + 1 < len(stages):
                following = pooled if stage.pool else features.clone()
                filled = following.shape[2]
            yield Band(index, rows, size, features[0].permute(1, 2, 0).flatten(0, 1))
        if following is not None:
            values = following[:, :, :filled]


def _in_bands(stage: Stage, values: Tensor) -> Iterator[tuple[slice, tuple[int, int], Tensor, Tensor]]:
    """Yield the rows, the size of the whole, the features, and what pooling makes of them."""
    if not stage.is_banded:
        features = stage(values)
        yield slice(None), features.shape[2:], features, stage.pool and stage.pool(features)
        return
    (height, width), halo = values.shape[2:], len(stage.convolutions)
    wanted = _BAND_FEATURES.get(values.device.type, _LARGEST_BAND_FEATURES)
    rows = max(_FEWEST_ROWS * halo // 2, wanted // (width * len(stage.convolutions[-1].bias)))
    step = 2 * -(-height // (2 * max(1, round(height / rows))))  # even, and alike for all bands
    for top in range(0, height, step):
        above = min(top, 2) if stage.pool else 0  # a pooling window may reach into the band above
        start = max(0, top - above - halo)
        found = stage(values[:, :, start : top + step + halo])[:, :, top - above - start : top + step - start]
        pooled = stage.pool and stage.pool(found)[:, :, above // 2 :]
        yield slice(top, top + step), (height, width), found[:, :, above:], pooled

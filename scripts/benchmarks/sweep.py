"""Every metric under each option and type that changes its route, beside the plainest peer."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from skimage import color
from skimage import metrics as peer
from torchmetrics.functional import image as torch_peer
from torchmetrics.image import PeakSignalNoiseRatio

import imgmetrics as im
from benchmarks.timing import duration, once, photo_pair, race, table, times
from imgmetrics._core.arrays import Array
from imgmetrics.torch import ImageMetrics

SIZES = (28, 28), (250, 270), (1080, 1920)
LUMA = np.array([0.299, 0.587, 0.114])
Call = Callable[[], Any]


class Job(NamedTuple):
    name: str
    peer_name: str
    ours: Call
    peer: Call
    least_side: int = 1
    is_same_number: bool = True
    """False where the peer has its own convention."""


def _psnr(x: Array, y: Array, data_range: float = 1) -> float:
    return peer.peak_signal_noise_ratio(x, y, data_range=data_range)


def _pixel_jobs(x: Array, y: Array) -> Iterator[Job]:
    def plain(name: str, formula: Call) -> Job:
        return Job(f"`{name}`", "NumPy", partial(getattr(im, name), x, y), formula)

    yield Job("`mse`", "scikit-image", partial(im.mse, x, y), partial(peer.mean_squared_error, x, y))
    yield Job("`nrmse`", "scikit-image", partial(im.nrmse, x, y), partial(peer.normalized_root_mse, x, y))
    yield Job("`psnr`", "scikit-image", partial(im.psnr, x, y), partial(peer.peak_signal_noise_ratio, x, y))
    yield plain("rmse", lambda: np.sqrt(np.mean((x - y) ** 2)))
    yield plain("mae", lambda: np.mean(np.abs(x - y)))
    yield plain("max_error", lambda: np.max(np.abs(x - y)))
    yield plain("nmse", lambda: np.sum((x - y) ** 2) / np.sum(x**2))
    yield plain("r2", lambda: 1 - np.mean((x - y) ** 2) / np.var(x))
    yield plain("pearson", lambda: np.corrcoef(x.ravel(), y.ravel())[0, 1])
    yield plain("relative_mse", lambda: np.mean((x - y) ** 2 / (x**2 + 0.01)))


def _option_jobs(x: Array, y: Array) -> Iterator[Job]:
    def job(words: str, theirs: Call, pair: tuple[Array, Array] = (x, y), **options: Any) -> Job:
        return Job(f"`psnr`, {words}", "scikit-image", partial(im.psnr, *pair, **options), theirs)

    def saved(side: Array) -> Array:
        return np.round(side.clip(0, 1) * 255)

    mask = np.random.default_rng(0).random(x.shape) < 0.5
    plane, signed, inner = mask[..., 0].copy(), 2 * y - 1, np.s_[4:-4, 4:-4]
    yield job("`data_range`, `axes`", lambda: _psnr(x, y), data_range=1, axes="HWC")
    yield job("a mask of samples", lambda: _psnr(x[mask], y[mask]), mask=mask, data_range=1)
    yield job("a mask of pixels", lambda: _psnr(x[plane], y[plane]), mask=plane, data_range=1)
    yield job("`crop`", lambda: _psnr(x[inner], y[inner]), crop=4, data_range=1)
    yield job("luma", lambda: _psnr(x @ LUMA, y @ LUMA), channels="luma", data_range=1)
    yield job("`clip`", lambda: _psnr(x.clip(0, 1), y.clip(0, 1)), clip=True)
    yield job("`quantize`", lambda: _psnr(saved(x), saved(y), 255), quantize=True)
    yield job("`prediction_range`", lambda: _psnr(x, (signed + 1) / 2), (x, signed), prediction_range=(-1, 1))
    for dtype, peak in (("uint8", 255), ("uint16", 65535), ("float16", 1), ("float64", 1)):
        pair = (x * peak).astype(dtype), (y * peak).astype(dtype)
        yield job(dtype, partial(_psnr, *pair, peak), pair, data_range=peak)
    whole, columns = (x * 255).astype(np.uint8), np.asfortranarray(y)
    yield job("bytes against floats", lambda: _psnr(whole / np.float32(255), y), (whole, y))
    yield job("one side in Fortran's order", lambda: _psnr(x, columns), (x, columns), data_range=1)


def _picture_jobs(x: Array, y: Array) -> Iterator[Job]:
    def ssim(words: str, pair: tuple[Array, Array], width: float, **options: Any) -> Job:
        wang = {"gaussian_weights": True, "use_sample_covariance": False} if "window" in options else {}
        theirs = partial(peer.structural_similarity, *pair, data_range=width, channel_axis=-1, **wang)
        ours = partial(im.ssim, *pair, **{"data_range": width} | options)
        return Job(
            f"`ssim`, {words}", "scikit-image", ours, theirs, is_same_number="data_range" not in options
        )

    yield ssim("float32", (x, y), 1)
    yield ssim("Gaussian", (x, y), 1, window="gaussian")
    yield ssim("from -1 to 1", (2 * x - 1, 2 * y - 1), 2, data_range=(-1, 1))
    for dtype, peak in (("uint8", 255), ("uint16", 65535), ("float16", 1), ("float64", 1)):
        yield ssim(dtype, ((x * peak).astype(dtype), (y * peak).astype(dtype)), peak)
    first, second = (torch.from_numpy(side).permute(2, 0, 1)[None].contiguous() for side in (y, x))
    for name, theirs, least_side in (
        ("sam", torch_peer.spectral_angle_mapper, 1),
        ("ms_ssim", partial(torch_peer.multiscale_structural_similarity_index_measure, data_range=1.0), 176),
        ("vifp", torch_peer.visual_information_fidelity, 41),
    ):
        ours = partial(getattr(im, name), x, y)
        yield Job(f"`{name}`", "torchmetrics", ours, partial(theirs, first, second), least_side, False)
    yield Job(
        "`delta_e`",
        "scikit-image",
        partial(im.delta_e, x, y),
        lambda: color.deltaE_ciede2000(color.rgb2lab(x), color.rgb2lab(y)).mean(),
        is_same_number=False,
    )


def _timed(ours: Call, theirs: Call) -> list[float]:
    """Repeat each quick call for some milliseconds, and a slow one only a few times."""
    ours()
    slowest = max(once(call)[0] for call in (ours, theirs))
    return race(ours, theirs, rounds=7 if slowest < 0.1 else 1, calls=max(1, int(0.004 / slowest)))


def sweep() -> None:
    cells: dict[tuple[str, str], list[str]] = {}
    for size in SIZES:
        pair = photo_pair(size, "float32")
        for job in (*_pixel_jobs(*pair), *_option_jobs(*pair), *_picture_jobs(*pair)):
            row = cells.setdefault((job.name, job.peer_name), [])
            if min(size) < job.least_side:
                row.append("")
                continue
            if job.is_same_number:  # the peers sum float32 in float32
                assert math.isclose(job.ours(), job.peer(), rel_tol=1e-3), job.name
            own, theirs = _timed(job.ours, job.peer)
            row.append(f"{duration(own)}, {times(theirs / own)}")
    header = ["RGB, float32 unless named", "Peer", *(f"{rows} × {columns}" for rows, columns in SIZES)]
    table("Our time, and the speed-up", header, ([*names, *row] for names, row in cells.items()))


def _everyday_jobs() -> Iterator[Job]:
    for size in (28, 28), (70, 60):
        x, y = (side[..., 0].copy() for side in photo_pair(size, "float64"))
        words, mask = f"{size[0]} × {size[1]} grey", x > np.median(x)
        for job in list(_pixel_jobs(x, y))[:3]:
            yield job._replace(name=f"{job.name}, {words}")
        ours = partial(im.mse, x, y, axes="HW")
        yield Job(f"`mse` with `axes`, {words}", "scikit-image", ours, partial(peer.mean_squared_error, x, y))
        ours = partial(im.psnr, x, y, data_range=1)
        yield Job(f"`psnr` with `data_range`, {words}", "scikit-image", ours, partial(_psnr, x, y))
    ours = partial(im.rmse, x, y, mask=mask)
    yield Job(f"`rmse` with a mask, {words}", "NumPy", ours, lambda: np.sqrt(np.mean((x - y)[mask] ** 2)))
    for words, size in ("720p", (720, 1280)), ("1080p", (1080, 1920)), ("4K", (2160, 3840)):
        pair = photo_pair(size, "uint8")
        yield Job(f"`psnr`, {words} uint8", "OpenCV", partial(im.psnr, *pair), partial(cv2.PSNR, *pair))
    pair = photo_pair((1080, 1920), "float32")
    halves, signed = [side.astype(np.float16) for side in pair], [2 * side - 1 for side in pair]
    for range_words, given in ("", {}), (" and `data_range`", {"data_range": 1}):
        for name in "clip", "quantize":
            ours, plain = partial(im.psnr, *pair, **given, **{name: True}), partial(im.psnr, *pair, **given)
            yield Job(f"`psnr` with `{name}`{range_words}, 1080p", "Our call without it", ours, plain)
    for function in im.psnr, im.ssim:
        ours, plain = partial(function, *halves), partial(function, *pair)
        yield Job(f"`{function.__name__}`, 1080p float16", "Ours on float32", ours, plain)
    ours = partial(im.ssim, *signed, data_range=(-1, 1))
    yield Job("`ssim` from -1 to 1, 1080p", "Ours from 0 to 1", ours, partial(im.ssim, *pair))
    for shape in (8, 3, 32, 32), (16, 3, 250, 250):
        batch = torch.rand(shape), torch.rand(shape)
        updates = (ImageMetrics("psnr", data_range=1).update, PeakSignalNoiseRatio(data_range=1.0).update)
        name = f"`ImageMetrics.update`, PSNR, {' × '.join(map(str, shape))}"
        yield Job(name, "torchmetrics", partial(updates[0], *batch), partial(updates[1], *batch))


def everyday() -> None:
    def row(job: Job) -> list[str]:
        own, theirs = _timed(job.ours, job.peer)
        return [job.name, duration(own), job.peer_name, duration(theirs), times(theirs / own)]

    table("Everyday calls", ["Call", "Time", "Against", "Its time", "Speed-up"], map(row, _everyday_jobs()))

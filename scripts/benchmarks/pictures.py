"""Learned and colour metrics, those of particular fields, and a CT series."""

import math
import sys
import tempfile
import warnings
from functools import partial, reduce
from pathlib import Path

import numpy as np
from environment import ROOT
from skimage import color

import imgmetrics as im
from benchmarks.processes import output_of
from benchmarks.timing import UHD, duration, once, peak_mb, photo_pair, race, table, times
from imgmetrics._core.arrays import Array

LPIPS_ALONE = """
import sys, time, numpy as np, imgmetrics as im
x, y = np.random.default_rng(0).integers(0, 256, (2, *map(int, sys.argv[1:]), 3), np.uint8)
im.lpips(x[:40, :40], y[:40, :40])
start = time.perf_counter()
im.lpips(x, y)
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def lpips() -> None:
    import lpips as package
    import torch

    from imgmetrics.metrics._networks.weights import convolution_weights

    with warnings.catch_warnings(action="ignore"):
        peer = package.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    weights = convolution_weights("vgg", None)
    peer.net.load_state_dict(
        {name: weights[f"features.{name.partition('.')[2]}"] for name in peer.net.state_dict()}
    )

    def with_peer(*sides: Array) -> float:
        with torch.no_grad():
            return peer(
                *(torch.tensor(side).permute(2, 0, 1)[None].contiguous() / 255 for side in sides),
                normalize=True,
            ).item()

    x, y = photo_pair((384, 512), "uint8")
    assert math.isclose(im.lpips(x, y), with_peer(x, y), abs_tol=1e-5)
    truth = [x, x[::-1].copy()]
    models = {f"model {shift}": [np.roll(side, shift, 1) for side in (y, y[::-1])] for shift in range(3)}
    jobs = {
        "One 512 × 384 pair": (partial(im.lpips, x, y), partial(with_peer, x, y)),
        "`evaluate`, three models on two such images": (
            partial(im.evaluate, truth, models, metrics="lpips_vgg"),
            lambda: [list(map(with_peer, truth, outputs)) for outputs in models.values()],
        ),
    }
    raced = ((name, *race(*rivals, rounds=3)) for name, rivals in jobs.items())
    rows = ([name, duration(own), duration(other), times(other / own)] for name, own, other in raced)
    table("LPIPS (VGG) on the CPU", ("Job", "Time", "The `lpips` package", "Speed-up"), rows)
    if sys.platform == "linux":
        seconds, kilobytes = map(float, output_of(sys.executable, "-c", LPIPS_ALONE, *UHD).split())
        table(
            "LPIPS of a 4K pair",
            ("Time", "Memory of the whole process"),
            [[duration(seconds), f"{kilobytes / 1e6:.1f} GB"]],
        )


def colour() -> None:
    def with_scikit(*sides: Array) -> float:
        return float(color.deltaE_ciede2000(*map(color.rgb2lab, sides)).mean())

    pair = photo_pair((1080, 1920), "uint8")
    ours, peer = partial(im.delta_e, *pair), partial(with_scikit, *pair)
    assert math.isclose(ours(), peer(), rel_tol=1e-9)
    own, other = race(ours, peer, rounds=3)
    larger = partial(im.delta_e, *(np.tile(side, (5, 2, 1)) for side in pair))
    rows = [
        ["1080p", duration(own), peak_mb(ours), f"{duration(other)}, {peak_mb(peer)}", times(other / own)],
        ["Ten times that", duration(once(larger)[0]), peak_mb(larger), "", ""],
    ]
    table("CIEDE2000", ("Pair", "`delta_e`", "Memory beyond the inputs", "scikit-image", "Speed-up"), rows)


def fields() -> None:
    """Time the metrics of registration, remote sensing and MRI."""
    import torch
    from skimage.metrics import normalized_mutual_information
    from torchmetrics.functional.image import error_relative_global_dimensionless_synthesis as peer_ergas

    sys.path.append(str(ROOT))
    from tests.helpers import laplacian_of_gaussian

    x, y = photo_pair((1080, 1920), "float32")
    planar = [np.ascontiguousarray(side.transpose(2, 0, 1))[None] for side in (x, y)]
    jobs = {
        ("nmi", "scikit-image"): (partial(im.nmi, x, y), partial(normalized_mutual_information, x, y)),
        ("ergas", "torchmetrics"): (
            partial(im.ergas, *planar, axes="NCHW"),
            partial(peer_ergas, *map(torch.from_numpy, planar[::-1])),
        ),
        ("hfen", "SciPy's `correlate`"): (
            partial(im.hfen, x, y),
            lambda: np.linalg.norm(laplacian_of_gaussian(y - x)),
        ),
    }
    rows = []
    for (key, name), (ours, peer) in jobs.items():
        assert math.isclose(ours(), peer(), rel_tol=1e-4)
        own, other = race(ours, peer, rounds=5)
        rows.append([f"`{key}`", duration(own), name, duration(other), times(other / own)])
    table("NMI, ERGAS and HFEN of a 1080p pair", ("Metric", "Time", "Peer", "Its time", "Speed-up"), rows)


def fsim() -> None:
    import piq
    import torch

    def row(size: tuple[int, int], is_colour: bool) -> list[str]:
        pair = [side if is_colour else side[..., 1].copy() for side in photo_pair(size, "float32")]
        tensors = [torch.from_numpy(np.atleast_3d(side).transpose(2, 0, 1).copy())[None] for side in pair]
        ours, peer = partial(im.fsim, *pair), partial(piq.fsim, *tensors, chromatic=is_colour)
        assert math.isclose(ours(), peer(), rel_tol=1e-4)
        own, other = race(ours, peer, rounds=9)
        name = f"{size[1]} × {size[0]} {'RGB' if is_colour else 'grey'}"
        return [name, duration(own), duration(other), times(other / own)]

    rows = (row(size, is_colour) for size in ((384, 512), (1080, 1920)) for is_colour in (False, True))
    table("FSIM of a float32 pair", ("Pair", "`fsim`", "piq", "Speed-up"), rows)


def _plain_frc(x: Array, y: Array) -> Array:
    """Correlate two squares or cubes as a short script would: whole transforms, and a sum for each ring."""
    size = len(x)
    place = (np.arange(size) + 0.5) / size
    fade = np.sin(np.pi / 2 * np.minimum(8 * np.minimum(place, 1 - place), 1)) ** 2
    window = reduce(np.multiply.outer, [fade] * x.ndim)
    first, second = (np.fft.fftn((side - side.mean()) * window).ravel() for side in (x, y))
    squares = reduce(np.add.outer, [np.fft.fftfreq(size, 1 / size) ** 2] * x.ndim)
    rings = np.rint(np.sqrt(squares)).astype(int).ravel()
    cross, x_power, y_power = (
        np.bincount(rings, (a * b.conj()).real)[1 : size // 2 + 1]
        for a, b in ((first, second), (first, first), (second, second))
    )
    return cross / np.sqrt(x_power * y_power)


def frc() -> None:
    def row(shape: tuple[int, ...]) -> list[str]:
        x, noise = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
        ours, peer = partial(im.frc, x, x + noise), partial(_plain_frc, x, x + noise)
        assert np.allclose(ours().correlations, peer(), atol=1e-6)
        own, other = race(ours, peer, rounds=5)
        return [" × ".join(map(str, shape)), duration(own), duration(other), times(other / own)]

    header = "Pair", "`frc`", "NumPy's `fftn` and `bincount`", "Speed-up"
    table("Fourier correlation of a float32 pair", header, map(row, [(500, 500), (2000, 2000), (180,) * 3]))


def series() -> None:
    import SimpleITK

    sys.path.append(str(ROOT))
    from tests.loaders.scans import write_series

    def with_simpleitk(folder: str) -> Array:
        reader = SimpleITK.ImageSeriesReader()
        reader.SetFileNames(reader.GetGDCMSeriesFileNames(folder))
        return SimpleITK.GetArrayFromImage(reader.Execute())

    with tempfile.TemporaryDirectory() as folder:
        volume = np.random.default_rng(0).integers(0, 3000, (300, 512, 512), np.uint16)  # as every CT is
        write_series(Path(folder), volume, RescaleSlope=1, RescaleIntercept=-1024)
        assert np.array_equal(im.load(folder).pixels, with_simpleitk(folder))
        own, other = race(partial(im.load, folder), partial(with_simpleitk, folder), rounds=5)
    table(
        "A CT series of 300 slices",
        ("`load`", "SimpleITK", "Speed-up"),
        [[duration(own), duration(other), times(other / own)]],
    )

"""What must hold for every metric, however its images arrive."""

import copy

import dask.array as da
import flip_evaluator
import h5py
import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
import xarray as xr
import zarr
from scipy import io, ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import imgmetrics as im
from tests.helpers import PLAIN_KEYS, write_png

KEYS = [key for key in PLAIN_KEYS if key not in ("sam", "ergas")]  # which must know the channels


@pytest.fixture(autouse=True)
def flip_once(monkeypatch):
    """FLIP's library takes most of the time here. Ask it again only if a bit of its input differs."""
    evaluate, answers = flip_evaluator.evaluate, {}

    def remembering(x, y, *arguments, **options):
        sides = [(side.dtype, side.shape, side.strides, side.tobytes()) for side in (x, y)]
        key = *sides, repr((arguments, options))
        if key not in answers:
            answers[key] = evaluate(x, y, *arguments, **options)
        return copy.deepcopy(answers[key])

    monkeypatch.setattr(flip_evaluator, "evaluate", remembering)


def picture_pair(seed, shape):
    rng = np.random.default_rng(seed)
    x = ndimage.gaussian_filter(rng.random(shape), 1.5)
    x = np.uint8(255 * (x - x.min()) / np.ptp(x))
    return x, np.uint8((0.95 * x + rng.normal(0, 9, shape)).clip(0, 255))


def alike(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-6)  # the stated precision of the window metrics


def pictures(name, pixels):
    """Yield one colour picture in many forms, each with the options that it needs."""
    write_png(f"{name}.png", pixels)
    PIL.Image.fromarray(pixels).save(f"{name}.bmp")
    PIL.Image.fromarray(pixels).save(f"{name}.webp", lossless=True)
    tifffile.imwrite(f"{name}.tif", pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    np.save(f"{name}.npy", np.asfortranarray(pixels))
    io.savemat(f"{name}.mat", {"image": pixels})
    zarr.create_array(f"{name}.zarr", data=pixels)
    with h5py.File(f"{name}.h5", "w") as file:
        file["image"] = pixels
    for suffix in ("png", "bmp", "webp", "tif", "npy", "mat", "zarr", "h5"):
        yield f"{name}.{suffix}", {}
    yield PIL.Image.fromarray(pixels), {}
    yield list(pixels), {}
    yield xr.DataArray(pixels.T, dims=["band", "x", "y"]), {}
    yield im.Image(pixels.transpose(1, 2, 0), axes="XCY"), {}
    yield pixels.transpose(2, 0, 1).copy(), {"axes": "CHW"}


def volumes(name, pixels):
    volume = SimpleITK.GetImageFromArray(pixels)
    volume.SetSpacing((1, 2, 3))
    for suffix in ("mha", "nrrd", "nii.gz"):
        SimpleITK.WriteImage(volume, f"{name}.{suffix}")
        yield f"{name}.{suffix}", {}
    for unit, size in (("meter", 1e-3), ("micron", 1e3)):
        in_unit = nibabel.Nifti1Image(pixels.T, np.diag([-size, -2 * size, 3 * size, 1]))
        in_unit.header.set_xyzt_units(unit)
        yield in_unit, {}
    sizes = {"PhysicalSizeX": 1000, "PhysicalSizeY": 2000, "PhysicalSizeZ": 3000}
    tifffile.imwrite(f"{name}.ome.tif", pixels, metadata={"axes": "ZYX", **sizes})
    yield f"{name}.ome.tif", {}
    yield volume, {}
    yield list(map(PIL.Image.fromarray, pixels)), {}
    yield pixels.transpose(1, 2, 0).copy(), {"axes": "YXZ"}


@pytest.mark.parametrize(("forms", "shape"), [(pictures, (177, 183, 3)), (volumes, (7, 177, 183))])
def test_the_same_data_scores_the_same_in_every_form(here, forms, shape):
    x, y = picture_pair(0, shape)
    keys = [key for key in KEYS if forms is pictures or key != "frc_resolution"]  # only some have a spacing
    expected = alike(im.compare(x, y, metrics=keys).metrics)
    references, predictions = list(forms("x", x)), list(forms("y", y))
    for (reference, options), (prediction, _) in zip(references, predictions, strict=True):
        assert im.compare(reference, prediction, metrics=keys, **options).metrics == expected
        assert im.compare(reference, predictions[0][0], metrics=keys, **options).metrics == expected
        assert im.compare(references[0][0], prediction, metrics=keys, **options).metrics == expected


@pytest.mark.parametrize(
    ("seed", "convert", "options"),
    [
        (1, lambda x, y: (x, y), {}),
        (2, lambda x, y: (x, y / 255), {}),
        (3, lambda x, y: (x * np.uint16(257), y * np.uint16(257)), {}),
        (4, lambda x, y: (x / 127.5 - 1, y / 100 - 1), {"data_range": (-1, 1), "quantize": True}),
        (5, lambda x, y: (x * 3.0, y * 3.0), {"data_range": "max-min", "clip": True}),
        (6, lambda x, y: (x / 255, y * 1j / 255), {"magnitude": True}),
    ],
)
def test_the_same_pair_scores_the_same_by_every_route(seed, convert, options):
    x, y = convert(*picture_pair(seed, (2, 177, 183)))
    alone = im.compare(x[0], y[0], metrics=KEYS, **options).metrics
    for key in set(KEYS) & set(im.metrics.__all__):
        assert getattr(im, key)(x[0], y[0], **options) == alike(alone[key])
    scores = im.Accumulator(KEYS, **options)
    scores.update(x[0], y[0])
    for found in (
        im.compare(x, y, metrics=KEYS, axes="NHW", **options).per_image[0],
        im.evaluate(x, y, metrics=KEYS, **options).images["0"],
        im.evaluate(list(x), list(y), metrics=KEYS, **options).images["0"],
        scores.result().mean,
        im.compare(da.from_array(x[0], 70), da.from_array(y[0], 90), metrics=KEYS, **options).metrics,
        im.compare(x[0], y[0], metrics="mse", limits=[f"{key}<inf" for key in KEYS], **options).metrics,
    ):
        assert found == alike(alone)
    for key in KEYS if x.dtype == y.dtype else ():
        limits = [f"{key}>={alone[key] - 1e-6:.9f}", f"{key}<={alone[key] + 1e-6:.9f}"]
        im.testing.assert_images_close(x[0], y[0], limits=limits, **options)


@pytest.mark.parametrize("seed", range(200))
def test_a_default_range_is_the_full_scale_or_there_is_none(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(["u1", "u2", "i2", "i4", "f4", "f8"]))
    full_scale = np.iinfo(dtype).max if dtype.kind in "ui" else 1
    gain = full_scale * 10 ** rng.uniform(-2.5, 0 if dtype.kind in "ui" else 1.5)
    offset = rng.choice(
        [0, rng.uniform(0, max(full_scale - gain, 0)), -gain * rng.random() * (dtype.kind != "u")]
    )
    x, y = ((side / 255 * gain + offset).astype(dtype) for side in picture_pair(seed, (12, 13)))
    x[0, 0], y[0, 0] = x.min(), x.max()
    is_picture = {
        "B": True,
        "H": x.max() > 32767,
        **dict.fromkeys("fd", x.min() >= -0.1 and 0.1 <= x.max() <= 1.1),
    }.get(dtype.char, False)
    for metric, peer in ((im.psnr, peak_signal_noise_ratio), (im.ssim, structural_similarity)):
        if not is_picture:
            with pytest.raises(im.InputError, match="data_range="):
                metric(x, y)
        elif (x != y).any():
            assert metric(x, y) == alike(peer(x.astype(float), y.astype(float), data_range=full_scale))

"""Fourier ring and shell correlation against plain NumPy, and against pictures with a known cut-off."""

import json
import math

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

import imgmetrics as im
from tests.helpers import codes, command
from tests.metrics.plain_frc import plain_curve, plain_resolution, radii


def blurred_pair(rng, shape, axes=None):
    x = rng.normal(size=shape)
    return x, ndimage.gaussian_filter(x, 1.5, axes=axes) + rng.normal(0, 0.1, shape)


@pytest.mark.parametrize("seed", range(40))
def test_the_curve_and_the_resolution_equal_plain_numpy(seed):
    rng = np.random.default_rng(seed)
    shape, threshold = rng.integers(12, 36, 2 + seed % 2), rng.uniform(0.1, 0.9)
    spacing, (x, y) = rng.choice([0.5, 0.7, 1, 1.3], len(shape)), blurred_pair(rng, shape)
    pair = [im.Image(side, spacing=spacing.tolist()) for side in (x, 3 * y + 5)]
    curve, (frequencies, correlations) = im.frc(*pair, frc_threshold=threshold), plain_curve(x, y, spacing)
    assert curve.frequencies == pytest.approx(frequencies)
    assert curve.correlations == pytest.approx(correlations, abs=1e-12)
    expected = pytest.approx(plain_resolution(frequencies, correlations, threshold))
    assert (curve.resolution, curve.unit) == (expected, "mm")
    assert im.frc_resolution(*pair, frc_threshold=threshold) == expected
    assert im.compare(*pair, metrics="frc_resolution", frc_threshold=threshold)["frc_resolution"] == expected


@pytest.mark.parametrize(
    ("shape", "spacing"), [((256, 256), (1, 1)), ((301, 150), (0.5, 1.2)), ((48, 96, 80), (1.5, 0.8, 1))]
)
def test_a_known_cut_off_is_found(rng, shape, spacing):
    x, noise = rng.normal(size=(2, *shape))
    y = np.fft.ifftn(np.fft.fftn(x) * (radii(shape, spacing) <= 0.2)).real + 0.3 * noise
    curve = im.frc(im.Image(x, spacing=spacing), im.Image(y, spacing=spacing))
    assert 1 / curve.resolution == pytest.approx(0.2, abs=2 * curve.frequencies[0])


def test_a_file_gives_its_spacing_in_any_order_of_axes(here, rng):
    x, y = blurred_pair(rng, (20, 30, 40))
    sizes = {"PhysicalSizeZ": 0.3, "PhysicalSizeY": 0.2, "PhysicalSizeX": 0.1}  # in micrometres
    tifffile.imwrite("x.ome.tif", x, metadata={"axes": "ZYX", **sizes})
    micrometres = plain_resolution(*plain_curve(x, y, (0.3, 0.2, 0.1)))
    assert im.frc_resolution("x.ome.tif", y) == pytest.approx(micrometres)
    turned = (im.Image(side.T, axes="XYZ", spacing=(1e-4, 2e-4, 3e-4)) for side in (x, y))
    assert im.frc_resolution(*turned) == pytest.approx(micrometres / 1000)


@pytest.mark.parametrize("options", [{"crop": 2}, {"crop": "square"}, {"modcrop": 7}, {"channels": [0]}])
def test_a_part_of_an_image_keeps_its_spacing(rng, options):
    pair = blurred_pair(rng, (40, 30, 3), (0, 1))
    curve = im.frc(*(im.Image(side, axes="YXC", spacing=2) for side in pair), **options)
    assert (curve.resolution, curve.unit) == (pytest.approx(2 * im.frc_resolution(*pair, **options)), "mm")


@pytest.mark.parametrize("axes", ["NYX", "TYX", "CYX", "ZYX"])
def test_each_image_frame_channel_or_slice_has_a_curve(rng, axes):
    x, y = blurred_pair(rng, (2, 30, 33), (1, 2))
    options, alone = {"axes": axes, "by_slice": axes == "ZYX"}, list(map(im.frc, x, y))
    curve = im.frc(x, y, **options)
    assert curve.correlations == pytest.approx(np.array([each.correlations for each in alone]))
    assert curve.resolutions == pytest.approx([each.resolution for each in alone])
    assert [curve.resolution, im.frc_resolution(x, y, **options)] == pytest.approx(
        [curve.resolutions.mean()] * 2
    )


def test_a_curve_that_does_not_cross(rng):
    x = rng.random((20, 30))
    result = im.compare(x, x, metrics="frc_resolution")
    assert result["frc_resolution"] == 2
    assert "resolution-at-limit" in codes(result)
    assert im.frc_resolution(x, -x) == im.frc_resolution(x, 0 * x + 0.1) == math.inf
    assert math.isnan(im.frc_resolution(0 * x + 0.1, x))


def test_the_method_states_threshold_and_unit(rng):
    def words(*pair, **options):
        return im.compare(*pair, metrics="frc_resolution", **options).conventions["methods"]["frc_resolution"]

    x, y = blurred_pair(rng, (12, 13, 14))
    assert words(x[0], y[0]) == "length in pixels at which the Fourier ring correlation first falls below 1/7"
    assert words(im.Image(x, spacing=2), y, frc_threshold=0.5) == (
        "length in mm at which the Fourier shell correlation first falls below 0.5"
    )


@pytest.mark.parametrize("function", [im.frc, im.frc_resolution])
def test_what_cannot_be_honoured_is_refused(rng, function):
    x = rng.random((8, 9, 10))
    uneven = im.Image(x, coordinates=[np.arange(8) ** 1.2, np.arange(9), np.arange(10)])
    for image, options, words in [
        (x, {"mask": x > 0.5}, "no mask"),
        (np.where(x > 0.9, np.nan, x), {}, "missing values"),
        (x * 1j, {}, "magnitude=True"),
        (x, {"frc_threshold": 1}, "below 1"),
        (x, {"frc_threshold": 0}, "positive"),
        (x[0, 0], {}, "a plane or a volume"),
        (x[:2], {"axes": "ZYX"}, "by_slice=True"),
        (x[:3], {}, "CHW"),
        (uneven, {}, "uneven"),
    ]:
        with pytest.raises(im.InputError, match=words):
            function(image, image, **options)
    function(uneven, uneven, by_slice=True)


def test_a_threshold_without_its_metric_is_refused():
    with pytest.raises(im.InputError, match="option of frc_resolution"):
        im.compare([1, 2], [1, 3], frc_threshold=0.5)


def test_millimetres_and_pixels_have_no_mean(rng):
    x, y = blurred_pair(rng, (20, 20))
    with pytest.raises(im.InputError, match="in mm for some images"):
        im.evaluate([x, im.Image(x, spacing=2)], [y, y], metrics="frc_resolution")


def save_ome(name, pixels, size, unit):
    sizes = {
        "PhysicalSizeX": size,
        "PhysicalSizeY": size,
        "PhysicalSizeXUnit": unit,
        "PhysicalSizeYUnit": unit,
    }
    tifffile.imwrite(name, pixels, metadata={"axes": "YX", **sizes})


def test_each_format_keeps_its_unit(here, rng):
    x, y = blurred_pair(rng, (30, 30))
    x = x.astype(np.float32)
    save_ome("x.ome.tif", x, 4, "nm")
    tifffile.imwrite("x.tif", x, imagej=True, resolution=(0.25, 0.25), metadata={"unit": "micron"})
    volume = nibabel.Nifti1Image(x.T, np.diag([4.0, 4, 4, 1]))
    volume.header.set_xyzt_units("micron")
    nibabel.save(volume, "x.nii")
    header = "NRRD0004\ntype: float\ndimension: 2\nsizes: 30 30\nendian: little\nencoding: raw\n"
    header += 'space dimension: 2\nspace directions: (4,0) (0,4)\nspace units: "cm" "cm"\n\n'
    (here / "x.nrrd").write_bytes(header.encode() + x.astype("<f4").tobytes())
    group = zarr.open_group("x.zarr", mode="w")
    group["0"] = x
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [4, 4]}]}
    axes = [{"name": name, "type": "space", "unit": "angstrom"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]
    frequencies, correlations = plain_curve(x.astype(float), y, (4, 4))
    for name, unit in {
        "x.ome.tif": "nm",
        "x.tif": "µm",
        "x.nii": "µm",
        "x.nrrd": "cm",
        "x.zarr": "Å",
    }.items():
        curve = im.frc(name, im.Image(y, axes="YX"))
        assert (curve.resolution, curve.unit) == (
            pytest.approx(plain_resolution(frequencies, correlations)),
            unit,
        )
        assert curve.frequencies == pytest.approx(frequencies)


def test_axes_in_different_units_give_that_of_x(here, rng):
    x, y = blurred_pair(rng, (20, 30, 40))
    sizes = {"PhysicalSizeZ": 0.3, "PhysicalSizeY": 0.2, "PhysicalSizeX": 100, "PhysicalSizeXUnit": "nm"}
    tifffile.imwrite("x.ome.tif", x, metadata={"axes": "ZYX", **sizes})
    curve, expected = im.frc("x.ome.tif", y), plain_resolution(*plain_curve(x, y, (300, 200, 100)))
    assert (curve.resolution, curve.unit) == (pytest.approx(expected), "nm")


@pytest.mark.parametrize("unit", ["µm", "pixels"])
def test_every_output_names_the_unit(here, rng, unit):
    for name, side in zip(("x.ome.tif", "y.ome.tif"), blurred_pair(rng, (30, 30)), strict=True):
        save_ome(name, side, 0.5, "pixel" if unit == "pixels" else unit)
    pair, label = ("x.ome.tif", "y.ome.tif"), f"FRC resolution ({unit})"
    for job in ("compare", "evaluate"):
        arguments = job, *pair, "--metrics", "frc_resolution"
        assert label in command(*arguments).output
        document = json.loads(command(*arguments, "--json").output)
        assert document["conventions"]["length_units"] == {"frc_resolution": unit}
        result = getattr(im, job)(*pair, metrics="frc_resolution", limits="frc_resolution<0.1")
        (broken,) = (each for each in result.findings if each.code == "limit-broken")
        assert f" {unit}" in broken.message
    for name, words in {"t.csv": label, "t.md": label, "t.tex": label.replace("µ", r"$\mu$")}.items():
        result.save(name)
        assert words in (here / name).read_text(encoding="utf-8")


def test_two_units_of_length_have_no_mean(here, rng):
    x, y = blurred_pair(rng, (20, 20))
    save_ome("a.ome.tif", x, 0.1, "µm")
    save_ome("b.ome.tif", x, 100, "nm")
    with pytest.raises(im.InputError, match="in nm for some images and in µm"):
        im.evaluate(["a.ome.tif", "b.ome.tif"], [y, y], metrics="frc_resolution")
    first, second = im.Accumulator("frc_resolution"), im.Accumulator("frc_resolution")
    first.update(im.load("a.ome.tif"), y)
    second.update(im.load("b.ome.tif"), y)
    with pytest.raises(im.InputError, match="in nm for some images and in µm"):
        first.merge(second).result()


@pytest.mark.parametrize("function", [im.frc, im.frc_resolution, im.ssim])
def test_by_slice_must_be_a_bool(function):
    with pytest.raises(im.InputError, match="by_slice must be True or False"):
        function(np.eye(9), np.eye(9), by_slice="no")
